import { isoTime } from '../../model/iso-time.js';
import { type Fields, toText } from '../../model/json.js';
import { lazyFields } from '../../model/memo.js';
import type { Prices } from '../../model/prices.js';
import type { Flag, Row, SpanError } from '../../model/row.js';
import type { Trace } from '../../model/span.js';
import { readDocuments } from '../../payloads/documents.js';
import { unwrap } from '../../payloads/envelope.js';
import type { Dialects } from './dialects.js';
import { findSteps, isInterrupted } from './graph-steps.js';
import { type Identity, mergeAttributes } from './identity.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { findSpend } from './spend.js';
import { findToolUses, lacksToolCalls } from './tool-calls.js';
import { type Turn, transcribe } from './transcript.js';
import { type Branch, bySpanTime, nearestAbove, withAncestors } from './tree.js';
import { findInput, findOutput, mainCalls, topValue } from './turn.js';
import { findModelCalls } from './twins.js';

/** What all the rows of one trace share. */
export interface TraceFacts {
  readonly trace: Trace;
  readonly identity: Identity;
  identityOf(observations: readonly Observation[]): Identity;
  attributes(): Fields;
  readonly isJudgeCall: boolean;
  readonly expected: Fields | null;
  readonly stateDiff: Fields | null;
  readonly dialects: Dialects;
  readonly prices: Prices;
}

/** The fields that cheap evaluators never read are getters, so that their prompts stay undecoded. */
export function buildRow(branch: Branch, facts: TraceFacts): Row {
  const { trace, identity, dialects, prices } = facts;
  const { top, observations } = branch;
  const { settings } = dialects;
  const calls = findModelCalls(branch);
  const main = mainCalls(branch, calls);
  const uses = findToolUses(branch, calls);
  const spend = findSpend(branch, calls, prices, settings.model_aliases);
  const context = findContext(branch);
  const input = stated(observations, settings.fields.input) ?? findInput(branch, main, context) ?? null;
  const output = stated(observations, settings.fields.output) ?? findOutput(branch, main) ?? null;

  const flags: Flag[] = trace.cutBy?.length ? [...trace.cutBy, ...spend.flags] : spend.flags.slice();
  if (!branch.hasRoot) flags.push('missing_root');
  if (!branch.isWhole || trace.cutBy?.length) flags.push('incomplete');
  if (observations.every(({ role }) => role === 'other')) flags.push('not_llm');
  else if (input === null && output === null) flags.push('no_content');
  if (observations.some((each) => each.isTruncated)) flags.push('truncated');
  if (lacksToolCalls(calls, uses)) flags.push('missing_tool_calls');
  if (facts.isJudgeCall) flags.push('judge_call');
  if (observations.some(isInterrupted)) flags.push('interrupted');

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
    error: (branch.isWhole || observations.length === 1) && top.failure !== undefined,
    errors: findErrors(branch, calls),
    input,
    output,
    tool_calls: uses.map(({ call }) => call),
    context,
    models: spend.models,
    llm_calls: calls.length,
    usage: spend.usage,
    cost_usd: spend.cost_usd,
    flags,
    expected: facts.expected,
    state_diff: facts.stateDiff,
    dimension: null,
    spans: observations.map(({ span }) => span),
  };
  return withDetails(fields, new Details(branch, facts, { main, uses, input, output }));
}

/** The fields of a row that are worked out when first read. */
class Details {
  readonly #branch: Branch;
  readonly #facts: TraceFacts;
  readonly #turn: Turn;
  #transcript: ReturnType<typeof transcribe> | undefined;
  #steps: Row['steps'] | undefined;
  #attributes: Fields | undefined;

  constructor(branch: Branch, facts: TraceFacts, turn: Turn) {
    this.#branch = branch;
    this.#facts = facts;
    this.#turn = turn;
  }

  inputs(): Row['inputs'] {
    return topValue(this.#branch, 'input', this.#turn.input);
  }

  outputs(): Row['outputs'] {
    return topValue(this.#branch, 'output', this.#turn.output);
  }

  messages(): Row['messages'] {
    return this.#transcribe().messages;
  }

  turn_start(): number {
    return this.#transcribe().start;
  }

  steps(): Row['steps'] {
    this.#steps ??= findSteps(this.#branch);
    return this.#steps;
  }

  /** At level span too, a filter can use what only the root carries. */
  attributes(): Fields {
    this.#attributes ??= {
      ...this.#facts.attributes(),
      ...mergeAttributes([this.#branch.top], this.#facts.dialects, []),
    };
    return this.#attributes;
  }

  metadata(): Fields {
    return this.#branch.observations.map((each) => each.fact('metadata')).find(Boolean) ?? {};
  }

  tags(): Row['tags'] {
    return this.#branch.observations.map((each) => each.fact('tags')).find((tags) => tags?.length) ?? [];
  }

  #transcribe() {
    this.#transcript ??= transcribe(this.#branch, this.#turn);
    return this.#transcript;
  }
}

const DETAILS = ['inputs', 'outputs', 'messages', 'turn_start', 'steps', 'attributes', 'metadata', 'tags'] as const;
const withDetails = lazyFields<Pick<Row, (typeof DETAILS)[number]>>(DETAILS);

/** The value of an attribute that the user's settings name, from the outermost span that has it. */
function stated(observations: readonly Observation[], keys: readonly string[] | undefined): string | undefined {
  if (!keys) return undefined;
  for (const key of keys) {
    const value = observations.find(({ attributes }) => attributes.get(key) !== undefined)?.attributes.get(key);
    if (value !== undefined) return toText(value);
  }
  return undefined;
}

/** The root's own times, or without one the time that the spans cover between them. */
function extent({ top, hasRoot, observations }: Branch): { start: bigint; end: bigint } {
  let { start, end } = top.span;
  if (hasRoot) return { start, end };
  for (const { span } of observations) {
    if (span.start !== 0n && span.start < start) start = span.start;
    if (span.end > end) end = span.end;
  }
  return { start, end };
}

function documentsOf(each: Observation): string[] {
  return each.fact('documents') ?? (each.role === 'retriever' ? readDocuments(unwrap(each.fact('output'))) : []);
}

/** A retriever that wraps others has the last word on what they found. */
function findContext(branch: Branch): string[] {
  const sources = branch.observations.filter((each) => each.role !== 'other' && documentsOf(each).length > 0);
  if (sources.length === 0) return [];
  const isSource = new Set(sources);
  const outerSource = nearestAbove(branch, (each) => isSource.has(each));
  return sources
    .filter((each) => !outerSource(each))
    .sort(bySpanTime)
    .flatMap(documentsOf);
}

function findErrors(branch: Branch, calls: readonly ModelCall[]): SpanError[] {
  const { observations, top } = branch;
  const failed = observations.filter((each) => each.failure !== undefined);
  if (failed.length === 0) return [];
  const lastSuccess = calls.findLast((call) => !call.failed);
  const aroundFailedCall = withAncestors(
    branch,
    calls.flatMap((call) => (call.failed ? call.views : [])),
  );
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
