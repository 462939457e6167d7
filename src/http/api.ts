import { backoff, MAX_INTERACTIVE_WAIT_MS } from '../lib/backoff.js';
import type { Clock } from '../lib/clock.js';
import { SetupError } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import { asText, dig, type Fields, parseJson } from '../lib/json.js';
import { pause } from '../lib/pause.js';
import { classifyFailure, HTTP_BACKOFF, type HttpFailure, quoteWithoutSecrets } from './classify.js';
import { type HttpRequest, NoReply, type Reply, send, textOf } from './request.js';

/** A call that failed. `message` may quote what was sent, so only `summary` is safe to log. */
export class ApiError extends SetupError implements HttpFailure {
  override readonly name = 'ApiError';
  readonly summary: string;
  readonly kind: HttpFailure['kind'];
  readonly status: number | undefined;
  readonly detail: string | undefined;
  readonly retryAfter: number | undefined;
  readonly isInDoubt: boolean;

  constructor(summary: string, kind: HttpFailure['kind'], more: Omit<HttpFailure, 'summary' | 'kind'> = {}) {
    super(more.detail ? `${summary}: ${more.detail}` : summary);
    this.summary = summary;
    this.kind = kind;
    this.status = more.status;
    this.detail = more.detail;
    this.retryAfter = more.retryAfter;
    this.isInDoubt = more.isInDoubt ?? false;
  }

  withAdvice(sentence: string): ApiError {
    return new ApiError(`${this.summary}. ${sentence}`, this.kind, this);
  }

  /** Stricter than `!isInDoubt`, because a gateway may answer 503 to a request that it has already passed on. */
  get wasNotApplied(): boolean {
    return !this.isInDoubt && (this.status ?? 0) < 500;
  }
}

/** Returns a `catch` handler that yields undefined for these statuses, and rethrows any other error. */
export function ignoring(...statuses: readonly number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ApiError && statuses.includes(error.status ?? 0)) return undefined;
    throw error;
  };
}

export interface RetryPolicy {
  readonly clock: Clock;
  /** Milliseconds for one request. */
  readonly timeout: number;
  /** How many times a call is retried after a transient error, if retrying it is safe. */
  readonly retries: number;
  /** Called before each wait for a retry. */
  onRetry?(reason: string, ms: number): void;
}

export interface ApiSettings extends RetryPolicy {
  /** Names the service in errors, such as "Langfuse". Errors never hold the URL, which may be a secret. */
  readonly name: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Masked in what errors quote. */
  readonly secrets: readonly string[];
  /** What the user should check, by status. */
  readonly advice: Readonly<Record<number, string>>;
  urlOf(path: string): URL;
}

export interface CallOptions extends Pick<HttpRequest, 'body'> {
  readonly query?: Query | undefined;
  readonly headers?: HttpRequest['headers'];
  /** For a POST that does no harm when it is sent twice. */
  readonly isRepeatable?: boolean;
  /** An extra status that counts as success, such as 409 when the thing to create already exists. */
  readonly accepts?: number;
}

/** A list is sent by repeating its key. An undefined value is left out. */
export type Query = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;
type Method = NonNullable<HttpRequest['method']>;

const REDIRECT_ADVICE = 'It is a redirect, which is not followed. Check the endpoint';
const NEVER_ABORTED = new AbortController().signal;

/** One service's HTTP API. Every failure is an `ApiError`. */
export class Api {
  readonly #settings: ApiSettings;

  constructor(settings: ApiSettings) {
    this.#settings = settings;
  }

  get<Result = Fields>(path: string, query?: Query): Promise<Result> {
    return this.json('GET', path, undefined, { query });
  }

  /** The reply is not checked against `Result`. An empty reply returns `{}`. */
  async json<Result = Fields>(method: Method, path: string, body?: unknown, call: CallOptions = {}): Promise<Result> {
    const reply = await this.call(method, path, { ...call, body: stringifyJson(body) });
    const isEmpty = reply.status === call.accepts || (reply.bytes.length === 0 && method !== 'GET');
    const parsed = isEmpty ? {} : parseJson(textOf(reply));
    if (parsed === undefined) throw this.notTheApi();
    return (parsed ?? {}) as Result;
  }

  async call(
    method: Method,
    path: string,
    { query = {}, headers, body, isRepeatable, accepts }: CallOptions,
  ): Promise<Reply> {
    const { clock, retries, urlOf } = this.#settings;
    const url = urlOf(path);
    for (const [key, values] of Object.entries(query))
      for (const value of [values ?? []].flat()) url.searchParams.append(key, String(value));
    for (let tries = 0; ; tries++) {
      const result = await this.#try(
        { method, url, headers: { ...this.#settings.headers, ...headers }, body },
        accepts,
      );
      if (!(result instanceof ApiError)) return result;
      const isSafe = method !== 'POST' || isRepeatable || result.wasNotApplied;
      const wait = result.retryAfter ?? backoff(tries + 1, HTTP_BACKOFF);
      if (result.kind !== 'transient' || tries >= retries) throw result;
      if (!isSafe) throw result.withAdvice('It may have been carried out, so it was not sent again');
      if (wait > MAX_INTERACTIVE_WAIT_MS)
        throw result.withAdvice(`It asks for a wait of ${Math.ceil(wait / 60_000)} minutes`);
      this.#settings.onRetry?.(result.summary, wait);
      await pause(clock, wait, NEVER_ABORTED);
    }
  }

  /** The error for a 200 whose body is not the API's, as when the endpoint points at a web page. */
  notTheApi(): ApiError {
    return new ApiError(`the reply is not from ${this.#settings.name}'s API. Check the endpoint`, 'permanent');
  }

  /** Returns the id of what a reply describes. A reply without one is not the API's. */
  idIn(reply: Fields, fallback?: unknown): string {
    const id = asText(reply.id) ?? asText(fallback);
    if (!id) throw this.notTheApi();
    return id;
  }

  /** Returns a message from the server, cut short and with secrets masked. */
  quote(message: unknown): string {
    return quoteWithoutSecrets(message, this.#settings.secrets);
  }

  async #try(request: HttpRequest, accepts: number | undefined): Promise<Reply | ApiError> {
    const { name, clock, timeout, secrets, advice } = this.#settings;
    const errorOf = (reply: Reply | NoReply, verb: string) => {
      const failure = classifyFailure(reply, clock.date(), {
        secrets,
        adviceFor: (status) => advice[status] ?? (status < 400 ? REDIRECT_ADVICE : undefined),
        messageIn: (body) => dig(body, 'detail') ?? body,
      });
      return new ApiError(`${name} ${verb} ${failure.summary}`, failure.kind, failure);
    };
    try {
      const reply = await send(request, clock, timeout);
      const isSuccess = (reply.status >= 200 && reply.status < 300) || reply.status === accepts;
      return isSuccess ? reply : errorOf(reply, 'answered');
    } catch (error) {
      if (error instanceof NoReply) return errorOf(error, 'gave');
      throw error;
    }
  }
}

/** A template tag for paths. Each value is escaped, so that it stays one path segment. */
export function route(parts: TemplateStringsArray, ...ids: readonly string[]): string {
  for (const id of ids) {
    if (typeof id !== 'string' || /^\.{0,2}$/.test(id))
      throw new SetupError('An id or name in a path must be text, and not empty, "." or ".."');
  }
  return String.raw({ raw: parts }, ...ids.map(encodeURIComponent));
}

/** Appends `path` to an endpoint, after removing the endpoint's trailing slashes and whatever `suffix` matches. */
export function appendPath(endpoint: string, path: string, suffix = /$/): URL {
  const url = new URL(endpoint);
  url.pathname = url.pathname.replace(/\/+$/, '').replace(suffix, '') + path;
  return url;
}
