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
import { exportResponse, retryInfo, rpcStatus } from '../../otlp/replies.js';
import { type ExportHandler, type ExportOutcome, RETRY_AFTER_SECONDS, type Refusal, STATUSES } from './handler.js';
import { closeGracefully, type Transport, type TransportOptions } from './transport.js';

const SIGNALS = new Map<string, 'traces' | 'logs' | 'metrics'>([
  ['/opentelemetry.proto.collector.trace.v1.TraceService/Export', 'traces'],
  ['/opentelemetry.proto.collector.logs.v1.LogsService/Export', 'logs'],
  ['/opentelemetry.proto.collector.metrics.v1.MetricsService/Export', 'metrics'],
]);

/** grpc-js delivers only complete messages, so memory can be bounded only by limiting concurrent calls. */
const MAX_CONCURRENT_CALLS = 32;
/** HTTP/2 flow control stops each waiting call after its first 64 KiB. */
const MAX_WAITING_CALLS = 1000;
/** This keeps one connection from taking all of the concurrent calls. */
const STREAMS_PER_CONNECTION = 16;
/** grpc-js has no upload timeout. Senders reconnect after this long, and calls in flight get as long again. */
const CONNECTION_AGE_MS = 60_000;

const asBytes = (bytes: Buffer) => bytes;

export async function serveGrpc(handler: ExportHandler, { endpoint, tls }: TransportOptions): Promise<Transport> {
  // The grpc-js log would repeat our errors, and not as JSON.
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
    close: () => closeGracefully(promisify(server.tryShutdown).call(server), () => server.forceShutdown()),
  };
}

/** Limits the number of concurrent calls, and can refuse a call before its message is read. */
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
          // grpc-js calls this at the end of every call, not only on cancellation.
          onCancel() {
            isOver = true;
            releaseSlot();
          },
        }),
    });
  };
}

function failure({ reason, message: details }: Refusal) {
  const [, code] = STATUSES[reason];
  const metadata = new Metadata();
  if (reason === 'busy') {
    const retry = retryInfo(RETRY_AFTER_SECONDS);
    metadata.set('grpc-status-details-bin', rpcStatus('protobuf', code, details, retry));
    // The Python SDK reads the retry delay from this key.
    metadata.set('google.rpc.retryinfo-bin', retry);
  }
  return { code, details, metadata };
}
