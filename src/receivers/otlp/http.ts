import type { AddressInfo } from 'node:net';
import fastify, { type FastifyReply, type FastifyRequest } from 'fastify';
import type { Payload } from '../../component/receiver.js';
import { NO_SCHEMAS } from '../../http/no-schemas.js';
import { codeOf } from '../../lib/errors.js';
import { dig } from '../../lib/json.js';
import { exportResponse, rpcStatus } from '../../otlp/replies.js';
import { checkOrigin } from './cors.js';
import {
  type ExportHandler,
  type ExportOutcome,
  RETRY_AFTER_SECONDS,
  type RefusalReason,
  type Signal,
  STATUSES,
} from './handler.js';
import { closeGracefully, type Transport, type TransportOptions, UPLOAD_TIMEOUT_MS } from './transport.js';

/** Langfuse's SDKs post to the second prefix. */
const PATH_PREFIXES = ['/v1', '/api/public/otel/v1'];
const SIGNALS: readonly Signal[] = ['traces', 'logs', 'metrics'];

const FORMATS = new Map<string, Payload['format']>([
  ['application/x-protobuf', 'protobuf'],
  ['application/protobuf', 'protobuf'],
  ['application/json', 'json'],
]);
const COMPRESSIONS = new Map<string, Payload['compression']>([
  ['', 'none'],
  ['identity', 'none'],
  ['none', 'none'],
  ['gzip', 'gzip'],
  ['x-gzip', 'gzip'],
  ['deflate', 'deflate'],
  ['zlib', 'deflate'],
  ['zstd', 'zstd'],
]);

const REFUSAL_HEADERS: Partial<Record<RefusalReason, Record<string, string>>> = {
  unauthorized: { 'www-authenticate': 'Bearer' },
  wrong_method: { allow: 'POST' },
  busy: { 'retry-after': String(RETRY_AFTER_SECONDS) },
};

const WRONG_TYPE = 'Content-Type must be application/x-protobuf or application/json';

export async function serveHttp(handler: ExportHandler, { endpoint, tls, cors }: TransportOptions): Promise<Transport> {
  const wrongPath = (request: FastifyRequest, reply: FastifyReply) =>
    answer(reply, 'unknown', refusePath(handler, request.url));
  const app = fastify({
    ...NO_SCHEMAS,
    https: tls ?? null,
    requestTimeout: UPLOAD_TIMEOUT_MS,
    // Fastify's own 503 is not in OTLP's format, so the consumer refuses requests during shutdown instead.
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true },
    frameworkErrors: (_error, request, reply) => void wrongPath(request, reply),
  });
  // `BodyReader` reads the bodies. Fastify skips parsing for POST, and has a no-op parser for other methods.
  app.addHttpMethod('POST', { hasBody: false, overrideExisting: true });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, _body, done) => done(null));

  // Any page that the user opens can post to this port, so the hook covers every route.
  app.addHook('onRequest', ({ method, headers }, reply, proceed) => {
    if (headers.origin === undefined) return proceed();
    const decision = checkOrigin(cors, method, headers.origin, headers);
    if ('forbidden' in decision) answer(reply, 'unknown', handler.refuse('unknown', 'forbidden', decision.forbidden));
    else if (decision.isPreflight) reply.code(204).headers(decision.headers).send();
    else {
      reply.headers(decision.headers);
      proceed();
    }
  });

  for (const signal of SIGNALS) {
    for (const prefix of PATH_PREFIXES) {
      app.all(`${prefix}/${signal}`, async (request, reply) =>
        answer(reply, signal, await receive(request, signal, handler)),
      );
    }
  }
  app.setNotFoundHandler(wrongPath);
  app.setErrorHandler((error, _request, reply) => answer(reply, 'unknown', refuseError(handler, error)));
  app.server.prependListener('clientError', (error) => warnOfWrongProtocol(handler, error));

  await app.listen(endpoint);
  const { port } = app.server.address() as AddressInfo;
  return {
    port,
    close: () => closeGracefully(app.close(), () => app.server.closeAllConnections()),
  };
}

function formatOf({ headers }: FastifyRequest): Payload['format'] | undefined {
  const type = headers['content-type'] ?? '';
  return FORMATS.get(type) ?? FORMATS.get(type.split(';')[0]?.trim().toLowerCase() ?? '');
}

async function receive(request: FastifyRequest, signal: Signal, handler: ExportHandler): Promise<ExportOutcome> {
  if (request.method !== 'POST') return handler.refuse(signal, 'wrong_method', 'OTLP is sent with POST');
  const refusal = handler.authenticate(signal, request.headers.authorization);
  if (refusal) return refusal;
  const format = formatOf(request);
  if (!format) return handler.refuse(signal, 'wrong_type', WRONG_TYPE);
  if (signal === 'metrics') return handler.discardMetrics();
  const compression = COMPRESSIONS.get(request.headers['content-encoding']?.trim().toLowerCase() ?? '');
  if (!compression)
    return handler.refuse(signal, 'wrong_type', 'Content-Encoding must be gzip, deflate or zstd, or absent');

  const isTooLarge = Number(request.headers['content-length']) > handler.maxRequestSize;
  const body = isTooLarge ? 'too_large' : await handler.bodies.read(request.raw);
  if (typeof body === 'string') return handler.refuseBody(signal, body);
  return handler
    .export({ signal, format, compression, body })
    .catch((error: Error) => handler.refuseUnread(signal, 'busy', `an internal error (${error.name})`));
}

/** Replies in the request's own format, errors included. */
function answer(reply: FastifyReply, signal: string, outcome: ExportOutcome): FastifyReply {
  const format = formatOf(reply.request) ?? 'json';
  reply.header('content-type', format === 'json' ? 'application/json' : 'application/x-protobuf');
  if (!outcome.reason) return reply.send(exportResponse(format, signal, outcome.rejected, outcome.message));
  const [status, code] = STATUSES[outcome.reason];
  return reply
    .code(status)
    .headers(REFUSAL_HEADERS[outcome.reason] ?? {})
    .send(rpcStatus(format, code, outcome.message));
}

function refuseError(handler: ExportHandler, error: unknown): ExportOutcome {
  const status = Number(dig(error, 'statusCode'));
  if (status === 415) return handler.refuse('unknown', 'wrong_type', WRONG_TYPE);
  if (status >= 400 && status < 500)
    return handler.refuse('unknown', 'malformed', `bad HTTP request (${codeOf(error)})`);
  return handler.refuse('unknown', 'busy', `an internal error (${dig(error, 'name')})`);
}

function refusePath(handler: ExportHandler, url: string): ExportOutcome {
  const path = JSON.stringify(url.split('?')[0]?.slice(0, 100));
  const fix = /\/v1\/\w+\/v1\//.test(path)
    ? 'OTEL_EXPORTER_OTLP_ENDPOINT must not end in /v1/traces: the SDK adds that'
    : "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, or an exporter's url, must end in /v1/traces. OTEL_EXPORTER_OTLP_ENDPOINT takes no path";
  return handler.refuse('unknown', 'wrong_path', `nothing is served at ${path}. ${fix}`);
}

const TLS_HANDSHAKE = 0x16;

/** Another protocol on this port never produces a request to reply to, so the mistake can only be logged. */
function warnOfWrongProtocol(handler: ExportHandler, error: Error): void {
  const packet = dig(error, 'rawPacket');
  if (!Buffer.isBuffer(packet)) return;
  if (packet.toString('latin1', 0, 14) === 'PRI * HTTP/2.0') {
    handler.warn(
      'grpc',
      'gRPC was sent to the HTTP port. Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf in the agent, or point OTEL_EXPORTER_OTLP_ENDPOINT at protocols.grpc (port 4317)',
    );
  } else if (packet[0] === TLS_HANDSHAKE) {
    handler.warn(
      'tls',
      'TLS was sent to a plain HTTP port. Start OTEL_EXPORTER_OTLP_ENDPOINT with http://, or set protocols.http.tls',
    );
  }
}
