import { z } from 'zod';
import { dollars } from '../component/settings.js';
import { isNumber } from '../lib/json.js';
import type { Flag } from '../model/row.js';
import { defineEvaluator } from './define.js';

/** The flags that make a cost only a lower bound. */
const GAPS: Partial<Record<Flag, string>> = {
  unpriced_model: 'a model has no known price',
  missing_usage: 'a model call has no token counts',
  incomplete: 'part of the trace never arrived',
};

export const cost = defineEvaluator({
  type: 'cost',
  summary: 'Fails a run whose model calls cost more than a limit. The value is the cost in US dollars.',
  scoreType: 'numeric',
  config: z.strictObject({
    max_usd: z
      .number()
      .nonnegative()
      .optional()
      .describe("The limit. A row's `expected.cost_budget_usd` overrides it."),
  }),
  examples: [{ max_usd: 0.25 }],
  evidence: { reads: ['cost_usd'] },
  evaluate({ cost_usd: spent, flags, expected }, { max_usd }) {
    const limit = isNumber(expected?.cost_budget_usd) ? Number(expected.cost_budget_usd) : max_usd;
    if (limit === undefined) return { skipped: 'there is no limit to check: set max_usd' };
    const gaps = flags
      .map((flag) => GAPS[flag])
      .filter(Boolean)
      .join(', and ');
    if (spent === null) return { skipped: `the cost is unknown: ${gaps || 'no model call recorded any usage'}` };
    if (spent > limit) {
      const comment = `${gaps ? 'at least ' : ''}${dollars(spent)} is over ${dollars(limit)}`;
      return { value: spent, passed: false, comment, metadata: gaps ? { lower_bound: true } : {} };
    }
    return gaps ? { skipped: `${dollars(spent)} is only a lower bound: ${gaps}` } : { value: spent, passed: true };
  },
});
