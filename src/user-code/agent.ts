import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../component/settings.js';
import { describeError } from '../lib/errors.js';
import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { asFields, type Fields } from '../lib/json.js';
import { toOtlpJson } from '../otlp/encode.js';
import { type CapturedSpans, captureSpans, spansIn } from './span-capture.js';

/** What an agent is told about a run, besides its inputs. The context never includes the answer key. */
export interface RunContext {
  readonly example_id: string;
  /** The example's input, as text. */
  readonly input: string;
  /** The agent should pass this on to any other process that it calls, so that those spans are collected too. */
  readonly traceparent: string;
  readonly otlp_endpoint: string;
  /** The URL or path of this test's own database. Only the tests of a suite have one. */
  readonly database?: string | undefined;
}

// The shape of the inputs depends on the dataset, so `never` lets the agent declare any type for them.
type AgentFunction = (inputs: never, context: RunContext & { readonly signal: AbortSignal }) => unknown;
/** A function, or an object such as a LangGraph graph. */
export type Agent = AgentFunction | { invoke(inputs: never): unknown };

/** The result of one run. A worker process sends it as JSON. */
export interface AgentOutcome {
  readonly returned?: unknown;
  readonly error?: string | undefined;
  /** Whether the run may have made spans that are lost. */
  readonly lacksSpans?: boolean | undefined;
  /** The run's start and end in milliseconds since 1970, if the target knows them more exactly than its caller does. */
  readonly period?: readonly [number, number] | undefined;
  /** The spans that did not go to a receiver, as OTLP/JSON. */
  readonly otlp?: string | undefined;
}

/** Instrumentation often ends a span just after the agent returns, so open spans get these waits, one after another. */
const OPEN_SPAN_WAITS_MS = [1, 10, 100, 400];

export const preciseDate = () => performance.timeOrigin + performance.now();
export const timedOut = (timeout: number) => `the agent was stopped after ${formatDuration(timeout)} (timeout)`;

export function isAgent(value: unknown): value is Agent {
  return typeof value === 'function' || typeof asFields(value)?.invoke === 'function';
}

/** Calls an agent in this process and captures its spans. A failure of the agent is returned as `error`. */
export async function callAgent(
  agent: Agent,
  inputs: Fields,
  context: RunContext,
  timeout: number,
): Promise<AgentOutcome> {
  const captured: CapturedSpans = new Set();
  const stop = new AbortController();
  const run = async (): Promise<AgentOutcome> => {
    const copy = structuredClone(inputs) as never;
    const returned = await (typeof agent === 'function'
      ? agent(copy, { ...context, signal: stop.signal })
      : agent.invoke(copy));
    return { returned: parseExactly(stringifyJson(returned) ?? 'null') };
  };
  const start = preciseDate();
  const outcome = await Promise.race([
    captureSpans(context.traceparent, captured, run).catch((error): AgentOutcome => ({ error: describeError(error) })),
    sleep(timeout, { error: timedOut(timeout), lacksSpans: true }, { signal: stop.signal }),
  ]);
  const end = preciseDate();
  stop.abort();

  const hasOpenSpans = () => [...captured].some(({ ended }) => !ended);
  for (const ms of OPEN_SPAN_WAITS_MS) if (hasOpenSpans()) await sleep(ms);
  const spans = spansIn(captured);
  return {
    lacksSpans: hasOpenSpans(),
    ...outcome,
    period: [start, end],
    otlp: stringifyJson(toOtlpJson({ spans, logs: [] })),
  };
}
