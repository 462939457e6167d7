import { lazy } from '../lib/memo.js';
import type { Spender, Spending } from '../model/budget.js';
import { amountsOf, type CallRecord, withoutModelName } from '../model/call-record.js';
import type { Row } from '../model/row.js';
import type { Analysis, TraceFacts } from './analysis.js';
import { recordOf } from './call-records.js';
import { findCharges } from './cost.js';
import { findMetadata, mergeAttributes } from './identity.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';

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
  const expenses = charges.map((charge) => {
    const { call, isTotal, model, tokens } = charge;
    const record = withoutModelName(recordOf(charge, facts));
    return {
      amounts: amountsOf(record),
      start: record.start || record.end || now,
      end: record.end || record.start || now,
      isTotal,
      marks: {
        spanIds: record.spanIds,
        parentId: call.outermost.span.parentSpanId,
        scopes: record.scopes,
        responseId: call.responseId,
        model,
        inputTokens: tokens?.input,
        outputTokens: tokens?.output,
      },
      record,
      spender: spenderOfCall(call, model, facts, fallback),
    };
  });
  return { spender, expenses };
}

/** Returns what a closed trace adds to the sums across traces. */
export function callsOfTrace({ charges, facts }: Analysis): CallRecord[] {
  return facts.isJudgeCall ? [] : charges.map((charge) => recordOf(charge, facts));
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
