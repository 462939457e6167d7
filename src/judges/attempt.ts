import { randomBytes } from 'node:crypto';
import { JUDGE_HEADER, JUDGE_TRACE_PREFIX, type Judgement, type Question } from '../component/judge.js';
import { formatDuration } from '../component/settings.js';
import { classifyFailure, type HttpFailure } from '../http/classify.js';
import { NoReply, type Post, type Reply, send, textOf } from '../http/request.js';
import { revealHeaders } from '../http/settings.js';
import type { Clock } from '../lib/clock.js';
import { messageOf } from '../lib/errors.js';
import { asFields, asNumber, asText, dig, parseJson } from '../lib/json.js';
import { pause } from '../lib/pause.js';
import { readJudgement } from './scale.js';
import type { JudgeSettings } from './settings.js';

/** The result of one request to a judge. */
export type Attempt = (
  | { readonly judgement: Judgement; readonly content: unknown }
  | { readonly failure: HttpFailure }
) & {
  /** False only when it is certain that the provider charged nothing. */
  readonly isBilled: boolean;
  readonly usage?: unknown;
};

const ADVICE: Readonly<Record<number, string>> = {
  401: 'Check its api_key',
  403: 'Check its api_key, and access to the model',
  404: 'Check its model and endpoint',
};

/** Sends one request, and reads the judgement or classifies the failure. The promise never rejects. */
export async function attempt(
  question: Question,
  request: Post,
  settings: JudgeSettings,
  clock: Clock,
  stop: AbortSignal,
): Promise<Attempt> {
  const provider = settings.api;
  let reply: Reply;
  try {
    const marked = {
      ...request,
      headers: { ...judgeCallHeaders(), ...request.headers, ...revealHeaders(settings.headers) },
    };
    reply =
      provider.answer?.(question) ??
      (await send(await signed(marked, settings, clock, stop), clock, settings.timeout, stop));
  } catch (error) {
    if (error instanceof NoReply) return { failure: failureOf(error, settings, clock), isBilled: error.mayHaveArrived };
    const summary = `the request could not be signed (${(error as Error).name}). Check the AWS credentials`;
    return { failure: { summary, kind: 'permanent' }, isBilled: false };
  }

  const body = asFields(parseJson(textOf(reply)));
  if (reply.status < 200 || reply.status > 299) {
    // After a gateway timeout, the model may still have answered and been paid for.
    return { failure: failureOf(reply, settings, clock), isBilled: reply.status === 504 || reply.status === 524 };
  }
  if (!body)
    return { failure: { summary: 'the reply is not JSON. Check the endpoint', kind: 'permanent' }, isBilled: true };
  // Some gateways report the model's error with a 200, because they have already sent their headers.
  if (body.error) {
    const status = asNumber(dig(body, 'error', 'code')) ?? reply.status;
    return { failure: failureOf({ ...reply, status }, settings, clock), isBilled: true, usage: body.usage };
  }
  let usage: unknown;
  try {
    const { content, stopped, usage: reported } = provider.read(body);
    usage = reported;
    if (stopped) throw new Error(stopped);
    return { judgement: readJudgement(content, question), content, isBilled: true, usage };
  } catch (error) {
    return { failure: { summary: messageOf(error), kind: 'rejected' }, isBilled: true, usage };
  }
}

/** Signs a request within the judge's timeout. The AWS client may fetch credentials, and does not know our timeout. */
async function signed(request: Post, settings: JudgeSettings, clock: Clock, stop: AbortSignal): Promise<Post> {
  const signing = settings.api.sign?.(request, settings);
  if (!signing) return request;
  const done = new AbortController();
  const timeUp = pause(clock, settings.timeout, AbortSignal.any([stop, done.signal]));
  const result = await Promise.race([signing, timeUp]).finally(() => done.abort());
  if (!result) throw new NoReply(`no AWS credentials in ${formatDuration(settings.timeout)} (timeout)`, false);
  return result;
}

function judgeCallHeaders(): Record<string, string> {
  const hex = (bytes: number) => randomBytes(bytes).toString('hex');
  return {
    [JUDGE_HEADER]: '1',
    baggage: 'evalcol.judge=1',
    traceparent: `00-${JUDGE_TRACE_PREFIX}${hex(10)}-${hex(8)}-01`,
  };
}

/** Classifies a failure as for any HTTP API, and then applies the hints that model providers add. */
function failureOf(reply: Reply | NoReply, settings: JudgeSettings, clock: Clock): HttpFailure {
  const failure = classifyFailure(reply, clock.date(), {
    secrets: [settings.api_key, ...Object.values(settings.headers)].flatMap((each) => each?.reveal() ?? []),
    adviceFor: (status) => ADVICE[status],
    messageIn: (body) => asText(dig(body, 'error', 'message') ?? dig(body, 'message') ?? dig(body, 'error')),
  });
  if (reply instanceof NoReply) return failure;
  let { kind } = failure;
  const shouldRetry = reply.headers['x-should-retry'];
  if (shouldRetry !== undefined) kind = shouldRetry === 'true' ? 'transient' : 'permanent';
  else if (settings.api.isPermanent?.(reply)) kind = 'permanent';
  const [, retryDelay] = /"retryDelay":\s*"([\d.]+)s"/.exec(textOf(reply)) ?? [];
  return {
    ...failure,
    kind,
    // Some providers answer a bad key with 403, and may quote part of the key.
    detail: reply.status === 403 ? undefined : failure.detail,
    retryAfter: failure.retryAfter ?? (retryDelay === undefined ? undefined : 1000 * Number(retryDelay)),
  };
}
