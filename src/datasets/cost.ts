import { asFields, asNumber, asText, type Fields } from '../lib/json.js';
import { EXTRA_COUNTS, type Extras, type Prices, type Tokens } from '../model/prices.js';
import type { Flag, Row } from '../model/row.js';
import { reportedCost } from '../payloads/billing-notes.js';
import { snakeCase } from '../payloads/count-names.js';

const SERVICE_TIER = 'gen_ai.response.service_tier';
const CACHE_WRITE_HOUR = 'evalcol.cache_write_1h_tokens';
const EXTRAS = 'evalcol.billed_counts';
const CHARGED = 'evalcol.charged_usd';

/** These affect a price, as token counts do. A row has no fields for them, so its attributes hold them. */
export function pricingAttributes(serviceTier: string | undefined, tokens?: Tokens, charged?: number): Fields {
  return {
    ...(serviceTier ? { [SERVICE_TIER]: serviceTier } : {}),
    ...(tokens?.cacheWriteHour ? { [CACHE_WRITE_HOUR]: tokens.cacheWriteHour } : {}),
    ...(tokens?.extras ? { [EXTRAS]: tokens.extras } : {}),
    ...(charged === undefined ? {} : { [CHARGED]: charged / 1e9 }),
  };
}

/** Adds up the audio and image tokens and the searches of several calls, under names that a record's `usage` may have. */
export function extrasAsUsage(calls: readonly Tokens[]): Fields {
  const sums = EXTRA_COUNTS.map((name) => [
    snakeCase(name),
    calls.reduce((sum, { extras }) => sum + (extras?.[name] ?? 0), 0),
  ]);
  return Object.fromEntries(sums.filter(([, sum]) => sum));
}

function extrasPerCall(recorded: unknown, calls: number): Extras | undefined {
  const counts = asFields(recorded);
  const present = EXTRA_COUNTS.filter((name) => (asNumber(counts?.[name]) ?? 0) > 0);
  return counts && Object.fromEntries(present.map((name) => [name, Number(counts[name]) / calls]));
}

/** Prices a row that has usage but no cost. Rates can depend on the size of each call, which a row's totals hide. */
export function withCost(row: Row, prices: Prices, aliases: ReadonlyMap<string, string> = new Map()): Row {
  const { usage, models, start_time } = row;
  if (row.cost_usd !== null || usage === null) return row;
  const charged = reportedCost(row.attributes[CHARGED], CHARGED);
  if (charged) return { ...row, cost_usd: charged.nanodollars / 1e9 };

  const priceAsCalls = (calls: number) => {
    const { nanodollars, lacksRate, lacksCount } = prices.price({
      model: aliases.get(models[0] ?? '') ?? models[0],
      serviceTier: asText(row.attributes[SERVICE_TIER]),
      time: start_time === null ? Date.now() : Date.parse(start_time),
      tokens: {
        input: (usage.input_tokens ?? 0) / calls,
        output: (usage.output_tokens ?? 0) / calls,
        cacheRead: usage.cache_read_tokens / calls,
        cacheWrite: usage.cache_write_tokens / calls,
        cacheWriteHour: (asNumber(row.attributes[CACHE_WRITE_HOUR]) ?? 0) / calls,
        reasoning: usage.reasoning_tokens / calls,
        extras: extrasPerCall(row.attributes[EXTRAS], calls),
      },
    });
    return nanodollars === undefined ? undefined : { nanodollars: nanodollars * calls, lacksRate, lacksCount };
  };
  const calls = Math.max(row.llm_calls, 1);
  const [whole, split] = models.length > 1 ? [] : [priceAsCalls(1), priceAsCalls(calls)];
  const flags = new Set<Flag>(row.flags);
  if (whole === undefined || split === undefined) return { ...row, flags: [...flags.add('unpriced_model')] };

  if (whole.lacksRate) flags.add('unpriced_model');
  else flags.delete('unpriced_model');
  const dependsOnSizes = Math.abs(whole.nanodollars - split.nanodollars) > calls;
  const lacksCounts = whole.lacksCount || usage.input_tokens === null || usage.output_tokens === null;
  if (dependsOnSizes || lacksCounts) flags.add('missing_usage');
  return { ...row, cost_usd: (dependsOnSizes ? split : whole).nanodollars / 1e9, flags: [...flags] };
}
