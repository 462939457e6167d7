import { z } from 'zod';
import { duration, formatDuration } from '../component/settings.js';
import { isNumber } from '../lib/json.js';
import { defineEvaluator } from './define.js';

export const latency = defineEvaluator({
  type: 'latency',
  summary: 'Fails a run that took longer than a limit. The value is the time in milliseconds.',
  scoreType: 'numeric',
  config: z.strictObject({
    max: duration.optional().describe("The limit. A row's `expected.latency_budget_ms` overrides it."),
  }),
  examples: [{ max: '30s' }],
  evidence: { reads: [] },
  evaluate({ latency_ms: took, flags, expected }, { max }) {
    const limit = isNumber(expected?.latency_budget_ms) ? Number(expected.latency_budget_ms) : max;
    if (limit === undefined) return { skipped: 'there is no limit to check: set max' };
    if (took === null) return { skipped: 'the run has no start or end time' };
    const isLowerBound = flags.includes('incomplete') && flags.includes('missing_root');
    if (took > limit) {
      const comment = `${isLowerBound ? 'at least ' : ''}${took}ms is over ${formatDuration(limit)}`;
      return { value: took, passed: false, comment };
    }
    return isLowerBound
      ? { skipped: `${took}ms is only a lower bound: the root span never arrived` }
      : { value: took, passed: true };
  },
});
