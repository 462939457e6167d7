import { exactInteger } from '../lib/exact-json.js';
import { compareNumbers, isInteger, isNumber, type JsonNumber } from '../lib/json.js';
import { sumOf } from '../lib/lists.js';
import { type Change, type Finding, selects, UNDECIDED } from './changes.js';
import { MAYBE, valueAt, YES } from './condition.js';
import { operandIn, type RowValues } from './from-row.js';
import { OPERATORS } from './operators.js';
import type { Aggregate } from './spec.js';

/** Rounds away floating-point error, which would make 0.1 + 0.2 differ from 0.3. */
const rounded = (total: number) => (Number.isInteger(total) ? total : Number(Number(total.toPrecision(15)).toFixed(9)));

/** Integers are added exactly. */
function sum(numbers: readonly JsonNumber[]): JsonNumber {
  if (!numbers.every(isInteger)) return rounded(sumOf(numbers, Number));
  return exactInteger(numbers.reduce<bigint>((total, each) => total + BigInt(each), 0n));
}

function average(numbers: readonly JsonNumber[]): JsonNumber {
  const [total, count] = [sum(numbers), BigInt(numbers.length)];
  if (typeof total === 'bigint' && total % count === 0n) return total / count;
  return rounded(sumOf(numbers, Number) / numbers.length);
}

const FUNCTIONS: Readonly<Record<Aggregate['fn'], (numbers: readonly JsonNumber[]) => JsonNumber>> = {
  count: ({ length }) => length,
  sum,
  avg: average,
  min: (numbers) => numbers.toSorted(compareNumbers)[0] as JsonNumber,
  max: (numbers) => numbers.toSorted(compareNumbers).at(-1) as JsonNumber,
};

/** Nulls are ignored, as in SQL. An update contributes its new values. */
export function judgeAggregate(aggregate: Aggregate, changes: readonly Change[], values: RowValues): Finding {
  const { fn, field, op, diff_type, entity, where } = aggregate;
  const candidates = changes.filter(({ type, table }) => type === diff_type && table === (entity ?? table));
  const truths = candidates.map((change) => selects(where, change, values));
  const wanted = operandIn(aggregate.value, values);
  if (wanted === undefined || truths.includes(MAYBE)) return UNDECIDED;

  const rows = candidates.filter((_, index) => truths[index] === YES).map(({ states }) => states.at(-1) ?? {});
  if (field && rows.length > 0 && rows.every((row) => !Object.hasOwn(row, field.split('.')[0] ?? '')))
    return 'no row has that column. If it is in one table only, give the entity';
  const found = rows.map((row) => (field === undefined ? 1 : valueAt(row, field))).filter((each) => each !== null);
  if (fn !== 'count' && !found.every(isNumber)) return 'not all values are numbers';
  if (fn !== 'count' && fn !== 'sum' && found.length === 0) return 'no row has a value';
  const result = FUNCTIONS[fn](found as JsonNumber[]);
  const [least, most] = [wanted].flat() as [JsonNumber, JsonNumber];
  const holds = op === 'between' ? result >= least && result <= most : OPERATORS[op].holds(result, wanted);
  return holds ? undefined : `the result over ${found.length} row(s) does not satisfy "${op}"`;
}
