import { z } from 'zod';
import { texts } from '../component/settings.js';
import { isCutJson } from '../lib/json.js';
import { defineEvaluator } from './define.js';
import { answersOf, fold, withAnswerKey } from './evidence.js';
import { excerpt, failWith } from './findings.js';

const key = z.strictObject({
  must_include: texts.default([]).describe('Text that the answer must hold, in any letter case. Spacing counts.'),
});

export const taskCompletion = defineEvaluator({
  type: 'task_completion',
  summary: "Fails an answer that lacks any of the required facts. A row's `expected` may bring them.",
  scoreType: 'boolean',
  config: key,
  examples: [{ must_include: ['refund', 'business days'] }],
  evaluate(row, config) {
    const { must_include } = withAnswerKey(config, key, row.expected);
    if (must_include.length === 0) return { skipped: 'there is nothing to check: set must_include' };
    const answers = answersOf(row);
    if (answers.length === 0 && row.output === null)
      return row.error ? failWith(['the run failed with no answer']) : { skipped: 'the run has no answer to check' };

    const said = answers.map(fold);
    const missing = must_include.filter((fact) => !said.some((answer) => answer.includes(fold(fact))));
    if (missing.length === 0) return { value: true };
    if (answers.some(isCutJson)) return { skipped: 'the answer was cut off, so the rest of it cannot be checked' };
    return failWith(missing.map((fact) => `the answer lacks "${excerpt(fact)}"`));
  },
});
