import type { Config } from '../../config/load.js';
import { withCost } from '../../datasets/cost.js';
import { readRow } from '../../datasets/row.js';
import { asFields, dig, type Fields, toText } from '../../lib/json.js';
import { lazy } from '../../lib/memo.js';
import { Attributes } from '../../model/attributes.js';
import { makeRow, type Row } from '../../model/row.js';
import { runOf } from '../../model/run.js';
import type { Telemetry } from '../../model/span.js';
import { fromOtlpJson, toOtlpJson } from '../../otlp/encode.js';
import type { RowOverride } from '../../pipelines/pipelines.js';
import { createPrices } from '../../pricing/prices.js';
import type { StateDiff } from '../../state-diff/diff.js';
import { syntheticSpan } from '../synthetic-span.js';
import type { Example } from './examples.js';
import type { TargetResult } from './targets/target.js';

/** One run of the agent on one example. */
export interface Trial {
  readonly id: string;
  readonly example: Example;
  /** Counted from 1. */
  readonly repetition: number;
  readonly traceId: string;
  readonly rootId: string;
  readonly attempt: TargetResult & { readonly period: readonly [number, number] };
  readonly diff: StateDiff | undefined;
}

export function telemetryOf({ attempt }: Trial, shared: readonly Telemetry[]): Telemetry {
  // A span may be both captured in process and exported. Assembly keeps the first copy.
  const parts = [
    { spans: attempt.otlp ? fromOtlpJson(attempt.otlp) : [], logs: [] },
    ...shared,
    ...(attempt.received ?? []),
  ];
  return { spans: parts.flatMap(({ spans }) => spans), logs: parts.flatMap(({ logs }) => logs) };
}

/** Puts the agent's spans under a new root span. Traces that the agent started by itself are merged into this trace. */
export function withRoot({ example, traceId, rootId, attempt }: Trial, { spans, logs }: Telemetry): Telemetry {
  const { returned, error, period } = attempt;
  const [start, end] = period.map((ms) => BigInt(Math.round(ms * 1000)) * 1000n) as [bigint, bigint];
  const root = syntheticSpan(
    { traceId, spanId: rootId, parentSpanId: '', name: 'experiment', start, end },
    {
      'openinference.span.kind': 'CHAIN',
      'input.value': example.row.input,
      ...(returned != null && { 'output.value': toText(returned) }),
    },
    // The root takes the agent's resource, so that a `when` on the service name matches as it does in production.
    spans[0]?.origin.resource ?? Attributes.none,
    error,
  );
  // Decoded spans may have lazy fields that spreading would miss, so they go through JSON to become plain objects.
  const copies = fromOtlpJson(JSON.stringify(toOtlpJson({ spans, logs: [] })));
  return {
    spans: [root, ...copies.map((span) => ({ ...span, traceId, parentSpanId: span.parentSpanId || rootId }))],
    logs: logs.map((record) => ({ ...record, traceId })),
  };
}

/** Returns the override of each trial's row, by trace id. */
export function rowOverrides(trials: readonly Trial[], config: Config): Map<string, RowOverride> {
  const prices = createPrices(config.prices);
  const normalizer = config.processors.find(({ id }) => id === config.pipelines[0]?.normalizer);
  const aliases = dig(normalizer?.config, 'model_aliases') as ReadonlyMap<string, string> | undefined;
  return new Map(trials.map((trial) => [trial.traceId, overrideFor(trial, (row) => withCost(row, prices, aliases))]));
}

/** Gives the trace's row the example's id, input and answer key, and the answer that the agent returned. */
function overrideFor(trial: Trial, addCost: (row: Row) => Row): RowOverride {
  const { id, example, repetition, attempt, diff } = trial;
  const { input, expected, dimension, case_id } = example.row;
  const identity = { id, case_id: case_id ?? example.row.id, expected, dimension };
  return {
    id,
    apply({ row, spanRows }) {
      const reported = reportedRow(trial);
      const ids = new Set(row.spans.map(({ spanId }) => spanId));
      const hasOrphans = row.spans.some(({ parentSpanId }) => parentSpanId !== '' && !ids.has(parentSpanId));
      // If the spans show no model call or tool call, the calls come from what the agent returned.
      const isTraced = row.llm_calls > 0 || row.tool_calls.length > 0;
      const { messages, turn_start, tool_calls, steps, flags: callFlags } = isTraced ? row : reported;
      const priced = row.llm_calls > 0 || row.cost_usd !== null ? row : addCost(reported);
      const { usage, models, llm_calls, cost_usd } = priced;
      const costFlags = priced.flags.filter((flag) => flag === 'unpriced_model' || flag === 'missing_usage');
      const flags = [...callFlags, ...costFlags].filter((flag) => flag !== 'missing_steps' || row.steps.length === 0);
      if (attempt.lacksSpans || hasOrphans || row.flags.includes('incomplete')) flags.push('incomplete');
      const contexts = [row.context, reported.context, 'context' in example.inputs ? example.row.context : []];
      const source = isTraced && spanRows().find(({ kind }, at) => at > 0 && kind !== 'other')?.spans[0]?.origin;
      const amended = makeRow({
        ...row,
        ...identity,
        ...{ messages, turn_start, tool_calls, usage, models, llm_calls, cost_usd },
        input,
        inputs: example.inputs,
        // The run is known to have ended, so a missing answer is empty rather than unknown, unless the run failed.
        output: reported.output ?? row.output ?? (row.error ? null : ''),
        outputs: reported.outputs ?? row.outputs,
        steps: row.steps.length > 0 ? row.steps : steps,
        context: contexts.find((each) => each.length > 0) ?? [],
        service: row.service?.startsWith('unknown_service')
          ? (example.row.service ?? row.service)
          : (row.service ?? example.row.service),
        flags: [...new Set(flags)],
        tags: [...new Set([...example.row.tags, ...row.tags])],
        state_diff: diff ?? row.state_diff ?? reported.state_diff,
        metadata: {
          ...(source && { framework: source.scope, framework_version: source.scopeVersion || null }),
          ...row.metadata,
          ...example.row.metadata,
          example_id: example.row.id,
          repetition,
        },
      });
      const amendedSpanRows = lazy(() => spanRows().map((each) => ({ ...each, ...identity })));
      return runOf(amended, { spanRows: amendedSpanRows });
    },
  };
}

const REPORTED_FIELDS = ['tool_calls', 'usage', 'model', 'cost_usd', 'context', 'state_diff'];

/** Builds a row from the agent's return value alone. A field that is not valid under its name in a row is ignored. */
function reportedRow({ example, attempt: { returned } }: Trial): Row {
  const fields = asFields(returned);
  const base: Fields = { input: example.row.input, ...(fields ? { outputs: fields } : { output: returned }) };
  const isValid = (record: Fields) => {
    try {
      return Boolean(readRow(record));
    } catch {
      return false;
    }
  };
  const extras = REPORTED_FIELDS.filter((name) => fields?.[name] != null && isValid({ ...base, [name]: fields[name] }));
  const record = { ...base, ...Object.fromEntries(extras.map((name) => [name, fields?.[name]])) };
  return readRow(isValid(record) ? record : { input: example.row.input, output: toText(returned) });
}
