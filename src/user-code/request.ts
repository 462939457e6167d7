import { asFields, type Fields, isFields, structured } from '../lib/json.js';
import { exportedRow, isFromExperiment, type Row, type ToolCall } from '../model/row.js';
import { type Span, STATUS_ERROR } from '../model/span.js';
import { ANSWER_KEYS } from '../payloads/envelope.js';

/** What the user's code is sent: the row itself, and the same data in LangSmith's and AgentBridge's formats. */
export interface EvaluatorRequest extends Fields {
  readonly row: Fields;
  readonly run: Fields;
  readonly example: Fields;
  readonly result: Fields;
  readonly options: Fields;
}

export function requestFor(row: Row, spanRows: readonly Row[], options: Fields): EvaluatorRequest {
  const example = exampleOf(row);
  return {
    row: { ...exportedRow(row), spans: row.spans.map(plainSpan) },
    run: {
      ...runOf(row),
      outputs: outputsFor(row),
      reference_example_id: example.id,
      child_runs: childRuns(row, spanRows),
    },
    example,
    result: agentResult(row),
    options,
  };
}

const isoTime = (nanoseconds: bigint) => new Date(Number(nanoseconds / 1_000_000n)).toISOString();

function plainSpan(span: Span): Fields {
  return {
    span_id: span.spanId,
    parent_span_id: span.parentSpanId || null,
    name: span.name,
    start_time: isoTime(span.start),
    end_time: isoTime(span.end),
    error: span.statusCode === STATUS_ERROR ? span.statusMessage || 'error' : null,
    attributes: span.attributes,
    events: span.events.map(({ name, time, attributes }) => ({ name, time: isoTime(time), attributes })),
  };
}

/** Builds one example for both LangSmith and AgentBridge, whose field names do not clash. */
function exampleOf({ id, case_id, input, inputs, outputs, context, expected, metadata }: Row) {
  const [only, ...others] = Object.values(asFields(expected?.outputs) ?? {});
  const named = context.length === 1 ? asFields(structured(context[0])) : undefined;
  return {
    id: case_id ?? id,
    inputs: asFields(expected?.inputs) ?? inputs ?? {},
    outputs:
      asFields(expected?.outputs) ??
      asFields(expected?.output) ??
      (expected?.output == null ? null : { output: expected.output, [answerField(outputs)]: expected.output }),
    attachments: {},
    metadata: { ...metadata, ...asFields(expected?.metadata) },
    input,
    expected_output: expected?.output ?? (others.length === 0 ? only : expected?.outputs) ?? null,
    context: named ?? (context.length > 0 ? { documents: context } : {}),
  };
}

/** Returns the name of the field that holds the answer: a usual name for one, or else the only field, or `output`. */
function answerField(outputs: unknown): string {
  const names = Object.keys(asFields(outputs) ?? {});
  return (
    names.find((name) => ANSWER_KEYS.test(name)) ??
    (names.length === 1 && names[0] !== 'messages' ? names[0] : undefined) ??
    'output'
  );
}

/** Adds the answer under the dataset's name for it, which the evaluator reads and a span seldom uses. */
function outputsFor(row: Row): Fields | null {
  const { output, outputs, expected } = row;
  return output === null || expected?.outputs == null || (isFromExperiment(row) && isFields(returnedBy(row)))
    ? outputs
    : { [answerField(expected.outputs)]: output, ...outputs };
}

function returnedBy({ output, outputs }: Row): unknown {
  return String(Object.keys(outputs ?? {})) === 'output' ? outputs?.output : (outputs ?? output);
}

/** Returns the error message of the row's own span, or null if the run did not fail. */
export function rootErrorOf({ error, errors, span_id }: Pick<Row, 'error' | 'errors' | 'span_id'>): string | null {
  return error ? (errors.find((each) => each.span_id === span_id)?.message ?? 'error') : null;
}

const RUN_TYPES = ['llm', 'tool', 'retriever', 'embedding'];

function runOf(row: Row) {
  const { kind, span_id, start_time, latency_ms, usage, outputs } = row;
  const { input_tokens = null, output_tokens = null } = usage ?? {};
  const documents = row.context.map((page_content) => ({ page_content, metadata: {} }));
  return {
    id: span_id ?? row.id,
    trace_id: row.trace_id,
    name: (kind === 'tool' ? row.tool_calls[0]?.name : undefined) ?? row.name,
    run_type: RUN_TYPES.find((type) => type === kind) ?? 'chain',
    inputs: (kind === 'tool' ? asFields(row.tool_calls[0]?.arguments) : undefined) ?? row.inputs ?? {},
    status: row.error ? 'error' : 'success',
    latency: latency_ms === null ? null : latency_ms / 1000,
    attachments: {},
    outputs: kind === 'retriever' ? { documents, ...outputs } : outputs,
    error: rootErrorOf(row),
    start_time,
    end_time:
      start_time === null || latency_ms === null ? null : new Date(Date.parse(start_time) + latency_ms).toISOString(),
    prompt_tokens: input_tokens,
    completion_tokens: output_tokens,
    total_tokens: input_tokens === null || output_tokens === null ? null : input_tokens + output_tokens,
    total_cost: row.cost_usd,
    tags: row.tags,
    metadata: row.metadata,
    extra: { metadata: row.metadata },
    parent_run_id: null as string | null,
    child_runs: [] as Fields[],
  };
}

/** Builds the tree of runs under the row's own span. A span whose parent is missing goes directly under it. */
function childRuns(row: Row, spanRows: readonly Row[]): Fields[] {
  if (spanRows.length === 0) return row.tool_calls.map((call, index) => toolRun(call, index, row));
  const runs = new Map(spanRows.map((each) => [each.span_id, runOf(each)]));
  const placed = new Set([row.span_id]);
  for (const { spanId, parentSpanId } of row.spans) {
    const run = runs.get(spanId);
    if (!run || spanId === row.span_id) continue;
    run.parent_run_id = placed.has(parentSpanId) ? parentSpanId : row.span_id;
    runs.get(run.parent_run_id)?.child_runs.push(run);
    placed.add(spanId);
  }
  return runs.get(row.span_id)?.child_runs ?? [];
}

/** Turns a tool call into a child run, for a row that has no spans. */
function toolRun({ id, name, arguments: given, result, error }: ToolCall, index: number, row: Row): Fields {
  return {
    id: id ?? `${row.id}/${index + 1}`,
    name,
    run_type: 'tool',
    inputs: asFields(given) ?? { input: given },
    outputs: result === null ? null : (asFields(result) ?? { output: result }),
    error,
    start_time: null,
    end_time: null,
    parent_run_id: row.span_id ?? row.id,
    child_runs: [],
  };
}

function agentResult(row: Row): Fields {
  const { service, tool_calls, error, errors, usage, metadata } = row;
  const output = isFromExperiment(row) ? returnedBy(row) : row.output;
  const event = (type: string, data: Fields) => ({ type, data, backend: service, metadata: {} });
  return {
    output,
    backend: service,
    events: [
      ...tool_calls.flatMap(({ id, name, arguments: given, result, error: failure }) => [
        event('tool_call', { id, name, arguments: given }),
        event('tool_result', { id, name, result, error: failure }),
      ]),
      ...(output === null ? [] : [event('message', { role: 'assistant', content: output })]),
      error ? event('error', { message: errors[0]?.message ?? 'error' }) : event('complete', { output }),
    ],
    usage: usage ?? {},
    metadata,
  };
}
