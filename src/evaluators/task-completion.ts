import { z } from 'zod';
import { texts } from '../component/settings.js';
import { defineEvaluator } from './define.js';
import { answerGap, answersOf, foldCase, withAnswerKey } from './evidence.js';
import { excerpt, failWith } from './findings.js';

const overridable = z.strictObject({
  must_include: texts
    .default([])
    .describe('Text that the answer must contain. Letter case is ignored, but spacing is not.'),
});

export const taskCompletion = defineEvaluator({
  type: 'task_completion',
  summary:
    "Fails an answer that lacks any of the required facts. A row's `expected.must_include` overrides the setting.",
  config: overridable,
  examples: [{ must_include: ['refund', 'business days'] }],
  // A fact that is in part of the answer is in the whole of it.
  evidence: { reads: ['output'], tolerates: ['truncated'] },
  evaluate(row, config) {
    const { must_include } = withAnswerKey(config, overridable, row.expected);
    if (must_include.length === 0) return { skipped: 'there is nothing to check: set must_include' };
    const answers = answersOf(row);
    if (answers.length === 0 && row.output === null)
      return row.error ? failWith(['the run failed with no answer']) : { skipped: 'the run has no answer to check' };

    const said = answers.map(foldCase);
    const missing = must_include.filter((fact) => !said.some((answer) => answer.includes(foldCase(fact))));
    if (missing.length === 0) return { value: true };
    const skipped = answerGap(row, answers);
    return skipped ? { skipped } : failWith(missing.map((fact) => `the answer lacks "${excerpt(fact)}"`));
  },
});
