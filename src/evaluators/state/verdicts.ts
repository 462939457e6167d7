import { z } from 'zod';
import { asJson } from '../../cel/expression.js';
import type { ComponentContext } from '../../component/definition.js';
import { occasionalWarnings } from '../../component/host.js';
import type { Row } from '../../model/row.js';
import type { DiffResult } from '../../state-diff/engine.js';
import { expressionOf, isFromRow, type RowValues } from '../../state-diff/from-row.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import { OPERATORS } from '../../state-diff/operators.js';
import { comparisonsOf, type Spec } from '../../state-diff/spec.js';
import { gapIn } from '../evidence.js';
import type { Verdict } from '../verdict.js';

/** Undefined if the row lacks the value, or may hold only part of what it comes from. */
export function valueFrom(row: Row, source: string): unknown {
  const expression = expressionOf(source);
  const value = gapIn(row, expression.fields) ? undefined : expression.evaluate({ row, scores: [] });
  return value === undefined ? undefined : JSON.parse(JSON.stringify(value, asJson));
}

const COUNT = z.int('expected a whole number').min(0);
const NUMBER = z.number('expected a number');

/** The values that a spec takes from the row. Throws if one is of a type that its place cannot use. */
export function valuesFor(spec: Spec, row: Row): RowValues {
  const places: (readonly [unknown, z.ZodType])[] = [
    ...comparisonsOf(spec).map(({ operator, operand }) => [operand, OPERATORS[operator].operand] as const),
    ...(spec.assertions ?? []).map(({ expected_count }) => [expected_count, COUNT] as const),
    ...(spec.aggregates ?? []).map(({ value }) => [value, NUMBER] as const),
  ];
  return Object.fromEntries(
    places.flatMap(([operand, schema]) => {
      if (!isFromRow(operand)) return [];
      const value = valueFrom(row, operand.from_row);
      const [issue] = (value !== undefined && schema.safeParse(value).error?.issues) || [];
      if (issue) throw new Error(`from_row ${operand.from_row}: ${issue.message.split('.')[0]}`);
      return [[operand.from_row, value]];
    }),
  );
}

/** An assertion that is undecided can keep a row from passing, but cannot fail it. */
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

/** For a `catch` around a read: what is inconclusive is a skip, and any other fault an error that is also logged. */
export function onFault(context: ComponentContext): (error: unknown) => Verdict {
  const warn = occasionalWarnings(context);
  return (error) => {
    if (error instanceof Inconclusive) return { skipped: error.message };
    warn('state', `Evaluator ${context.id} could not check a row. The comment of its error score says why`);
    throw error;
  };
}
