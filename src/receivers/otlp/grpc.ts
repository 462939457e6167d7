import { promisify } from 'node:util';
import {
  type handleUnaryCall,
  logVerbosity,
  Metadata,
  Server,
  ServerCredentials,
  ServerInterceptingCall,
  type ServerInterceptor,
  setLogVerbosity,
} from '@grpc/grpc-js';
import pLimit from 'p-limit';
import { formatEndpoint } from '../../component/settings.js';
import { exportResponse, RpcCode, retryInfo, rpcStatus } from '../../otlp/replies.js';
import {
  type ExportHandler,
  type ExportOutcome,
  RETRY_AFTER_SECONDS,
  type Refusal,
  type RefusalReason,
} from './handler.js';
import { CLOSE_GRACE_MS, type Transport, type TransportOptions } from './transport.js';

const SIGNALS = new Map<string, 'traces' | 'logs' | 'metrics'>([
  ['/opentelemetry.proto.collector.trace.v1.TraceService/Export', 'traces'],
  ['/opentelemetry.proto.collector.logs.v1.LogsService/Export', 'logs'],
  ['/opentelemetry.proto.collector.metrics.v1.MetricsService/Export', 'metrics'],
]);

/** Without `RetryInfo`, RESOURCE_EXHAUSTED means "too large" and is final. Anything not listed is bad data. */
const CODES: Partial<Record<RefusalReason, number>> = {
  busy: RpcCode.unavailable,
  too_large: RpcCode.resourceExhausted,
  unauthorized: RpcCode.unauthenticated,
};

/** The library shows us no part of a message before the whole, so it is the number of calls that bounds memory. */
const MAX_CONCURRENT_CALLS = 32;
/** Flow control holds each of these at its first 64 KiB. */
const MAX_WAITING_CALLS = 1000;
/** So that one connection cannot take every turn. */
const STREAMS_PER_CONNECTION = 16;
/** The library has no timeout for an upload. Senders move to a new connection after this, and calls get as long again. */
const CONNECTION_AGE_MS = 60_000;

const asBytes = (bytes: Buffer) => bytes;

export async function serveGrpc(handler: ExportHandler, { endpoint, tls }: TransportOptions): Promise<Transport> {
  // Its own log would repeat our errors outside the JSON format.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  const server = new Server({
    interceptors: [admission(handler)],
    'grpc.max_receive_message_length': handler.maxRequestSize,
    'grpc.max_concurrent_streams': STREAMS_PER_CONNECTION,
    'grpc.max_connection_age_ms': CONNECTION_AGE_MS,
    'grpc.max_connection_age_grace_ms': CONNECTION_AGE_MS,
  });
  for (const [path, signal] of SIGNALS) {
    const receive = async (body: Buffer): Promise<ExportOutcome> =>
      signal === 'metrics'
        ? handler.discardMetrics()
        : handler.export({ signal, format: 'protobuf', compression: 'none', body });
    const onCall: handleUnaryCall<Buffer, Buffer> = ({ request }, reply) => {
      void receive(request)
        .catch((error: Error) => handler.refuse(signal, 'busy', `an internal error (${error.name})`))
        .then((outcome) =>
          outcome.reason
            ? reply(failure(outcome))
            : reply(null, exportResponse('protobuf', signal, outcome.rejected, outcome.message)),
        );
    };
    server.register(path, onCall, asBytes, asBytes, 'unary');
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

/** Has calls take turns, and refuses a call before its message is read. */
function admission(handler: ExportHandler): ServerInterceptor {
  const limit = pLimit(MAX_CONCURRENT_CALLS);
  return ({ path }, call) => {
    const signal = SIGNALS.get(path) as string;
    let isOver = false;
    let releaseSlot = () => {};
    const serve = async (metadata: Metadata, proceed: (metadata: Metadata) => void) => {
      if (isOver) return;
      const refusal = handler.admit(signal, metadata.get('authorization')[0]?.toString());
      if (refusal) return call.sendStatus(failure(refusal));
      await new Promise<void>((resolve) => {
        releaseSlot = resolve;
        proceed(metadata);
      });
    };
    return new ServerInterceptingCall(call, {
      start: (listen) =>
        listen({
          onReceiveMetadata(metadata, proceed) {
            if (limit.pendingCount < MAX_WAITING_CALLS) void limit(serve, metadata, proceed);
            else call.sendStatus(failure(handler.refuse(signal, 'busy', 'too many gRPC calls are waiting')));
          },
          // The library says this at the end of every call.
          onCancel() {
            isOver = true;
            releaseSlot();
          },
        }),
    });
  };
}

function failure({ reason, message: details }: Refusal) {
  const code = CODES[reason] ?? RpcCode.invalidArgument;
  const metadata = new Metadata();
  if (reason === 'busy') {
    const retry = retryInfo(RETRY_AFTER_SECONDS);
    metadata.set('grpc-status-details-bin', rpcStatus('protobuf', code, details, retry));
    // Where the Python SDK looks for it.
    metadata.set('google.rpc.retryinfo-bin', retry);
  }
  return { code, details, metadata };
}
