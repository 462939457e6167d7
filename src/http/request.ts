import { formatDuration } from '../component/settings.js';
import type { Clock } from '../lib/clock.js';
import { codeOf } from '../lib/errors.js';
import { lazy } from '../lib/memo.js';

export interface HttpRequest {
  /** POST unless given. */
  readonly method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  /** JSON, unless the headers say otherwise. */
  readonly body?: string | Uint8Array | undefined;
}

export interface Post extends HttpRequest {
  readonly body: string;
}

export interface Reply {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly bytes: Buffer;
}

/** A request got no complete reply. The message never holds the URL, which may be a secret. */
export class NoReply extends Error {
  /** False only when it is certain that the server never saw the request. */
  readonly mayHaveArrived: boolean;

  constructor(message: string, mayHaveArrived: boolean) {
    super(message);
    this.mayHaveArrived = mayHaveArrived;
  }
}

/** The limit is high because one page of an export can hold hundreds of whole prompts. */
const MAX_REPLY_BYTES = 256 * 2 ** 20;
const NEVER_SENT =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_(CONNECT_TIMEOUT|INVALID_ARG))$|CERT|^ERR_(SSL_WRONG_VERSION|TLS)|^UNABLE_TO/;

const client = lazy(async () => {
  const { Agent, EnvHttpProxyAgent, request } = await import('undici');
  const options = { headersTimeout: 0, bodyTimeout: 0, maxResponseSize: MAX_REPLY_BYTES };
  return { request, direct: new Agent(options), proxied: new EnvHttpProxyAgent(options) };
});

/** Sends a request through the environment's proxy, unless the host is loopback. Redirects are not followed. */
export async function send(
  { method = 'POST', url, headers, body }: HttpRequest,
  clock: Clock,
  timeout: number,
  stop?: AbortSignal,
): Promise<Reply> {
  const { request, direct, proxied } = await client();
  const giveUp = new AbortController();
  const abort = () => giveUp.abort();
  const cancel = clock.after(timeout, abort);
  stop?.addEventListener('abort', abort);
  try {
    stop?.throwIfAborted();
    const reply = await request(url, {
      method,
      headers: {
        ...(body !== undefined && { 'content-type': 'application/json' }),
        'user-agent': 'evalcol',
        ...headers,
      },
      body: body ?? null,
      signal: giveUp.signal,
      dispatcher: /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname) ? direct : proxied,
    });
    return { status: reply.statusCode, headers: reply.headers, bytes: Buffer.from(await reply.body.arrayBuffer()) };
  } catch (error) {
    if (giveUp.signal.aborted) throw new NoReply(`no reply in ${formatDuration(timeout)} (timeout)`, true);
    const code = String(codeOf(error) ?? (error as Error).name);
    throw new NoReply(`no reply (${code})`, !NEVER_SENT.test(code));
  } finally {
    cancel();
    stop?.removeEventListener('abort', abort);
  }
}

export function textOf({ bytes }: Reply): string {
  return new TextDecoder().decode(bytes);
}
