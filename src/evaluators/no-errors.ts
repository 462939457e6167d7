import { z } from 'zod';
import type { Row } from '../model/row.js';
import { defineEvaluator } from './define.js';
import { excerpt, verdictFrom } from './findings.js';

export const noErrors = defineEvaluator({
  type: 'no_errors',
  summary:
    'Fails a run that ended in an error, or in which a tool, a step or a model call failed and no retry succeeded.',
  config: z.strictObject({
    strict: z
      .boolean()
      .default(false)
      .describe(
        'Also fail on a failed model call that was retried, and on failed spans that are not GenAI spans, such as HTTP calls.',
      ),
  }),
  examples: [{ strict: true }],
  evidence: { reads: ['errors'] },
  evaluate: (row, { strict }) => verdictFrom(findFailures(row, strict)),
});

function findFailures({ error, errors, span_id, tool_calls }: Row, strict: boolean): string[] {
  const failedCalls = tool_calls.filter((call) => call.error !== null);
  if (!error && errors.length + failedCalls.length === 0) return [];
  const counted = errors.filter(
    (each) => strict || (error && each.span_id === span_id) || (each.kind !== 'other' && !each.recovered),
  );
  const findings = counted.map(
    ({ kind, name, message }) =>
      `${kind === 'other' ? 'span' : kind} "${excerpt(name)}" failed: ${excerpt(message, 200)}`,
  );
  // A tool can also fail with no failed span, when it returns the error to the model or the row is from a dataset.
  const reported = new Set(counted.map(({ message }) => message));
  for (const call of failedCalls) {
    if (call.error !== null && !reported.has(call.error)) {
      findings.push(`tool "${excerpt(call.name)}" failed: ${excerpt(call.error, 200)}`);
    }
  }
  return error && findings.length === 0 ? ['the run failed'] : findings;
}
