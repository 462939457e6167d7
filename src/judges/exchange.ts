import { randomBytes } from 'node:crypto';
import { JUDGE_HEADER, JUDGE_TRACE_PREFIX, type Judgement, type Question } from '../component/judge.js';
import { formatDuration } from '../component/settings.js';
import { isPassing, NoReply, type Post, type Reply, retryAfter, send, textOf } from '../http/request.js';
import { revealed } from '../http/settings.js';
import type { Clock } from '../lib/clock.js';
import { messageOf } from '../lib/errors.js';
import { asFields, asNumber, asText, dig, parseJson } from '../lib/json.js';
import { pause } from '../lib/pause.js';
import { providers } from './providers/index.js';
import { readRuling } from './scale.js';
import type { JudgeSettings } from './settings.js';

export interface Fault {
  /** Fit for a log: none of the provider's own words, which may quote the prompt. */
  readonly summary: string;
  readonly detail?: string | undefined;
  readonly isPassing: boolean;
  readonly retryAfter?: number | undefined;
}

/** What came of one request. */
export type Attempt = ({ readonly ruling: Judgement; readonly content: unknown } | { readonly fault: Fault }) & {
  /** False when it is certain that nothing was charged. */
  readonly isBilled: boolean;
  readonly usage?: unknown;
};

const ADVICE: Readonly<Record<number, string>> = {
  401: 'Check its api_key',
  403: 'Check its api_key, and access to the model',
  404: 'Check its model and endpoint',
};

/** Sends one request, and sorts out what came back. Never rejects. */
export async function attempt(
  question: Question,
  request: Post,
  settings: JudgeSettings,
  clock: Clock,
  stop: AbortSignal,
): Promise<Attempt> {
  const provider = providers[settings.provider];
  let reply: Reply;
  try {
    const marked = { ...request, headers: { ...markers(), ...request.headers, ...revealed(settings.headers) } };
    reply =
      provider.answer?.(question) ??
      (await send(await signed(marked, settings, clock, stop), clock, settings.timeout, stop));
  } catch (error) {
    if (error instanceof NoReply)
      return { fault: { summary: error.message, isPassing: true }, isBilled: error.mayHaveArrived };
    return {
      fault: {
        summary: `the request could not be signed (${(error as Error).name}). Check the AWS credentials`,
        isPassing: false,
      },
      isBilled: false,
    };
  }

  const body = asFields(parseJson(textOf(reply)));
  if (reply.status < 200 || reply.status > 299) {
    // A gateway that gave up waiting does not know what the model behind it went on to do.
    return { fault: faultOf(reply, body, settings, clock), isBilled: reply.status === 504 || reply.status === 524 };
  }
  if (!body)
    return { fault: { summary: 'the reply is not JSON. Check the endpoint', isPassing: false }, isBilled: true };
  // Some gateways report the model's fault with a 200, having sent their headers already.
  if (body.error) {
    const status = asNumber(dig(body, 'error', 'code')) ?? reply.status;
    return { fault: faultOf({ ...reply, status }, body, settings, clock), isBilled: true, usage: body.usage };
  }
  const { content, stopped, usage } = provider.read(body);
  try {
    if (stopped) throw new Error(stopped);
    return { ruling: readRuling(content, question), content, isBilled: true, usage };
  } catch (error) {
    return { fault: { summary: messageOf(error), isPassing: false }, isBilled: true, usage };
  }
}

/** Credentials may be fetched over the network, by a client that has no time limit of ours. */
async function signed(request: Post, settings: JudgeSettings, clock: Clock, stop: AbortSignal): Promise<Post> {
  const signing = providers[settings.provider].sign?.(request, settings);
  if (!signing) return request;
  const done = new AbortController();
  const timeUp = pause(clock, settings.timeout, AbortSignal.any([stop, done.signal]));
  const result = await Promise.race([signing, timeUp]).finally(() => done.abort());
  if (!result) throw new NoReply(`no AWS credentials in ${formatDuration(settings.timeout)} (timeout)`, false);
  return result;
}

function markers(): Record<string, string> {
  const hex = (bytes: number) => randomBytes(bytes).toString('hex');
  return {
    [JUDGE_HEADER]: '1',
    baggage: 'evalcol.judge=1',
    traceparent: `00-${JUDGE_TRACE_PREFIX}${hex(10)}-${hex(8)}-01`,
  };
}

function faultOf(reply: Reply, body: unknown, settings: JudgeSettings, clock: Clock): Fault {
  const { status, headers } = reply;
  const told = headers['x-should-retry'];
  const [, delay] = /"retryDelay":\s*"([\d.]+)s"/.exec(textOf(reply)) ?? [];
  const secrets = [settings.api_key, ...Object.values(settings.headers)].flatMap((each) => each?.reveal() ?? []);
  // A reply about credentials may quote part of them.
  const said =
    status === 401 || status === 403
      ? undefined
      : asText(dig(body, 'error', 'message') ?? dig(body, 'message') ?? dig(body, 'error'));
  return {
    summary: [`HTTP ${status}`, ADVICE[status]].filter(Boolean).join('. '),
    detail: said && secrets.reduce((rest, each) => rest.replaceAll(each, '[secret]'), said).slice(0, 2000),
    isPassing:
      told === undefined ? isPassing(reply) && !providers[settings.provider].isPermanent?.(reply) : told === 'true',
    retryAfter: retryAfter(reply, clock.date()) ?? (delay === undefined ? undefined : 1000 * Number(delay)),
  };
}
