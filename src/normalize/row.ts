import { isoTime } from '../lib/iso-time.js';
import { asFields, type Fields } from '../lib/json.js';
import { lazyFields } from '../lib/memo.js';
import type { Row, SpanError } from '../model/row.js';
import { unwrap } from '../payloads/envelope.js';
import type { Analysis } from './analysis.js';
import { findFlags } from './flags.js';
import { findSteps } from './graph-steps.js';
import { findMetadata, mergeAttributes } from './identity.js';
import type { ModelCall } from './model-call.js';
import { type Transcript, transcribe } from './transcript.js';
import { type Branch, encloses, withAncestors } from './tree.js';

/** Builds a row. Fields that quick evaluators rarely read are getters, so that prompts can stay undecoded. */
export function buildRow(analysis: Analysis): Row {
  const { branch, facts, calls, tools, cost, context, input, output } = analysis;
  const { trace, identity } = facts;
  const { top, observations } = branch;

  const { start, end } = extent(branch);
  const fields = {
    id: trace.id,
    trace_id: trace.id,
    span_id: top.span.spanId,
    name: top.span.name,
    kind: top.role,
    session_id: identity.session_id,
    user_id: identity.user_id,
    service: top.span.origin.resource.text('service.name') ?? null,
    environment: identity.environment,
    case_id: identity.case_id,
    start_time: start === 0n ? null : isoTime(Number(start / 1_000_000n)),
    latency_ms: start === 0n || end < start ? null : Number((end - start) / 1000n) / 1000,
    error: (branch.isComplete || observations.length === 1) && top.failure !== undefined,
    errors: findErrors(branch, calls),
    input,
    output,
    tool_calls: tools.uses.map(({ call }) => call),
    resumed_tool_calls: tools.resumed.map(({ call }) => call),
    context,
    models: cost.models,
    llm_calls: calls.length,
    usage: cost.usage,
    cost_usd: cost.cost_usd,
    flags: findFlags(analysis),
    expected: facts.expected,
    state_diff: facts.stateDiff,
    dimension: null,
    spans: observations.map(({ span }) => span),
  };
  return addLazyFields(fields, new LazyFields(analysis));
}

/** The fields of a row that are computed when they are read. */
class LazyFields {
  readonly #analysis: Analysis;
  #transcript: Transcript | undefined;
  #steps: Row['steps'] | undefined;
  #attributes: Fields | undefined;

  constructor(analysis: Analysis) {
    this.#analysis = analysis;
  }

  inputs(): Row['inputs'] {
    return topValue(this.#analysis.branch, 'input', this.#analysis.input);
  }

  outputs(): Row['outputs'] {
    return topValue(this.#analysis.branch, 'output', this.#analysis.output);
  }

  messages(): Row['messages'] {
    return this.#transcribe().messages;
  }

  turn_start(): number {
    return this.#transcribe().turn_start;
  }

  steps(): Row['steps'] {
    this.#steps ??= findSteps(this.#analysis.branch);
    return this.#steps;
  }

  /** Includes the whole trace's attributes, so that a filter on a span's row can use keys that only the root has. */
  attributes(): Fields {
    const { attributes, matcher } = this.#analysis.facts;
    this.#attributes ??= { ...attributes(), ...mergeAttributes([this.#analysis.branch.top], matcher, []) };
    return this.#attributes;
  }

  metadata(): Fields {
    return findMetadata(this.#analysis.branch.observations);
  }

  tags(): Row['tags'] {
    return this.#analysis.branch.observations.map((each) => each.fact('tags')).find((tags) => tags?.length) ?? [];
  }

  #transcribe() {
    this.#transcript ??= transcribe(this.#analysis);
    return this.#transcript;
  }
}

const LAZY_FIELDS = ['inputs', 'outputs', 'messages', 'turn_start', 'steps', 'attributes', 'metadata', 'tags'] as const;
const addLazyFields = lazyFields<Pick<Row, (typeof LAZY_FIELDS)[number]>>(LAZY_FIELDS);

/** Returns the top span's input or output as an object. Any other value is wrapped as `{input}` or `{output}`. */
function topValue(branch: Branch, side: 'input' | 'output', text: string | null): Fields | null {
  const source = branch.observations.find(
    (each) => each.fact(side) !== undefined && encloses(each.span, branch.top.span),
  );
  const value = unwrap(source?.fact(side)) ?? text;
  return value === null ? null : (asFields(value) ?? { [side]: value });
}

/** Returns the root's start and end. With no root, returns the earliest start and latest end of all the spans. */
function extent({ top, hasRoot, observations }: Branch): { start: bigint; end: bigint } {
  let { start, end } = top.span;
  if (hasRoot) return { start, end };
  for (const { span } of observations) {
    if (span.start !== 0n && span.start < start) start = span.start;
    if (span.end > end) end = span.end;
  }
  return { start, end };
}

function findErrors(branch: Branch, calls: readonly ModelCall[]): SpanError[] {
  const { observations, top } = branch;
  const failed = observations.filter((each) => each.failure !== undefined);
  if (failed.length === 0) return [];
  const lastSuccess = calls.findLast((call) => !call.failed);
  const ofFailedCalls = calls.flatMap((call) => (call.failed ? call.spans : []));
  const aroundFailedCall = withAncestors(branch, ofFailedCalls);
  return failed.map((each) => ({
    span_id: each.span.spanId,
    name: each.span.name,
    kind: each.role,
    message: each.failure ?? '',
    recovered:
      each !== top &&
      each.role !== 'tool' &&
      lastSuccess !== undefined &&
      lastSuccess.end >= each.span.end &&
      aroundFailedCall.has(each),
  }));
}
