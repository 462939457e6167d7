import { asNumber, asText, type Fields } from '../lib/json.js';
import type { Prices } from '../model/prices.js';
import type { Flag, Row } from '../model/row.js';

const SERVICE_TIER = 'gen_ai.response.service_tier';
const CACHE_WRITE_HOUR = 'evalcol.cache_write_1h_tokens';

/** These two affect a price, as token counts do. A row has no fields for them, so its attributes hold them. */
export function pricingAttributes(serviceTier: string | undefined, cacheWriteHour: number | undefined): Fields {
  return {
    ...(serviceTier ? { [SERVICE_TIER]: serviceTier } : {}),
    ...(cacheWriteHour ? { [CACHE_WRITE_HOUR]: cacheWriteHour } : {}),
  };
}

/** Prices a row that has usage but no cost. Rates can depend on the size of each call, which a row's totals hide. */
export function withCost(row: Row, prices: Prices, aliases: ReadonlyMap<string, string> = new Map()): Row {
  const { usage, models, start_time } = row;
  if (row.cost_usd !== null || usage === null) return row;
  const priceAsCalls = (calls: number) => {
    const each = prices.nanodollars({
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
      },
    });
    return each === undefined ? undefined : each * calls;
  };
  const calls = Math.max(row.llm_calls, 1);
  const [whole, split] = models.length > 1 ? [] : [priceAsCalls(1), priceAsCalls(calls)];
  const flags = new Set<Flag>(row.flags);
  if (whole === undefined || split === undefined) return { ...row, flags: [...flags.add('unpriced_model')] };

  flags.delete('unpriced_model');
  const dependsOnSizes = Math.abs(whole - split) > calls;
  if (dependsOnSizes || usage.input_tokens === null || usage.output_tokens === null) flags.add('missing_usage');
  return { ...row, cost_usd: (dependsOnSizes ? split : whole) / 1e9, flags: [...flags] };
}
