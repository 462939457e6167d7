import type { BackoffPolicy } from '../lib/backoff.js';
import { asNumber, parseJson, toText } from '../lib/json.js';
import { NoReply, type Reply, textOf } from './request.js';

/** What a failed request means for its sender. */
export interface HttpFailure {
  /** Safe to log, because it holds none of the server's words, which may quote the request. */
  readonly summary: string;
  /** A `transient` error may clear by itself. A `permanent` one needs another key or address. `rejected` blames this request. */
  readonly kind: 'transient' | 'permanent' | 'rejected';
  /** Undefined when no reply came. */
  readonly status?: number | undefined;
  /** The server's own words, with secrets masked. */
  readonly detail?: string | undefined;
  /** The wait that the server asked for, in milliseconds. */
  readonly retryAfter?: number | undefined;
  /** Whether the server may have acted on the request despite the failure. */
  readonly isInDoubt?: boolean;
}

export interface ClassifyOptions {
  /** Masked in `detail`. */
  readonly secrets: readonly string[];
  /** Says what the user should check after this status. */
  adviceFor(status: number): string | undefined;
  /** Finds the server's message in a JSON body. */
  messageIn(body: unknown): unknown;
}

/** For a transient error whose reply asks for no particular wait. */
export const HTTP_BACKOFF: BackoffPolicy = { initial: 1000, max: 30_000 };

const TRANSIENT = [408, 409, 425, 429];
const PERMANENT = [401, 402, 403, 404, 405, 407, 410, 415, 501];
const MAX_QUOTE_CHARACTERS = 2000;

/** Classifies a reply that is not a success, or the lack of a reply. `now` is needed for a `Retry-After` date. */
export function classifyFailure(reply: Reply | NoReply, now: number, options: ClassifyOptions): HttpFailure {
  if (reply instanceof NoReply) return { summary: reply.message, kind: 'transient', isInDoubt: reply.mayHaveArrived };
  const { status } = reply;
  const advice = options.adviceFor(status);
  // A 401 may quote part of a credential, which masking would miss.
  const message = status === 401 ? undefined : options.messageIn(parseJson(textOf(reply)));
  return {
    summary: advice ? `HTTP ${status}. ${advice}` : `HTTP ${status}`,
    kind: kindOf(status),
    status,
    detail: message === undefined ? undefined : quoteWithoutSecrets(message, options.secrets),
    retryAfter: retryAfterOf(reply, now),
    isInDoubt: status >= 500 && status !== 503,
  };
}

/** Returns a server's message as text, cut short and with each secret masked. */
export function quoteWithoutSecrets(message: unknown, secrets: readonly string[]): string {
  // A server may quote a header's credential without its scheme, such as "Bearer".
  return secrets
    .flatMap((secret) => [secret, secret.replace(/^\w+ +(?=\S)/, '')])
    .reduce((text, secret) => text.replaceAll(secret, '[secret]'), toText(message))
    .slice(0, MAX_QUOTE_CHARACTERS);
}

function kindOf(status: number): HttpFailure['kind'] {
  if (status < 400 || PERMANENT.includes(status)) return 'permanent';
  return status >= 500 || TRANSIENT.includes(status) ? 'transient' : 'rejected';
}

function retryAfterOf({ headers }: Reply, now: number): number | undefined {
  const given = String(headers['retry-after'] ?? '');
  const seconds = asNumber(given);
  const wait =
    asNumber(headers['retry-after-ms']) ?? (seconds === undefined ? Date.parse(given) - now : 1000 * seconds);
  return Number.isFinite(wait) ? Math.max(0, wait) : undefined;
}
