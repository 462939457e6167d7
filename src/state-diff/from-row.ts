import { z } from 'zod';
import { rowExpression } from '../cel/row-expression.js';
import { messageOf } from '../lib/errors.js';
import { isFields } from '../lib/json.js';
import { memoize } from '../lib/memo.js';

/** An operand whose value is a CEL expression over the row that is being scored. */
type FromRow = { readonly from_row: string };

/** The values of `from_row` expressions, by source, or undefined if missing. A value is never parsed as a predicate. */
export type RowValues = Readonly<Record<string, unknown>>;

export function isFromRow(given: unknown): given is FromRow {
  return isFields(given) && typeof given.from_row === 'string' && Object.keys(given).length === 1;
}

export function operandIn(operand: unknown, values: RowValues): unknown {
  return isFromRow(operand) ? values[operand.from_row] : operand;
}

/** Compiles a `from_row` expression. Throws if it is invalid. */
export const expressionOf = memoize((source) => {
  const { data, error } = rowExpression.safeParse(source);
  if (error) throw new Error(error.issues[0]?.message);
  if (data.fields.includes('scores')) throw new Error('scores can be read in `when`, but not here');
  return data;
}, 1000);

/** Reports an invalid `from_row` expression as a validation error, with `prefix` before the reason. */
export function checkExpression(source: string, context: z.RefinementCtx, prefix = ''): void {
  try {
    expressionOf(source);
  } catch (error) {
    context.addIssue({ code: 'custom', message: prefix + messageOf(error) });
  }
}

export const fromRowSetting = z.strictObject({ from_row: z.string().superRefine(checkExpression) });
