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

/** Returns why a `from_row` expression is invalid, or undefined if it is valid. */
export function expressionError(source: string): string | undefined {
  try {
    expressionOf(source);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

export const fromRowSetting = z.strictObject({
  from_row: z.string().superRefine((source, context) => {
    const message = expressionError(source);
    if (message !== undefined) context.addIssue({ code: 'custom', message });
  }),
});
