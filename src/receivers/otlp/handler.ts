import { hash, timingSafeEqual } from 'node:crypto';
import { type Host, occasionalWarnings } from '../../component/host.js';
import type { Consumer, Payload } from '../../component/receiver.js';
import type { Secret } from '../../lib/secret.js';
import { decode } from '../../otlp/decode.js';
import { tooLarge } from '../../otlp/inflate.js';
import { RpcCode } from '../../otlp/replies.js';
import { BadRequest } from '../../otlp/request.js';
import { type BodyError, BodyReader } from './bodies.js';

export type Signal = Payload['signal'] | 'metrics';

/**
 * The statuses for each reason to refuse a request. Senders retry a 503. Not all of them retry a 429, and a 500 makes
 * them drop the data. Without `RetryInfo`, gRPC's RESOURCE_EXHAUSTED is permanent.
 */
export const STATUSES = {
  malformed: [400, RpcCode.invalidArgument],
  unauthorized: [401, RpcCode.unauthenticated],
  forbidden: [403, RpcCode.permissionDenied],
  wrong_path: [404, RpcCode.notFound],
  wrong_method: [405, RpcCode.unimplemented],
  too_large: [413, RpcCode.resourceExhausted],
  wrong_type: [415, RpcCode.invalidArgument],
  busy: [503, RpcCode.unavailable],
} satisfies Record<string, [http: number, rpc: number]>;

export type RefusalReason = keyof typeof STATUSES;

export interface Refusal {
  readonly reason: RefusalReason;
  readonly message: string;
}

export type ExportOutcome =
  Refusal | { readonly reason?: undefined; readonly rejected: number; readonly message: string | undefined };

/** SDKs give up after ten seconds in total, and drop a batch at once if told to wait longer than they have left. */
export const RETRY_AFTER_SECONDS = 1;

/** The logic that OTLP/HTTP and OTLP/gRPC share: authentication, decoding, counters and warnings. */
export class ExportHandler {
  readonly maxRequestSize: number;
  readonly bodies: BodyReader;
  readonly warn: (topic: string, message: string) => void;
  readonly #consumer: Consumer;
  readonly #host: Host;
  readonly #tokenDigest: Buffer | undefined;

  constructor(consumer: Consumer, host: Host, maxRequestSize: number, token: Secret | undefined) {
    this.maxRequestSize = maxRequestSize;
    this.bodies = new BodyReader(maxRequestSize);
    this.warn = occasionalWarnings(host);
    this.#consumer = consumer;
    this.#host = host;
    this.#tokenDigest = token && digest(token.reveal());
  }

  /** Checks the token before the body is read. Returns undefined if the request may proceed. */
  authenticate(signal: string, authorization: string | undefined): Refusal | undefined {
    if (this.#tokenDigest && !timingSafeEqual(this.#tokenDigest, digest(presentedToken(authorization)))) {
      const fix = 'Set OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20<token>"';
      return this.refuse(signal, 'unauthorized', `the bearer token is missing or wrong. ${fix}`);
    }
    return undefined;
  }

  /** A request is decoded even while all are being refused, so that the consumer learns which traces it touches. */
  async export(payload: Payload): Promise<ExportOutcome> {
    const { signal } = payload;
    let request: Awaited<ReturnType<typeof decode>>;
    try {
      request = await decode(payload, this.maxRequestSize);
    } catch (error) {
      if (!(error instanceof BadRequest)) throw error;
      if (error.reason === 'too_large') return this.refuseUnread(signal, error.reason, error.message);
      return this.refuse(signal, error.reason, error.message);
    }

    const item = signal === 'traces' ? 'span' : 'log_record';
    const invalid =
      request.rejected > 0
        ? `${request.rejected} invalid ${item.replace('_', ' ')}(s). The first: ${request.message}`
        : undefined;
    const isEmpty = request.spans.length + request.logs.length === 0;
    if (invalid && isEmpty) {
      this.#host.counters.add('dropped', { item, reason: 'invalid' }, request.rejected);
      const message = `${invalid}. Nothing in the request is valid: is it meant for another path?`;
      return this.refuse(signal, 'malformed', message);
    }

    const result = isEmpty
      ? ({ status: 'accepted', rejected: 0 } as const)
      : await this.#consumer.accept(payload, request);
    if (result.status === 'busy') return this.refuse(signal, 'busy', result.reason);
    if (invalid) this.#host.counters.add('dropped', { item, reason: 'invalid' }, request.rejected);
    const message =
      [invalid ?? request.message, 'reason' in result && result.reason].filter(Boolean).join('. ') || undefined;
    if (message) this.warn('partial', `Part of a request was not accepted: ${message}`);
    this.#host.counters.add('requests', { signal, outcome: message ? 'partial' : 'accepted' });
    return { rejected: request.rejected + result.rejected, message };
  }

  /** SDKs send metrics to the same endpoint by default. Refusing them would fill the agent's log with errors. */
  discardMetrics(): ExportOutcome {
    this.#host.counters.add('requests', { signal: 'metrics', outcome: 'discarded' });
    const fix = 'To stop sending them, set OTEL_METRICS_EXPORTER=none in the agent';
    this.warn('metrics', `Metrics are accepted and discarded. ${fix}`);
    return { rejected: 0, message: undefined };
  }

  async refuseBody(signal: Signal, error: BodyError): Promise<Refusal> {
    if (error === 'too_large') return this.refuseUnread(signal, error, tooLarge(this.maxRequestSize).message);
    if (error === 'no_room') return this.refuseUnread(signal, 'busy', 'too many large uploads are under way at once');
    return this.refuse(signal, 'malformed', 'the connection closed before the body ended');
  }

  /** Refuses a request that may hold spans of any open trace. Only a sender with the token may get this far. */
  async refuseUnread(signal: Signal, reason: 'busy' | 'too_large', message: string): Promise<Refusal> {
    if (signal !== 'metrics') await this.#consumer.noteRefused();
    return this.refuse(signal, reason, message);
  }

  refuse(signal: string, reason: RefusalReason, message: string): Refusal {
    this.#host.counters.add('requests', { signal, outcome: reason });
    this.warn(reason, `Refused a request: ${message}`);
    return { reason, message };
  }
}

/** Hashing first lets tokens of any length be compared in constant time. */
function digest(token: string): Buffer {
  return hash('sha256', token, 'buffer');
}

/** Langfuse's SDK can send only Basic credentials, so the token may also come as their password. */
function presentedToken(authorization = ''): string {
  const [, scheme = '', credentials = ''] = /^(bearer|basic) +(.*)$/i.exec(authorization) ?? [];
  if (scheme.toLowerCase() !== 'basic') return credentials;
  const pair = Buffer.from(credentials, 'base64').toString();
  return pair.slice(pair.indexOf(':') + 1);
}
