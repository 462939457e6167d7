import { z } from 'zod';
import { jsonNumber } from '../component/settings.js';
import { stringifyJson } from '../lib/exact-json.js';
import { compareNumbers, dig, isFields, isNumber, type JsonNumber, sameJson } from '../lib/json.js';
import { compilePythonPattern } from './python-pattern.js';

interface Operator {
  readonly operand: z.ZodType;
  /** An absent column is passed as null. Values are never coerced to another type, except by `asWritten`. */
  holds(value: unknown, operand: unknown): boolean;
}

function operator<Operand>(operand: z.ZodType<Operand>, holds: (value: unknown, operand: Operand) => boolean) {
  return { operand, holds } as Operator;
}

const text = z.string('expected text. Put a number in quotes');
const list = z.array(z.unknown(), 'expected a list');
const flag = z.boolean('expected true or false');

const onText = (holds: (value: string, operand: string) => boolean) =>
  operator(
    text,
    (value, operand) => (typeof value === 'string' || typeof value === 'bigint') && holds(String(value), operand),
  );

/** A list or an object is searched as compact JSON. */
const onJson = (holds: (value: string, operand: string) => boolean) =>
  operator(text, (value, operand) =>
    onText(holds).holds(typeof value === 'object' && value !== null ? stringifyJson(value) : value, operand),
  );

const ordered = (holds: (order: number) => boolean) =>
  operator(z.union([jsonNumber, z.string()], 'expected a number, a date or text'), (value, operand) =>
    holds(compare(asWritten(value, operand), operand)),
  );

const hasItems = (some: 'some' | 'every') =>
  operator(list, (value, items) => {
    if (typeof value === 'string') return items[some]((item) => typeof item === 'string' && value.includes(item));
    return Array.isArray(value) && items[some]((item) => value.some((each) => equals(each, item)));
  });

/**
 * Turns an integer beyond 2^53 into text wherever the operand has text. Such an id is often written in quotes, and a
 * row's `user_id` and `session_id` are always text.
 */
function asWritten(value: unknown, operand: unknown): unknown {
  if (typeof value === 'bigint') return typeof operand === 'string' ? String(value) : value;
  if (Array.isArray(value) && Array.isArray(operand)) return value.map((each, at) => asWritten(each, operand[at]));
  if (!isFields(value) || !isFields(operand)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, asWritten(each, dig(operand, key))]));
}

const equals = (value: unknown, operand: unknown) => sameJson(asWritten(value, operand), operand);
const isAmong = (value: unknown, members: readonly unknown[]) => members.some((each) => equals(value, each));
const differs = operator(z.unknown(), (value, operand) => !equals(value, operand));
const exists = operator(flag, (value, wanted) => (value !== null) === wanted);

export const OPERATORS = {
  eq: operator(z.unknown(), equals),
  ne: differs,
  neq: differs,
  in: operator(list, isAmong),
  not_in: operator(list, (value, members) => !isAmong(value, members)),
  contains: onJson((value, part) => value.includes(part)),
  not_contains: onJson((value, part) => !value.includes(part)),
  i_contains: onJson((value, part) => value.toLowerCase().includes(part.toLowerCase())),
  starts_with: onText((value, part) => value.startsWith(part)),
  ends_with: onText((value, part) => value.endsWith(part)),
  i_starts_with: onText((value, part) => value.toLowerCase().startsWith(part.toLowerCase())),
  i_ends_with: onText((value, part) => value.toLowerCase().endsWith(part.toLowerCase())),
  regex: onText((value, source) => compilePythonPattern(source).isFoundIn(value)),
  gt: ordered((order) => order > 0),
  gte: ordered((order) => order >= 0),
  lt: ordered((order) => order < 0),
  lte: ordered((order) => order <= 0),
  exists,
  not_null: exists,
  is_null: operator(flag, (value, wanted) => (value === null) === wanted),
  has_any: hasItems('some'),
  has_all: hasItems('every'),
} as const;

export type OperatorName = keyof typeof OPERATORS;

/** Returns NaN for values that cannot be ordered. Dates compare as instants, whatever their UTC offsets. */
function compare(value: unknown, operand: JsonNumber | string): number {
  if (isNumber(operand)) return isNumber(value) ? compareNumbers(value, operand) : Number.NaN;
  if (typeof value !== 'string') return Number.NaN;
  const timestamp = timestampOf(operand);
  return Number.isNaN(timestamp) ? Number(value > operand) - Number(value < operand) : timestampOf(value) - timestamp;
}

function timestampOf(written: string): number {
  const [, day, time = '00:00', hours, minutes = '00'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(?:Z|([+-]\d\d)(?::?(\d\d))?)?)?$/.exec(written) ?? [];
  return day ? Date.parse(`${day}T${time}${hours ? `${hours}:${minutes}` : 'Z'}`) : Number.NaN;
}
