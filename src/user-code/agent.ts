import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../component/settings.js';
import { describeError } from '../lib/errors.js';
import { asFields, type Fields } from '../lib/json.js';
import { toOtlpJson } from '../otlp/encode.js';
import { spansIn, type Tapped, withTap } from './span-tap.js';

/** What an agent is told of a run, besides its inputs. It never holds the answer key. */
export interface RunContext {
  readonly example_id: string;
  /** The example's question, as text. */
  readonly input: string;
  /** For whatever the agent calls in another process, so that its spans are collected too. */
  readonly traceparent: string;
  readonly otlp_endpoint: string;
  /** Only in a suite: the URL or the path of this test's own database. */
  readonly database?: string | undefined;
}

// The inputs' shape is the dataset's, so it is the agent's own to declare.
export type AgentFunction = (inputs: never, context: RunContext & { readonly signal: AbortSignal }) => unknown;
/** A function, or an object such as a LangGraph graph. */
export type Agent = AgentFunction | { invoke(inputs: never): unknown };

/** What came of one run, as JSON. */
export interface Outcome {
  readonly returned?: unknown;
  readonly error?: string | undefined;
  /** Whether the run may have made spans that are lost. */
  readonly lacksSpans?: boolean | undefined;
  /** Its start and end in milliseconds since 1970, where those are known better than by timing the call. */
  readonly period?: readonly [number, number] | undefined;
  /** The spans that did not go to a receiver, as OTLP/JSON. */
  readonly otlp?: string | undefined;
}

/** Instrumentation often ends a span just after the result is out. */
const STRAGGLER_WAITS_MS = [1, 10, 100, 400];

export const preciseDate = () => performance.timeOrigin + performance.now();
export const timedOut = (timeout: number) => `the agent was stopped after ${formatDuration(timeout)} (timeout)`;

export function isAgent(value: unknown): value is Agent {
  return typeof value === 'function' || typeof asFields(value)?.invoke === 'function';
}

/** Calls an agent in this process, and takes the spans that it makes. It never rejects. */
export async function callAgent(agent: Agent, inputs: Fields, context: RunContext, timeout: number): Promise<Outcome> {
  const tapped: Tapped = new Set();
  const stop = new AbortController();
  const run = async (): Promise<Outcome> => {
    const own = structuredClone(inputs) as never;
    const returned = await (typeof agent === 'function'
      ? agent(own, { ...context, signal: stop.signal })
      : agent.invoke(own));
    return { returned: JSON.parse(JSON.stringify(returned) ?? 'null') };
  };
  const start = preciseDate();
  const outcome = await Promise.race([
    withTap(context.traceparent, tapped, run).catch((error): Outcome => ({ error: describeError(error) })),
    sleep(timeout, { error: timedOut(timeout), lacksSpans: true }, { signal: stop.signal }),
  ]);
  const end = preciseDate();
  stop.abort();

  const hasOpenSpans = () => [...tapped].some(({ ended }) => !ended);
  for (const ms of STRAGGLER_WAITS_MS) if (hasOpenSpans()) await sleep(ms);
  const spans = spansIn(tapped);
  return {
    lacksSpans: hasOpenSpans(),
    ...outcome,
    period: [start, end],
    otlp: JSON.stringify(toOtlpJson({ spans, logs: [] })),
  };
}
