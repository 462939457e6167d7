import { z } from 'zod';
import { celJsonReplacer } from '../../cel/expression.js';
import type { ComponentContext } from '../../component/definition.js';
import { occasionalWarnings } from '../../component/host.js';
import { jsonNumber } from '../../component/settings.js';
import { parseExactly, stringifyJson } from '../../lib/exact-json.js';
import type { Row } from '../../model/row.js';
import type { DiffResult } from '../../state-diff/engine.js';
import { expressionOf, isFromRow, type RowValues } from '../../state-diff/from-row.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import { OPERATORS } from '../../state-diff/operators.js';
import { comparisonsOf, type Spec } from '../../state-diff/spec.js';
import { gapInExpression } from '../gaps.js';
import type { Verdict } from '../verdict.js';

/** Evaluates CEL over the row. Returns undefined when a field that it reads is missing or may be incomplete. */
export function valueFrom(row: Row, source: string): unknown {
  const expression = expressionOf(source);
  const value = gapInExpression(row, expression) ? undefined : expression.evaluate({ row, scores: [] });
  return value === undefined ? undefined : parseExactly(stringifyJson(value, celJsonReplacer));
}

const COUNT = z.int('expected a whole number').min(0);

/** Evaluates a spec's `from_row` expressions. Throws if a value has the wrong type for the place where it is used. */
export function valuesFor(spec: Spec, row: Row): RowValues {
  const operands: (readonly [unknown, z.ZodType])[] = [
    ...comparisonsOf(spec).map(({ operator, operand }) => [operand, OPERATORS[operator].operand] as const),
    ...(spec.assertions ?? []).map(({ expected_count }) => [expected_count, COUNT] as const),
    ...(spec.aggregates ?? []).map(({ value }) => [value, jsonNumber] as const),
  ];
  return Object.fromEntries(
    operands.flatMap(([operand, schema]) => {
      if (!isFromRow(operand)) return [];
      const value = valueFrom(row, operand.from_row);
      const [issue] = (value !== undefined && schema.safeParse(value).error?.issues) || [];
      if (issue) throw new Error(`from_row ${operand.from_row}: ${issue.message.split('.')[0]}`);
      return [[operand.from_row, value]];
    }),
  );
}

/** An undecided assertion keeps a row from passing, but cannot fail it. */
export function verdictOf({ passed, failures, undecided, score }: DiffResult): Verdict {
  const doubts = undecided.map((name) => `${name} needs a value that the row lacks`);
  if (failures.length === 0 && !passed) return { skipped: doubts.join('; ') };
  return {
    value: score.passed / score.total,
    passed,
    comment: passed ? undefined : [...failures, ...doubts].join('; '),
    metadata: { passed: score.passed, total: score.total },
  };
}

/** Returns a `catch` handler that turns `Inconclusive` into a skip. It warns of any other error and rethrows it. */
export function errorHandler(context: ComponentContext): (error: unknown) => Verdict {
  const warn = occasionalWarnings(context);
  return (error) => {
    if (error instanceof Inconclusive) return { skipped: error.message };
    warn('state', `Evaluator ${context.id} could not check a row. The comment of its error score says why`);
    throw error;
  };
}
