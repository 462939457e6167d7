import { tap } from 'rxjs';
import { z } from 'zod';
import { rowCondition } from '../cel/row-expression.js';
import { defineProcessor, type Stage } from '../component/processor.js';
import { fraction, period } from '../component/settings.js';
import { awaitsAny, type Run } from '../model/run.js';

export const alert = defineProcessor({
  type: 'alert',
  summary:
    "Alerts when a score's pass rate falls below a threshold, and again when it recovers. See [Budgets](../budgets.md#quality-alerts).",
  config: z.strictObject({
    score: z
      .string()
      .transform((name) => ({ name, scoreNames: [name], seesEveryLevel: true }))
      .describe('The name of an earlier evaluator. Only its passes and failures count.'),
    threshold: fraction.describe('A pass rate below this raises the alert.'),
    window: period.prefault('1h').describe('The rate starts again in each period of this length, counted in UTC.'),
    min_count: z.int().positive().default(20).describe('How many scores a window needs before it can raise an alert.'),
    when: rowCondition.optional().describe('Count only these rows.'),
  }),
  examples: [{ score: 'no_errors', threshold: 0.95, window: '15m' }],
  create({ score, threshold, window, min_count, when }, { name }) {
    const dependencies = [score.name, ...(when?.scoreNames ?? [])];
    const count = (run: Run, stage: Stage) => {
      if (awaitsAny(run, dependencies)) return undefined;
      if (when && !when.evaluate(run)) return [];
      for (const each of run.scores)
        if ((each.evaluator ?? each.name) === score.name && each.passed !== null) stage.ledger.countScore(each);
      return [];
    };
    return {
      isPure: true,
      passRate: { name, score: score.name, threshold, minCount: min_count, window },
      operator: (stage) =>
        tap((runs) => {
          for (const run of runs) stage.once(run, () => count(run, stage));
        }),
    };
  },
});
