import type { Prices, Tokens } from '../model/prices.js';
import type { Flag, Row, Usage } from '../model/row.js';
import type { Analysis } from './analysis.js';
import { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { enclosed } from './time-index.js';
import { type Branch, ifWithin, nearestAbove, withAncestors } from './tree.js';

export type CostSummary = Pick<Row, 'models' | 'usage' | 'cost_usd' | 'flags'>;

/** The usage and cost of one call, or of a parent span whose total replaces calls that report no usage. */
export interface Charge {
  readonly call: ModelCall;
  readonly isTotal: boolean;
  readonly model: string | undefined;
  readonly tokens: Tokens | undefined;
  readonly nanodollars: number | undefined;
  readonly lacksUsage: boolean;
}

/** Prices each call separately, because rates depend on a call's size and time. */
export function findCharges({ branch, calls, facts }: Analysis, withTotals = true): Charge[] {
  const { prices, matcher } = facts;
  const aliases = matcher.settings.model_aliases;
  const totals = withTotals ? parentTotals(branch, calls) : [];
  if (totals.length === 0) return calls.map((call) => chargeFor(call, modelOf(call, aliases), 'call', prices));

  const covered = new Map(totals.map(({ outermost }) => [outermost, [] as ModelCall[]]));
  const totalAbove = nearestAbove(branch, (each) => covered.has(each));
  const charges = calls.map((call) => {
    const total = totalAbove(call.outermost);
    if (total) covered.get(total)?.push(call);
    return chargeFor(call, modelOf(call, aliases), total ? 'covered' : 'call', prices);
  });
  const modelOfTotal = (total: ModelCall) => {
    const under = covered.get(total.outermost) ?? [];
    const models = new Set((under.length > 0 ? under : [total]).map((call) => modelOf(call, aliases)));
    // A total over several models cannot be priced.
    return models.size === 1 ? [...models][0] : undefined;
  };
  return [...charges, ...totals.map((total) => chargeFor(total, modelOfTotal(total), 'total', prices))];
}

/** A `covered` call is one whose usage is included in a parent's `total`. */
type ChargeKind = 'call' | 'covered' | 'total';

function chargeFor(call: ModelCall, model: string | undefined, kind: ChargeKind, prices: Prices): Charge {
  const tokens = call.tokens && withHiddenReasoning(call.tokens, model);
  const stated = call.fact('costNanodollars');
  const nanodollars =
    stated ??
    (tokens &&
      prices.nanodollars({
        model,
        requestModel: call.requestModel,
        provider: call.fact('provider'),
        serviceTier: call.serviceTier,
        time: Number(call.start / 1_000_000n),
        tokens,
      }));
  // Providers do not charge for a request that they refuse.
  const needsNoUsage = call.failed || stated !== undefined || kind !== 'call';
  const lacksUsage = tokens
    ? tokens.input === undefined || tokens.output === undefined || unexplainedTokens(tokens) > 0
    : !needsNoUsage;
  return { call, isTotal: kind === 'total', model, tokens, nanodollars, lacksUsage };
}

/** Adds up a branch's token usage and cost. */
export function findCost(analysis: Analysis): CostSummary {
  const { charges } = analysis;
  const models: string[] = [];
  let usage: Usage | null = null;
  let total: number | null = null;
  for (const { model, tokens, nanodollars } of charges) {
    if (model !== undefined && model !== models[0]) models.push(model);
    if (tokens) usage = addUsage(usage, tokens);
    total = addKnown(total, nanodollars);
  }
  const flags: Flag[] = [];
  if (charges.some(({ lacksUsage }) => lacksUsage)) flags.push('missing_usage');
  if (charges.some(({ tokens, nanodollars }) => tokens && nanodollars === undefined)) flags.push('unpriced_model');
  return {
    models: models.length > 2 ? [...new Set(models)] : models,
    usage,
    cost_usd: total === null ? null : total / 1e9,
    flags,
  };
}

/** Returns how far the reported total exceeds input plus output, or at most 0 if one of them is unknown. */
function unexplainedTokens({ total = 0, input = total, output = total }: Tokens): number {
  return total - input - output;
}

/** These models bill reasoning as output but report it separately, so often only the total includes it. */
const REPORTS_REASONING_SEPARATELY = /gemini-(2\.5|[3-9])|grok-/;

function withHiddenReasoning(tokens: Tokens, model = ''): Tokens {
  const hidden = unexplainedTokens(tokens);
  if (hidden <= 0 || tokens.reasoning > 0 || !REPORTS_REASONING_SEPARATELY.test(model)) return tokens;
  return { ...tokens, output: (tokens.output ?? 0) + hidden, reasoning: hidden };
}

function modelOf(call: ModelCall, aliases: ReadonlyMap<string, string>): string | undefined {
  const { model } = call;
  return aliases.size === 0 ? model : (aliases.get(model ?? '') ?? aliases.get(call.requestModel ?? '') ?? model);
}

/** Finds parent spans whose usage counts. A parent repeats its calls' usage, so it counts only if they have none. */
function parentTotals(branch: Branch, calls: readonly ModelCall[]): ModelCall[] {
  const reporting = branch.observations.filter(
    (each) => each.role !== 'embedding' && each.role !== 'retriever' && each.fact('usage'),
  );
  // Fast path: usually only the calls' own spans report usage.
  if (reporting.every((each, index) => calls[index]?.outermost === each)) return [];
  const callSpans = new Set(calls.flatMap((call) => call.spans));
  const counted = new Set(calls.flatMap((call) => (call.tokens ? call.spans : [])));
  const holdsCounted = withAncestors(branch, counted);
  // A helper span inside a model call repeats that call's usage.
  const isPartOfCall = (each: Observation) =>
    !each.isCallBoundary && counted.has(ifWithin(branch, each.callBoundary) as Observation);
  const candidates = reporting.filter((each) => !callSpans.has(each) && !holdsCounted.has(each) && !isPartOfCall(each));
  if (candidates.length === 0) return [];

  // A call whose parent span never arrived may belong under any span that was running at the time.
  const topAbove = nearestAbove(branch, ({ parent }) => !parent);
  const treeOf = (each: Observation) => topAbove(each) ?? each;
  const ranDuring = enclosed(
    [...counted].map((each) => ({ start: each.span.start, end: each.span.end, group: treeOf(each) })),
  );
  const totals: ModelCall[] = [];
  for (const candidate of candidates) {
    if (totals.at(-1)?.outermost.contains(candidate)) continue;
    if (!ranDuring(candidate.span, ({ group }) => group !== treeOf(candidate))) totals.push(new ModelCall(candidate));
  }
  return totals;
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
