import { lazy } from '../lib/memo.js';
import type { Spender, Spending } from '../model/budget.js';
import type { Row } from '../model/row.js';
import type { Analysis, TraceFacts } from './analysis.js';
import { findCharges } from './cost.js';
import { findMetadata, mergeAttributes } from './identity.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';

const milliseconds = (nanoseconds: bigint) => Number(nanoseconds / 1_000_000n);

/** This limit keeps the work linear for a very deep trace. */
const MAX_ANCESTORS = 64;

const serviceOf = ({ span }: Observation) => span.origin.resource.text('service.name') ?? null;

/** Returns what a trace has spent so far, call by call, for budgets. Parents' totals count only once it closes. */
export function spendingOfTrace(analysis: Analysis, isClosed: boolean, now: number): Spending {
  const { branch, facts } = analysis;
  const { trace, identity } = facts;
  const spender: Spender = {
    ...identity,
    trace_id: trace.id,
    service: serviceOf(branch.top),
    model: null,
    provider: null,
    attributes: facts.attributes,
    metadata: lazy(() => findMetadata(branch.observations)),
  };
  // One trace may serve several users. Until its root arrives, the trace-wide values may belong to another user.
  const fallback = isClosed || branch.hasRoot ? spender : undefined;
  const charges = facts.isJudgeCall ? [] : findCharges(analysis, isClosed);
  const expenses = charges.map(({ call, isTotal, model, tokens, nanodollars, lacksUsage }) => ({
    amounts: {
      nanodollars: nanodollars ?? 0,
      tokens: (tokens?.input ?? 0) + (tokens?.output ?? 0),
      calls: isTotal ? 0 : 1,
      unpriced: Number(lacksUsage || (tokens !== undefined && nanodollars === undefined)),
      uncounted: Number(lacksUsage),
    },
    start: milliseconds(call.start || call.end) || now,
    end: milliseconds(call.end || call.start) || now,
    isTotal,
    marks: {
      spanIds: call.spans.map(({ span }) => span.spanId),
      parentId: call.outermost.span.parentSpanId,
      scopes: call.spans.map(({ span }) => span.origin.scope),
      responseId: call.responseId,
      model,
      inputTokens: tokens?.input,
      outputTokens: tokens?.output,
    },
    spender: spenderOfCall(call, model, facts, fallback),
  }));
  return { spender, expenses };
}

/** Takes each value from the call's own spans, or else from its nearest ancestor that has it, or else from `rest`. */
function spenderOfCall(call: ModelCall, model: string | undefined, facts: TraceFacts, rest?: Spender): Spender {
  const lineage = call.spans.toReversed();
  for (let above = call.outermost.parent; above && lineage.length <= MAX_ANCESTORS; above = above.parent)
    lineage.push(above);
  const own = facts.identityOf(lineage);
  return {
    trace_id: facts.trace.id,
    session_id: own.session_id ?? rest?.session_id ?? null,
    user_id: own.user_id ?? rest?.user_id ?? null,
    environment: own.environment ?? rest?.environment ?? null,
    case_id: own.case_id ?? rest?.case_id ?? null,
    service: serviceOf(call.outermost),
    model: model ?? null,
    provider: call.fact('provider') ?? null,
    attributes: lazy(() => ({ ...rest?.attributes(), ...mergeAttributes(lineage, facts.matcher) })),
    metadata: lazy(() =>
      Object.assign({}, rest?.metadata(), ...lineage.map((each) => each.fact('metadata')).reverse()),
    ),
  };
}

/** Returns a row's spending as one expense, because a row from a dataset has only totals. */
export function spendingOfRow(row: Row): Spending {
  const { usage, cost_usd, models, llm_calls, flags, start_time, latency_ms } = row;
  const spender = {
    ...row,
    model: models.length === 1 ? (models[0] ?? null) : null,
    provider: null,
    attributes: () => row.attributes,
    metadata: () => row.metadata,
  };
  const start = start_time === null ? 0 : Date.parse(start_time);
  const amounts = {
    nanodollars: Math.round((cost_usd ?? 0) * 1e9),
    tokens: (usage?.input_tokens ?? 0) + (usage?.output_tokens ?? 0),
    calls: llm_calls,
    unpriced: Number(cost_usd === null || flags.includes('unpriced_model') || flags.includes('missing_usage')),
    uncounted: Number(usage === null || flags.includes('missing_usage')),
  };
  const hasSpent = (usage !== null || cost_usd !== null || llm_calls > 0) && !flags.includes('judge_call');
  return {
    spender,
    expenses: hasSpent ? [{ amounts, start, end: Math.floor(start + (latency_ms ?? 0)), isTotal: true, spender }] : [],
  };
}
