import type { Tokens } from '../model/prices.js';
import type { Flag, Row, Usage } from '../model/row.js';
import type { Analysis } from './analysis.js';
import { type Charge, chargeForCall, chargeForOther, chargeForTotal } from './billing/charge.js';
import { findOtherCalls } from './billing/other-calls.js';
import { findParentTotals } from './billing/parent-totals.js';
import type { ModelCall } from './model-call.js';
import { nearestAbove } from './tree.js';

export type { Charge };
export type CostSummary = Pick<Row, 'models' | 'usage' | 'cost_usd' | 'flags'>;

/** Lists everything that a branch was billed for. Each call is priced apart, because rates depend on its size and time. */
export function findCharges(analysis: Analysis, withTotals = true): Charge[] {
  const { branch, calls, facts } = analysis;
  const aliases = facts.matcher.settings.model_aliases;
  const modelOf = (call: ModelCall, model = call.model) =>
    aliases.size === 0 ? model : (aliases.get(model ?? '') ?? aliases.get(call.requestModel ?? '') ?? model);
  const others = findOtherCalls(branch, calls);
  const totals = withTotals ? findParentTotals(analysis, others) : [];
  if (totals.length + others.calls.length === 0)
    return calls.map((call) => chargeForCall(facts, call, modelOf(call), false));

  const covered = new Map(
    totals.flatMap(({ call, part }) => (part === 'doubtful' ? [] : [[call.outermost, [] as ModelCall[]] as const])),
  );
  const totalAbove = nearestAbove(branch, (each) => covered.has(each));
  const charges = calls.map((call) => {
    const total = totalAbove(call.outermost);
    if (total) covered.get(total)?.push(call);
    return chargeForCall(facts, call, modelOf(call), total !== undefined);
  });
  for (const total of totals) {
    const under = covered.get(total.call.outermost) ?? [];
    // What a total has beyond its calls was spent by those that report nothing, if there are any.
    const silent = under.filter((call) => !call.tokens && !call.failed);
    const spenders = total.part === 'remainder' && silent.length > 0 ? silent : under;
    const models = new Set((spenders.length > 0 ? spenders : [total.call]).map((call) => modelOf(call)));
    // A total over several models cannot be priced.
    const model = models.size === 1 && total.tokens ? [...models][0] : undefined;
    charges.push(chargeForTotal(facts, total, model, spenders));
  }
  for (const other of others.calls) charges.push(chargeForOther(facts, other, modelOf(other.call, other.model)));
  return charges;
}

/** Adds up a branch's token usage and cost. */
export function findCost(analysis: Analysis): CostSummary {
  const { charges } = analysis;
  const models: string[] = [];
  let usage: Usage | null = null;
  let total: number | null = null;
  for (const { isChat, model, tokens, nanodollars } of charges) {
    if (isChat && model !== undefined && model !== models[0]) models.push(model);
    if (tokens) usage = addUsage(usage, tokens);
    total = addKnown(total, nanodollars);
  }
  const flags: Flag[] = [];
  if (charges.some(({ lacksUsage }) => lacksUsage)) flags.push('missing_usage');
  if (charges.some(({ lacksPrice }) => lacksPrice)) flags.push('unpriced_model');
  return {
    models: models.length > 2 ? [...new Set(models)] : models,
    usage,
    cost_usd: total === null ? null : total / 1e9,
    flags,
  };
}

function addKnown(sum: number | null, amount: number | undefined): number | null {
  return amount === undefined ? sum : (sum ?? 0) + amount;
}

function addUsage(sum: Usage | null, tokens: Tokens): Usage {
  return {
    input_tokens: addKnown(sum?.input_tokens ?? null, tokens.input),
    output_tokens: addKnown(sum?.output_tokens ?? null, tokens.output),
    cache_read_tokens: (sum?.cache_read_tokens ?? 0) + tokens.cacheRead,
    cache_write_tokens: (sum?.cache_write_tokens ?? 0) + tokens.cacheWrite,
    reasoning_tokens: (sum?.reasoning_tokens ?? 0) + tokens.reasoning,
  };
}
