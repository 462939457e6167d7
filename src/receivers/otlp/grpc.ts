import { promisify } from 'node:util';
import {
  type handleUnaryCall,
  logVerbosity,
  Metadata,
  Server,
  ServerCredentials,
  setLogVerbosity,
} from '@grpc/grpc-js';
import { formatEndpoint } from '../../model/settings.js';
import { exportResponse, RpcCode, retryInfo, rpcStatus } from '../../otlp/replies.js';
import { type Fault, type Gate, type Outcome, RETRY_AFTER_SECONDS } from './gate.js';
import { CLOSE_GRACE_MS, type Transport, type TransportOptions } from './transport.js';

const METHODS = [
  ['traces', '/opentelemetry.proto.collector.trace.v1.TraceService/Export'],
  ['logs', '/opentelemetry.proto.collector.logs.v1.LogsService/Export'],
  ['metrics', '/opentelemetry.proto.collector.metrics.v1.MetricsService/Export'],
] as const;

/** Without `RetryInfo`, RESOURCE_EXHAUSTED means "too large" and is final. Anything not listed is bad data. */
const CODES: Partial<Record<Fault, number>> = {
  busy: RpcCode.unavailable,
  too_large: RpcCode.resourceExhausted,
  unauthorized: RpcCode.unauthenticated,
};

/** The library reads a whole message before it calls us, so this is what bounds memory on one connection. */
const STREAMS_PER_CONNECTION = 16;
/** The library has no timeout for an upload. Senders move to a new connection after this, and calls get as long again. */
const CONNECTION_AGE_MS = 60_000;

const asBytes = (bytes: Buffer) => bytes;

export async function serveGrpc(gate: Gate, { endpoint, tls }: TransportOptions): Promise<Transport> {
  // Its own log would repeat our errors outside the JSON format.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  const server = new Server({
    'grpc.max_receive_message_length': gate.maxRequestSize,
    'grpc.max_concurrent_streams': STREAMS_PER_CONNECTION,
    'grpc.max_connection_age_ms': CONNECTION_AGE_MS,
    'grpc.max_connection_age_grace_ms': CONNECTION_AGE_MS,
  });
  for (const [signal, path] of METHODS) {
    const receive = async (body: Buffer, authorization: string | undefined): Promise<Outcome> =>
      gate.admit(signal, authorization) ??
      (signal === 'metrics'
        ? gate.discardMetrics()
        : gate.export({ signal, format: 'protobuf', compression: 'none', body }));
    const handler: handleUnaryCall<Buffer, Buffer> = ({ request, metadata }, reply) => {
      void receive(request, metadata.get('authorization')[0]?.toString())
        .catch((error: Error) => gate.refuse(signal, 'busy', `an internal fault (${error.name})`))
        .then((outcome) =>
          outcome.fault
            ? reply(failure(outcome.fault, outcome.message))
            : reply(null, exportResponse('protobuf', signal, outcome.rejected, outcome.message)),
        );
    };
    server.register(path, handler, asBytes, asBytes, 'unary');
  }

  const credentials = tls
    ? ServerCredentials.createSsl(null, [{ cert_chain: tls.cert, private_key: tls.key }])
    : ServerCredentials.createInsecure();
  const port = await promisify(server.bindAsync).call(server, formatEndpoint(endpoint), credentials);
  return {
    port,
    async close() {
      const cutOff = setTimeout(() => server.forceShutdown(), CLOSE_GRACE_MS);
      await promisify(server.tryShutdown)
        .call(server)
        .finally(() => clearTimeout(cutOff));
    },
  };
}

function failure(fault: Fault, details: string) {
  const code = CODES[fault] ?? RpcCode.invalidArgument;
  const metadata = new Metadata();
  if (fault === 'busy') {
    const retry = retryInfo(RETRY_AFTER_SECONDS);
    metadata.set('grpc-status-details-bin', rpcStatus('protobuf', code, details, retry));
    // Where the Python SDK looks for it.
    metadata.set('google.rpc.retryinfo-bin', retry);
  }
  return { code, details, metadata };
}
