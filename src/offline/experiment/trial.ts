import { withCost } from '../../datasets/cost.js';
import { readRow } from '../../datasets/row.js';
import { asFields, type Fields, toText } from '../../lib/json.js';
import { lazy } from '../../lib/memo.js';
import { Attributes } from '../../model/attributes.js';
import type { Prices } from '../../model/prices.js';
import { type Flag, makeRow, type Row } from '../../model/row.js';
import { runOf } from '../../model/run.js';
import { type Span, STATUS_ERROR, type Telemetry } from '../../model/span.js';
import { fromOtlpJson, toOtlpJson } from '../../otlp/encode.js';
import type { RowOverride } from '../../pipelines/pipelines.js';
import type { StateDiff } from '../../state-diff/diff.js';
import type { Example } from './examples.js';
import type { Attempt } from './targets/target.js';

/** One run of the agent on one example. */
export interface Trial {
  readonly id: string;
  readonly example: Example;
  /** Counted from 1. */
  readonly repetition: number;
  readonly traceId: string;
  readonly rootId: string;
  readonly attempt: Attempt & { readonly period: readonly [number, number] };
  readonly diff: StateDiff | undefined;
}

export function telemetryOf({ attempt }: Trial, shared: readonly Telemetry[]): Telemetry {
  // Of a span that was also exported, the first copy is kept.
  const parts = [
    { spans: attempt.otlp ? fromOtlpJson(attempt.otlp) : [], logs: [] },
    ...shared,
    ...(attempt.received ?? []),
  ];
  return { spans: parts.flatMap(({ spans }) => spans), logs: parts.flatMap(({ logs }) => logs) };
}

/** The agent's spans under a root of ours. Traces that it began by itself are made part of this one. */
export function withRoot({ example, traceId, rootId, attempt }: Trial, { spans, logs }: Telemetry): Telemetry {
  const { returned, error, period } = attempt;
  const [start, end] = period.map((ms) => BigInt(Math.round(ms * 1000)) * 1000n) as [bigint, bigint];
  const root: Span = {
    traceId,
    spanId: rootId,
    parentSpanId: '',
    name: 'experiment',
    kind: 1,
    start,
    end,
    attributes: Attributes.from({
      'openinference.span.kind': 'CHAIN',
      'input.value': example.row.input,
      ...(returned != null && { 'output.value': toText(returned) }),
    }),
    droppedAttributes: 0,
    events: [],
    links: [],
    traceState: '',
    statusCode: error === undefined ? 0 : STATUS_ERROR,
    statusMessage: error ?? '',
    flags: 0,
    // A `when` on the service must hold as it does in production.
    origin: {
      resource: spans[0]?.origin.resource ?? Attributes.none,
      scope: 'evalcol',
      scopeVersion: '',
      scopeAttributes: Attributes.none,
    },
  };
  // Read back from JSON, a span has all its fields as its own, and can be copied.
  const copies = fromOtlpJson(JSON.stringify(toOtlpJson({ spans, logs: [] })));
  return {
    spans: [root, ...copies.map((span) => ({ ...span, traceId, parentSpanId: span.parentSpanId || rootId }))],
    logs: logs.map((record) => ({ ...record, traceId })),
  };
}

export interface Pricing {
  readonly prices: Prices;
  readonly aliases: ReadonlyMap<string, string> | undefined;
}

/** Makes the trace's row the example's: its id, question and answer key, and the answer that the agent really gave. */
export function amendmentFor(trial: Trial, { prices, aliases }: Pricing): RowOverride {
  const { id, example, repetition, attempt, diff } = trial;
  const { input, expected, dimension, case_id } = example.row;
  const identity = { id, case_id: case_id ?? example.row.id, expected, dimension };
  return {
    id,
    apply({ row, spanRows }) {
      const told = toldBy(trial);
      const ids = new Set(row.spans.map(({ spanId }) => spanId));
      const hasOrphans = row.spans.some(({ parentSpanId }) => parentSpanId !== '' && !ids.has(parentSpanId));
      // Spans that show no call say nothing of what the agent did, and then only its own word is left.
      const isTraced = row.llm_calls > 0 || row.tool_calls.length > 0;
      const { messages, turn_start, tool_calls, steps, flags: callFlags } = isTraced ? row : told;
      const {
        usage,
        models,
        llm_calls,
        cost_usd,
        flags: costFlags,
      } = row.llm_calls > 0 ? row : withCost(told, prices, aliases);
      const flags = [
        ...callFlags,
        ...costFlags.filter((flag) => flag === 'unpriced_model' || flag === 'missing_usage'),
      ];
      const lacks: Flag[] = attempt.lacksSpans || hasOrphans || row.flags.includes('incomplete') ? ['incomplete'] : [];
      const source = isTraced && spanRows().find(({ kind }, at) => at > 0 && kind !== 'other')?.spans[0]?.origin;
      const amended = makeRow({
        ...row,
        ...identity,
        ...{ messages, turn_start, tool_calls, usage, models, llm_calls, cost_usd },
        input,
        inputs: example.inputs,
        // We saw the run end, so no answer is an empty one, and not an unknown one.
        output: told.output ?? row.output ?? (row.error ? null : ''),
        outputs: told.outputs ?? row.outputs,
        steps: row.steps.length > 0 ? row.steps : steps,
        context:
          [row, told, example.row].find(
            (each) => each.context.length > 0 && (each !== example.row || 'context' in example.inputs),
          )?.context ?? [],
        service: row.service?.startsWith('unknown_service')
          ? (example.row.service ?? row.service)
          : (row.service ?? example.row.service),
        flags: [...new Set([...flags.filter((flag) => flag !== 'missing_steps' || row.steps.length === 0), ...lacks])],
        tags: [...new Set([...example.row.tags, ...row.tags])],
        state_diff: diff ?? row.state_diff ?? told.state_diff,
        metadata: {
          ...(source && { framework: source.scope, framework_version: source.scopeVersion || null }),
          ...row.metadata,
          ...example.row.metadata,
          example_id: example.row.id,
          repetition,
        },
      });
      return runOf(
        amended,
        lazy(() => spanRows().map((each) => ({ ...each, ...identity }))),
      );
    },
  };
}

const TOLD_FIELDS = ['tool_calls', 'usage', 'model', 'cost_usd', 'context', 'state_diff'];

/** The row that the agent's result makes by itself. A field that means something else to the agent is passed over. */
function toldBy({ example, attempt: { returned } }: Trial): Row {
  const fields = asFields(returned);
  const base: Fields = { input: example.row.input, ...(fields ? { outputs: fields } : { output: returned }) };
  const fits = (record: Fields) => {
    try {
      return Boolean(readRow(record));
    } catch {
      return false;
    }
  };
  const extras = TOLD_FIELDS.filter((name) => fields?.[name] != null && fits({ ...base, [name]: fields[name] }));
  const record = { ...base, ...Object.fromEntries(extras.map((name) => [name, fields?.[name]])) };
  return readRow(fits(record) ? record : { input: example.row.input, output: toText(returned) });
}
