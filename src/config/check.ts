import { parse as parseYaml } from 'yaml';
import type { z } from 'zod';
import { asFields, dig } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import type { ConfigSource, Path } from './source.js';

const KINDS: Readonly<Record<string, string>> = {
  object: 'a map of settings, such as { key: value }',
  record: 'a map, such as { key: value }',
  array: 'a list, such as [a, b]',
  string: 'text',
  number: 'a number, such as 0.25 (no unit, and a point for decimals)',
  int: 'a whole number',
  boolean: 'true or false',
};

/** Messages never repeat a value, which may be a secret. For unknown keys, the message lists the valid ones. */
const errorMessages: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'unrecognized_keys':
      return Object.keys(asFields(dig(issue.inst, 'shape')) ?? {}).join(' ');
    case 'invalid_type':
      return `${issue.input === undefined ? 'is required: ' : ''}expected ${KINDS[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `unknown value. ${suggest(String(issue.input), issue.values.map(String), 'Choose from')}`;
    case 'too_small':
      return issue.origin === 'number'
        ? `expected ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`
        : 'must not be empty';
    case 'too_big':
      return `expected at most ${issue.maximum}`;
    default:
      return undefined;
  }
};

/** Parses the value at `path`. If it has mistakes, reports each one to the source and returns undefined. */
export function check<Schema extends z.ZodType>(
  source: ConfigSource,
  path: Path,
  schema: Schema,
  value: unknown,
): z.output<Schema> | undefined {
  let result = schema.safeParse(value, { error: errorMessages });
  if (result.error) {
    const retyped = result.error.issues.reduce((current, issue) => retype(current, issue, source, path), value);
    result = schema.safeParse(retyped, { error: errorMessages });
  }
  for (const issue of result.error?.issues ?? []) {
    const at = [...path, ...(issue.path as Path)];
    if (issue.code !== 'unrecognized_keys') source.error(at, issue.message);
    else
      for (const key of issue.keys) source.keyError(at, key, unknownKey(key, issue.message.split(' ').filter(Boolean)));
  }
  return result.data;
}

export function unknownKey(key: string, valid: readonly string[], what = 'key'): string {
  if (key.includes('\u00a0')) return 'this line has a non-breaking space. Retype its spaces';
  // With no space after the colon, the value is part of the key, and may be a secret.
  const [name = '', attached] = key.split(/[:=]/);
  if (attached !== undefined) return `write "${name.trim()}: value", with a colon and a space after the key`;
  return `unknown ${what} "${key}". ${suggest(key, valid, `Valid ${what}s`)}`;
}

/**
 * Converts a scalar that failed to parse to the type that its setting expects. Text from the environment becomes a
 * number only where a number is expected, and `007` stays `007` where text is expected. An integer beyond 2^53 is
 * rounded where a quantity is expected.
 */
function retype(value: unknown, issue: z.core.$ZodIssue, source: ConfigSource, base: Path): unknown {
  if (issue.code !== 'invalid_type') return value;
  const scalar = source.scalarAt([...base, ...(issue.path as Path)]);
  if (!scalar) return value;
  if (issue.expected === 'string') return replaceAt(value, issue.path, scalar.text);
  const isLongInteger = typeof dig(value, ...(issue.path as Path)) === 'bigint';
  const isLiteral = (scalar.fromEnvironment || isLongInteger) && /^[\w.+-]+$/.test(scalar.text.trim());
  return isLiteral ? replaceAt(value, issue.path, parseYaml(scalar.text)) : value;
}

function replaceAt(value: unknown, [step, ...rest]: readonly PropertyKey[], leaf: unknown): unknown {
  if (step === undefined) return leaf;
  if (Array.isArray(value)) return value.with(Number(step), replaceAt(value[Number(step)], rest, leaf));
  return { ...asFields(value), [step]: replaceAt(dig(value, String(step)), rest, leaf) };
}
