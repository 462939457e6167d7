import type { Ajv, AnySchemaObject, ErrorObject, ValidateFunction } from 'ajv';
import { stringifyJson } from '../lib/exact-json.js';
import { dig, isFields, isInteger, isNumber, type JsonNumber, sameJson } from '../lib/json.js';

// Ajv does not take a `bigint` for a number. So it gets rounded copies of the schema and the value, and the keywords
// that compare numbers are replaced with ones that look up the originals.

const originals = new WeakMap<object, object>();
const originalAt = (copy: object, key: string | number) => dig(originals.get(copy) ?? copy, key);

export function hasLongInteger(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint';
  return Object.values(value).some(hasLongInteger);
}

function rounded(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (typeof value !== 'object' || value === null) return value;
  const copy = Array.isArray(value)
    ? value.map(rounded)
    : Object.fromEntries(Object.entries(value).map(([key, each]) => [key, rounded(each)]));
  originals.set(copy, value);
  return copy;
}

interface Keyword {
  holds(value: unknown, setting: unknown): boolean;
  message(setting: unknown): string;
}

const onNumbers = (words: string, holds: (value: JsonNumber, setting: JsonNumber) => boolean): Keyword => ({
  holds: (value, setting) => !isNumber(value) || holds(value, setting as JsonNumber),
  message: (setting) => `must be ${words} ${setting}`,
});

/** Makes equal values have the same JSON. */
function canonical(_key: string, value: unknown): unknown {
  if (isInteger(value)) return BigInt(value);
  return isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

const KEYWORDS: Readonly<Record<string, Keyword>> = {
  const: { holds: sameJson, message: () => 'must be equal to constant' },
  enum: {
    holds: (value, allowed) => (allowed as unknown[]).some((each) => sameJson(value, each)),
    message: () => 'must be equal to one of the allowed values',
  },
  uniqueItems: {
    holds: (value, isWanted) =>
      !isWanted ||
      !Array.isArray(value) ||
      new Set(value.map((each) => stringifyJson(each, canonical))).size === value.length,
    message: () => 'must NOT have duplicate items',
  },
  minimum: onNumbers('>=', (value, limit) => value >= limit),
  maximum: onNumbers('<=', (value, limit) => value <= limit),
  exclusiveMinimum: onNumbers('>', (value, limit) => value > limit),
  exclusiveMaximum: onNumbers('<', (value, limit) => value < limit),
  multipleOf: onNumbers('multiple of', (value, step) =>
    isInteger(value) && isInteger(step)
      ? BigInt(value) % BigInt(step) === 0n
      : Number.isInteger(Number(value) / Number(step)),
  ),
};

type DataContext = NonNullable<Parameters<ValidateFunction>[1]>;

/** Returns the mismatches of a value. There are none if it is valid. */
export type Validate = (value: unknown) => readonly ErrorObject[];

/** Compiles a schema so that it and its values may hold integers beyond 2^53. This changes the keywords of `ajv`. */
export function compileExactly(ajv: Ajv, schema: AnySchemaObject): Validate {
  for (const [keyword, { holds, message }] of Object.entries(KEYWORDS)) {
    ajv.removeKeyword(keyword).addKeyword({
      keyword,
      errors: false,
      error: { message: ({ parentSchema = {} }) => message(originalAt(parentSchema, keyword)) },
      validate(_: unknown, data: unknown, parentSchema: AnySchemaObject = {}, context?: DataContext) {
        const isCopied = typeof data === 'number' || typeof data === 'object';
        const value =
          isCopied && context?.parentData ? originalAt(context.parentData, context.parentDataProperty) : data;
        return holds(value, originalAt(parentSchema, keyword));
      },
    });
  }
  const validate = ajv.compile(rounded(schema) as AnySchemaObject);
  return (value) => {
    // The list gives the outermost value a parent, through which its original is found.
    const parentData = rounded([value]) as unknown[];
    const context = { parentData, parentDataProperty: 0 } as unknown as DataContext;
    return validate(parentData[0], context) ? [] : (validate.errors ?? []);
  };
}
