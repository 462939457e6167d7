import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import {
  constants,
  createSecureServer,
  createServer,
  type Http2Server,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from 'node:http2';
import type { AddressInfo, Socket } from 'node:net';
import type { Payload } from '../../component/receiver.js';
import { codeOf } from '../../lib/errors.js';
import { exportResponse, RpcCode, retryInfo, rpcStatus } from '../../otlp/replies.js';
import {
  type ExportHandler,
  type ExportOutcome,
  RETRY_AFTER_SECONDS,
  type Refusal,
  type Signal,
  STATUSES,
} from './handler.js';
import { closeGracefully, type Transport, type TransportOptions, UPLOAD_TIMEOUT_MS } from './transport.js';

// OTLP's three unary calls are served on `node:http2`. A gRPC library hands over only whole, inflated messages, so it
// can neither bound the bytes of the calls under way nor say that it has refused one for its size.

const SIGNALS = new Map<string | undefined, Signal>([
  ['/opentelemetry.proto.collector.trace.v1.TraceService/Export', 'traces'],
  ['/opentelemetry.proto.collector.logs.v1.LogsService/Export', 'logs'],
  ['/opentelemetry.proto.collector.metrics.v1.MetricsService/Export', 'metrics'],
]);
const COMPRESSIONS = new Map<unknown, Payload['compression']>([
  ['gzip', 'gzip'],
  ['deflate', 'deflate'],
  ['zstd', 'zstd'],
]);
const HEADERS = {
  ':status': 200,
  'content-type': 'application/grpc+proto',
  'grpc-accept-encoding': ['identity', ...COMPRESSIONS.keys()].join(),
};

/** A message comes after one byte that says whether it is compressed, and four that hold its length. */
const PREFIX_BYTES = 5;
const STREAMS_PER_CONNECTION = 100;
/** A name may resolve to an address of a family that the machine does not have. */
const UNUSABLE_ADDRESS = ['EADDRNOTAVAIL', 'EAFNOSUPPORT'];

const ignore = () => {};

export async function serveGrpc(handler: ExportHandler, { endpoint, tls }: TransportOptions): Promise<Transport> {
  const servers: Http2Server[] = [];
  const sessions = new Set<ServerHttp2Session>();
  const sockets = new Set<Socket>();
  const close = () => {
    const closed = servers.map((server) => new Promise((resolve) => server.close(resolve)));
    for (const session of sessions) session.close();
    return closeGracefully(Promise.all(closed).then(ignore), () => {
      for (const socket of sockets) socket.destroy();
    });
  };
  const listen = async (host: string, port: number) => {
    const options = { settings: { maxConcurrentStreams: STREAMS_PER_CONNECTION } };
    const server: Http2Server = tls ? createSecureServer({ ...options, ...tls }) : createServer(options);
    server.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
    server.on('session', (session) => sessions.add(session.once('close', () => sessions.delete(session))));
    server.on('stream', (stream: ServerHttp2Stream, headers) => void serveCall(handler, stream, headers));
    await once(server.listen({ host, port }), 'listening');
    servers.push(server.on('error', ignore));
    return (server.address() as AddressInfo).port;
  };

  // Senders differ in which of the addresses of `localhost` they try, so every one is served.
  let { port } = endpoint;
  let unusable: unknown;
  for (const address of new Set((await lookup(endpoint.host, { all: true })).map((each) => each.address))) {
    try {
      port = await listen(address, port);
    } catch (error) {
      unusable = error;
      if (UNUSABLE_ADDRESS.includes(String(codeOf(error)))) continue;
      await close();
      throw error;
    }
  }
  if (servers.length === 0) throw unusable;
  return { port, close };
}

async function serveCall(handler: ExportHandler, stream: ServerHttp2Stream, headers: IncomingHttpHeaders) {
  stream.on('error', ignore);
  const timer = setTimeout(() => stream.close(constants.NGHTTP2_CANCEL), UPLOAD_TIMEOUT_MS);
  stream.once('close', () => clearTimeout(timer));
  const signal = SIGNALS.get(headers[':path']);
  if (!headers['content-type']?.startsWith('application/grpc')) {
    handler.refuse(signal ?? 'unknown', 'wrong_type', 'the gRPC port takes only Content-Type: application/grpc');
    return endWith(stream, { ':status': 415 });
  }
  if (!signal) {
    const refusal = handler.refuse('unknown', 'wrong_path', "the gRPC port serves only OTLP's Export calls");
    return endWith(stream, { ...statusOf(refusal), 'grpc-status': RpcCode.unimplemented });
  }
  const outcome = await receive(handler, signal, stream, headers).catch((error: Error) =>
    handler.refuseUnread(signal, 'busy', `an internal error (${error.name})`),
  );
  if (outcome.reason) endWith(stream, statusOf(outcome));
  else reply(stream, exportResponse('protobuf', signal, outcome.rejected, outcome.message));
}

async function receive(
  handler: ExportHandler,
  signal: Signal,
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
): Promise<ExportOutcome> {
  const refusal = handler.authenticate(signal, headers.authorization);
  if (refusal) return refusal;
  const framed = await handler.bodies.read(stream, PREFIX_BYTES);
  if (typeof framed === 'string') return handler.refuseBody(signal, framed);
  if (framed.length < PREFIX_BYTES || framed.readUInt32BE(1) !== framed.length - PREFIX_BYTES)
    return handler.refuse(signal, 'malformed', 'the call did not hold exactly one whole message');
  if (signal === 'metrics') return handler.discardMetrics();
  const compression = framed[0] === 0 ? 'none' : COMPRESSIONS.get(headers['grpc-encoding']);
  if (!compression) return handler.refuse(signal, 'wrong_type', 'grpc-encoding must be gzip, deflate or zstd');
  return handler.export({ signal, format: 'protobuf', compression, body: framed.subarray(PREFIX_BYTES) });
}

function reply(stream: ServerHttp2Stream, message: Buffer): void {
  if (stream.destroyed || stream.closed) return;
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  stream.respond(HEADERS, { waitForTrailers: true });
  stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 }));
  stream.end(Buffer.concat([prefix, message]));
}

/** Answers with headers alone, as gRPC does for an error, and discards what the sender still sends. */
function endWith(stream: ServerHttp2Stream, headers: OutgoingHttpHeaders): void {
  if (!stream.destroyed && !stream.closed) stream.resume().respond(headers, { endStream: true });
}

function statusOf({ reason, message }: Refusal): OutgoingHttpHeaders {
  const [, code] = STATUSES[reason];
  // The round trip through a buffer replaces a lone surrogate, which could not be percent-encoded.
  const status = { ...HEADERS, 'grpc-status': code, 'grpc-message': encodeURI(Buffer.from(message).toString()) };
  if (reason !== 'busy') return status;
  const retry = retryInfo(RETRY_AFTER_SECONDS);
  return {
    ...status,
    'grpc-status-details-bin': rpcStatus('protobuf', code, message, retry).toString('base64'),
    // The Python SDK reads the retry delay from this key.
    'google.rpc.retryinfo-bin': retry.toString('base64'),
  };
}
