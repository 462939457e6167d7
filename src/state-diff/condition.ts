import { z } from 'zod';
import { messageOf } from '../lib/errors.js';
import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { asList, type Fields, isFields } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import { expressionOf, isFromRow, operandIn, type RowValues } from './from-row.js';
import { OPERATORS, type OperatorName } from './operators.js';
import { compilePythonPattern } from './python-pattern.js';

export type Comparison = { readonly operator: OperatorName; readonly operand: unknown };

/** A validated `where` or predicate. It is plain data, so that it can be sent to a worker process. */
export type Condition =
  | Comparison
  | { readonly path: string; readonly is: Condition }
  | { readonly all: readonly Condition[] }
  | { readonly any: readonly Condition[] };

/** Three-valued logic, in which AND is the minimum and OR the maximum. `MAYBE` means a `from_row` value is missing. */
export type Truth = number;
export const [NO, MAYBE, YES] = [0, 0.5, 1];
export const ALWAYS: Condition = { all: [] };

export function truthOf(condition: Condition, value: unknown, values: RowValues): Truth {
  if ('all' in condition) return Math.min(YES, ...condition.all.map((each) => truthOf(each, value, values)));
  if ('any' in condition) return Math.max(NO, ...condition.any.map((each) => truthOf(each, value, values)));
  if ('path' in condition) return truthOf(condition.is, valueAt(value, condition.path), values);
  const operand = operandIn(condition.operand, values);
  return operand === undefined ? MAYBE : Number(OPERATORS[condition.operator].holds(value, operand));
}

export function columnOf(row: unknown, name: string): unknown {
  return isFields(row) && Object.hasOwn(row, name) ? (row[name] ?? null) : null;
}

/** Returns the value at a dot path, or null. The path descends into objects, but not into lists. */
export function valueAt(row: unknown, path: string): unknown {
  return path.split('.').reduce(columnOf, row);
}

const partsOf = (condition: Exclude<Condition, Comparison>) =>
  'path' in condition ? [condition.is] : 'all' in condition ? condition.all : condition.any;

export function comparisonsIn(condition: Condition): Comparison[] {
  return 'operator' in condition ? [condition] : partsOf(condition).flatMap(comparisonsIn);
}

export function pathsIn(condition: Condition): string[] {
  return 'operator' in condition ? [] : 'path' in condition ? [condition.path] : partsOf(condition).flatMap(pathsIn);
}

type Path = readonly (string | number)[];
type Refuse = (path: Path, message: string) => Condition;
type Read = (given: unknown, path: Path, refuse: Refuse) => Condition;

// Conditions have their own parser, because a zod union could only report that no alternative matched.
function setting(title: string, read: Read) {
  return z
    .unknown()
    .meta({ title })
    .transform((given, context) =>
      read(given, [], (path, message) => {
        context.addIssue({ code: 'custom', path: [...path], message });
        return ALWAYS;
      }),
    );
}

/** Parses a map in which every entry must hold. `readPart` parses the items of `and` and `or`, `readEntry` the rest. */
function readEntries(given: Fields, path: Path, refuse: Refuse, readPart: Read, readEntry: Read): Condition {
  return {
    all: Object.entries(given).map(([key, value]) => {
      const parts = key === 'and' || key === 'or' ? asList(value) : undefined;
      if (!parts) return readEntry(value, [...path, key], refuse);
      if (parts.length === 0) return refuse([...path, key], 'must not be empty');
      const conditions = parts.map((part, index) => readPart(part, [...path, key, index], refuse));
      return key === 'and' ? { all: conditions } : { any: conditions };
    }),
  };
}

const readWhere: Read = (given, path, refuse) =>
  isFields(given)
    ? readEntries(given, path, refuse, readWhere, (value, at) => ({
        path: String(at.at(-1)),
        is: readPredicate(value, at, refuse),
      }))
    : refuse(path, 'expected a map from column to predicate, such as { status: open }');

const readPredicate: Read = (given, path, refuse) => {
  if (Array.isArray(given)) return refuse(path, 'write { in: [...] } for any of these, or { eq: [...] } for this list');
  if (!isFields(given) || isFromRow(given)) return readComparison('eq', given, path, refuse);
  if (Object.keys(given).length === 0) return refuse(path, 'expected a value, or an operator such as { eq: 1 }');
  return readEntries(given, path, refuse, readPredicate, (operand, at) =>
    readComparison(String(at.at(-1)), operand, at, refuse),
  );
};

function readComparison(name: string, operand: unknown, path: Path, refuse: Refuse): Condition {
  if (name === 'and' || name === 'or') return refuse(path, 'expected a list of predicates');
  if (!Object.hasOwn(OPERATORS, name))
    return refuse(path, `unknown operator "${name}". ${suggest(name, Object.keys(OPERATORS), 'Operators')}`);
  const operator = name as OperatorName;
  try {
    checkOperand(operator, operand);
    return { operator, operand: isFromRow(operand) ? operand : parseExactly(stringifyJson(operand)) };
  } catch (error) {
    return refuse(path, messageOf(error));
  }
}

function containsFromRow(value: unknown): boolean {
  return isFromRow(value) || (typeof value === 'object' && Object.values(value ?? {}).some(containsFromRow));
}

function checkOperand(operator: OperatorName, operand: unknown): void {
  if (isFromRow(operand)) {
    if (operator === 'regex') throw new Error('a pattern cannot come from the row, whose text anyone may write');
    return void expressionOf(operand.from_row);
  }
  const [issue] = OPERATORS[operator].operand.safeParse(operand).error?.issues ?? [];
  if (issue) throw new Error(issue.message);
  if (operand === undefined) throw new Error('the value is undefined');
  if (containsFromRow(operand)) throw new Error('take the whole value from the row, such as { from_row: "[a, b]" }');
  if (/^(not_)?in$/.test(operator) && asList(operand)?.length === 0) throw new Error('must not be empty');
  if (operator === 'regex') compilePythonPattern(String(operand));
}

export const whereSetting = setting('map of predicates', readWhere);
export const predicateSetting = setting('predicate', readPredicate);
