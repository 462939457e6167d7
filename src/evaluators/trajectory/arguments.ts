import { z } from 'zod';
import { conditionSetting, type Expression } from '../../cel/expression.js';
import { existingFile } from '../../datasets/file-setting.js';
import { type Fields, isFields, sameJson } from '../../lib/json.js';
import { excerpt } from '../findings.js';
import { timeout } from '../own-code.js';

export const argumentMode = z.enum(['exact', 'ignore', 'subset', 'superset']);

/** Returns whether the agent's arguments match the reference's. */
type Comparator = (actual: Fields, expected: Fields) => boolean;

export interface ArgumentPair {
  readonly actual: Fields;
  readonly expected: Fields;
}

const pairCondition = conditionSetting<ArgumentPair>({
  variables: {
    actual: { type: 'map<string, dyn>', read: (pair) => pair.actual },
    expected: { type: 'map<string, dyn>', read: (pair) => pair.expected },
  },
});

const moduleOverride = z.strictObject({
  module: existingFile,
  function: z.string().min(1).default('default'),
  timeout,
});

type ModuleOverride = z.output<typeof moduleOverride>;
/** The forms of an override that are the same before and after parsing. */
type PlainOverride = z.output<typeof argumentMode> | readonly string[] | Comparator;
type Override = PlainOverride | { readonly expression: Expression<ArgumentPair, boolean> } | ModuleOverride;
type WrittenOverride = PlainOverride | { expression: string } | z.input<typeof moduleOverride>;

/** The form is chosen before parsing, because a zod union would report the errors of every form. */
function schemaFor(given: unknown) {
  if (isFields(given)) return 'expression' in given ? z.strictObject({ expression: pairCondition }) : moduleOverride;
  if (Array.isArray(given)) return z.array(z.string());
  return z.enum(
    argumentMode.options,
    'expected exact, ignore, subset, superset, a list of fields such as [order_id], {expression} or {module}',
  );
}

export const override = z.custom<WrittenOverride>().transform((given, context): Override => {
  if (typeof given === 'function') return given;
  const { data, error } = schemaFor(given).safeParse(given);
  for (const { path, message } of error?.issues ?? []) context.addIssue({ code: 'custom', path, message });
  return data ?? z.NEVER;
});

export function isModule(rule: Override): rule is ModuleOverride {
  return typeof rule === 'object' && 'module' in rule;
}

const differingKeys = (from: Fields, other: Fields) =>
  Object.keys(from).filter((key) => !Object.hasOwn(other, key) || !sameJson(from[key], other[key]));

/** Returns the value at a dot path, or null when it is absent. */
function valueAt(fields: Fields, path: string): unknown {
  const step = (value: unknown, key: string) =>
    typeof value === 'object' && value !== null && Object.hasOwn(value, key) ? (value as Fields)[key] : null;
  return path.split('.').reduce(step, fields);
}

/** Names the arguments in which a call differs from the reference's, never their values. Empty means a match. */
export function differences(rule: Exclude<Override, ModuleOverride>, actual: unknown, expected: unknown): string[] {
  if (rule === 'ignore' || (Array.isArray(rule) && rule.length === 0)) return [];
  if (!isFields(actual) || !isFields(expected)) return sameJson(actual, expected) ? [] : ['its arguments'];
  if (typeof rule === 'string') {
    const keys = [
      ...(rule === 'superset' ? [] : differingKeys(actual, expected)),
      ...(rule === 'subset' ? [] : differingKeys(expected, actual)),
    ];
    return [...new Set(keys)].map((key) => excerpt(key));
  }
  if (typeof rule === 'object' && !('expression' in rule))
    return rule.filter((path) => !sameJson(valueAt(actual, path), valueAt(expected, path)));
  const fits: unknown =
    typeof rule === 'function' ? rule(actual, expected) : (rule.expression.evaluate({ actual, expected }) ?? false);
  if (typeof fits !== 'boolean')
    throw new TypeError('an override must return true or false, and only one in a module may be async');
  return fits ? [] : ['its arguments'];
}
