import { z } from 'zod';
import { rowExpression } from '../cel/row-expression.js';
import type { Row } from '../model/row.js';
import type { Score, ScoreType } from '../model/score.js';
import { defineEvaluator } from './define.js';
import { excerpt } from './findings.js';
import { evidenceOfExpression, gapInExpression } from './gaps.js';
import { judgeNumber, rangeSettings } from './range.js';
import type { Verdict } from './verdict.js';

const SCORE_TYPES: Readonly<Record<string, ScoreType>> = {
  bool: 'boolean',
  dyn: 'boolean',
  int: 'numeric',
  uint: 'numeric',
  double: 'numeric',
  string: 'categorical',
};

const ownSettings = z.strictObject({
  expression: rowExpression
    .refine(({ type }) => Object.hasOwn(SCORE_TYPES, type), 'this must give true or false, a number or text')
    .describe('A CEL expression, with the same variables as `when`.'),
  comment: z.string().optional().describe('The comment of a failing score. By default it quotes the expression.'),
  ...rangeSettings,
});

export const expression = defineEvaluator({
  type: 'expression',
  summary:
    'Scores a row with a CEL expression that returns true or false, a number, or a category. The row is skipped if it lacks a value that the expression needs. If a field that is read may be incomplete, the row can fail but not pass.',
  scoreType: (config) => SCORE_TYPES[config.expression.type] ?? 'boolean',
  config: ownSettings,
  examples: [{ expression: 'llm_calls <= 6 && size(output) > 0' }, { expression: 'usage.output_tokens', max: 500 }],
  evidence: (config) => evidenceOfExpression(config.expression),
  evaluate(row, settings, scores) {
    const verdict = judge(row, settings, scores);
    const hasFailed = 'value' in verdict && (verdict.passed ?? verdict.value) === false;
    // A number or a category that comes from part of a field is wrong, though it is no pass.
    const gap = hasFailed ? undefined : gapInExpression(row, settings.expression);
    return gap ? { skipped: gap } : verdict;
  },
});

function judge(row: Row, config: z.output<typeof ownSettings>, scores: readonly Score[]): Verdict {
  const { expression, comment } = config;
  const result = expression.evaluate({ row, scores });
  if (result === undefined) return { skipped: 'the row lacks a value that the expression needs' };
  if (typeof result === 'string') return { value: result, isCategory: true };
  if (result === true) return { value: true };
  if (result === false)
    return {
      value: false,
      comment: comment ?? `this is false: ${excerpt(expression.source.replace(/\s+/g, ' '), 200)}`,
    };
  const value = typeof result === 'object' ? result?.valueOf() : result;
  if (typeof value !== 'number' && typeof value !== 'bigint')
    throw new Error('the expression gave a list or a map, not a score');
  const judged = judgeNumber(Number(value), config);
  return { value: Number(value), ...judged, ...(judged.passed === false && comment !== undefined && { comment }) };
}
