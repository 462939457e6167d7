import { groupBy, sumOf } from '../lib/lists.js';
import { CallIndex } from '../model/call-index.js';
import { amountsOf, type CallRecord } from '../model/call-record.js';
import type { Flag, Row } from '../model/row.js';

interface RowWithCalls {
  readonly row: Row;
  readonly calls: readonly CallRecord[];
}

/** Returns rows whose usage and cost can be added up. A call that several recorded stays in the one with most detail. */
export function withoutRepeatedCalls(rows: readonly RowWithCalls[]): Row[] {
  const index = new CallIndex();
  const surplus = new Set(rows.flatMap(({ calls }) => calls.flatMap((call) => index.count('', call).surplus ?? [])));
  return rows.map(({ row, calls }) => {
    const parts = groupBy(calls, (call) => surplus.has(call));
    const repeated = parts.get(true);
    return repeated ? without(row, repeated, parts.get(false) ?? []) : row;
  });
}

function without(row: Row, repeated: readonly CallRecord[], kept: readonly CallRecord[]): Row {
  const { usage, cost_usd, llm_calls, flags } = row;
  const less = (total: number, field: 'input' | 'output' | 'cacheRead' | 'cacheWrite' | 'reasoning' | 'nanodollars') =>
    Math.max(0, total - sumOf(repeated, (call) => call[field] ?? 0));
  const isFilled = (gap: 'lacksUsage' | 'isUnpriced') =>
    repeated.some((call) => call[gap]) && !kept.some((call) => call[gap]);
  const isObsolete = (flag: Flag) =>
    (flag === 'missing_usage' && isFilled('lacksUsage')) || (flag === 'unpriced_model' && isFilled('isUnpriced'));
  return {
    ...row,
    llm_calls: Math.max(0, llm_calls - sumOf(repeated, (call) => amountsOf(call).calls)),
    cost_usd: cost_usd && less(Math.round(cost_usd * 1e9), 'nanodollars') / 1e9,
    usage: usage && {
      ...usage,
      input_tokens: usage.input_tokens && less(usage.input_tokens, 'input'),
      output_tokens: usage.output_tokens && less(usage.output_tokens, 'output'),
      cache_read_tokens: less(usage.cache_read_tokens, 'cacheRead'),
      cache_write_tokens: less(usage.cache_write_tokens, 'cacheWrite'),
      reasoning_tokens: less(usage.reasoning_tokens, 'reasoning'),
    },
    flags: flags.filter((flag) => !isObsolete(flag)),
  };
}
