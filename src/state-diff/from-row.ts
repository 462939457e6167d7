import { z } from 'zod';
import { rowExpression } from '../cel/row-expression.js';
import { messageOf } from '../lib/errors.js';
import { isFields } from '../lib/json.js';
import { memoize } from '../lib/memo.js';

/** In an assertion, stands for the value of a CEL expression over the row. */
export type FromRow = { readonly from_row: string };

/** Those values, by expression. One that the row lacks is absent. They are only ever operands, never syntax. */
export type RowValues = Readonly<Record<string, unknown>>;

export function isFromRow(given: unknown): given is FromRow {
  return isFields(given) && typeof given.from_row === 'string' && Object.keys(given).length === 1;
}

export function operandIn(operand: unknown, values: RowValues): unknown {
  return isFromRow(operand) ? values[operand.from_row] : operand;
}

/** Throws if it is not valid. */
export const expressionOf = memoize((source) => {
  const { data, error } = rowExpression.safeParse(source);
  if (error) throw new Error(error.issues[0]?.message);
  if (data.fields.includes('scores')) throw new Error('scores can be read in `when`, but not here');
  return data;
}, 1000);

export const fromRowSetting = z.strictObject({
  from_row: z.string().superRefine((source, context) => {
    try {
      expressionOf(source);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
    }
  }),
});
