import { z } from 'zod';
import { jsonNumber, names } from '../component/settings.js';
import { asFields, isFields } from '../lib/json.js';
import { ALWAYS, type Comparison, comparisonsIn, predicateSetting, whereSetting } from './condition.js';
import { fromRowSetting, isFromRow } from './from-row.js';
import { compilePythonPattern } from './python-pattern.js';

const count = z.int().min(0);
const countRange = z
  .strictObject({ min: count.optional(), max: count.optional() })
  .refine(({ min, max }) => (min ?? max) !== undefined, 'give min, max or both')
  .refine(({ min = 0, max = min }) => min <= max, 'min is over max');

/** The settings that the assertions of `state_diff` and `state_check` share. */
export const rowFilterSettings = {
  where: whereSetting.default(ALWAYS),
  expected_count: z
    .union([count, countRange, fromRowSetting], 'expected a whole number, { min, max } or { from_row: CEL }')
    .optional(),
  description: z.string().optional(),
};

const change = z.preprocess(
  (given) => (isFields(given) && !isFromRow(given) ? given : { to: given }),
  z.strictObject({ from: predicateSetting.default(ALWAYS), to: predicateSetting.default(ALWAYS) }),
);

const assertion = z
  .strictObject({
    diff_type: z.enum(['added', 'removed', 'changed', 'unchanged']),
    entity: z.string().min(1),
    ...rowFilterSettings,
    expected_changes: z
      .record(z.string(), change)
      .refine((changes) => Object.keys(changes).length > 0, 'must not be empty')
      .optional(),
    ignore: names.default([]),
  })
  .refine(({ diff_type, expected_changes }) => diff_type === 'changed' || !expected_changes, {
    path: ['expected_changes'],
    message: 'only "changed" takes this. Put the values of a row that is added or removed in "where"',
  })
  .refine(({ diff_type, expected_count }) => diff_type !== 'unchanged' || !expected_count, {
    path: ['expected_count'],
    message: '"unchanged" means that no matching row changed, so it takes no count',
  });

const bounds = z.preprocess(
  (given) => (isFields(given) && !isFromRow(given) ? [given.min, given.max] : given),
  z.union([jsonNumber, z.tuple([jsonNumber, jsonNumber]), fromRowSetting], 'expected a number, or two for "between"'),
);

const aggregate = z
  .strictObject({
    fn: z.enum(['sum', 'avg', 'min', 'max', 'count']),
    field: z.string().min(1).optional(),
    op: z.enum(['eq', 'ne', 'neq', 'gt', 'gte', 'lt', 'lte', 'between']),
    value: bounds,
    diff_type: z.enum(['added', 'removed', 'changed']).default('added'),
    entity: z.string().min(1).optional(),
    where: rowFilterSettings.where,
    description: rowFilterSettings.description,
  })
  .refine(({ fn, field }) => fn === 'count' || field, { path: ['field'], message: 'is required' })
  .refine(({ op, value }) => (op === 'between') === Array.isArray(value), {
    path: ['value'],
    message: '"between" takes [least, most], and the others take one number',
  });

/** A spec in Agent Diff's format. No setting has a default here, so that one spec can override another. */
export const specSettings = {
  assertions: z
    .array(assertion)
    .min(1)
    .optional()
    .describe("What the diff must show. A row's `expected.state` overrides it."),
  aggregates: z
    .array(aggregate)
    .optional()
    .describe('Checks on sums, averages, extremes and counts. Each is an assertion.'),
  nothing_else_changed: z
    .boolean()
    .optional()
    .describe('Adds an assertion that the other assertions account for every change in the diff.'),
  strict: z
    .boolean()
    .optional()
    .describe(
      'Unless this is false, a `changed` assertion fails if a matching row also changed in a column that it does not expect.',
    ),
  ignore_fields: z
    .record(z.string(), names)
    .optional()
    .describe('Columns whose changes are ignored, by table. The key `global` applies to all tables.'),
  version: z.union([z.string(), z.number()]).optional().describe('A label, with no effect on scoring.'),
  scenario: z.string().optional().describe('A label, like `version`.'),
  task: z.string().optional().describe('A label, like `version`.'),
};

const specSchema = z.strictObject(specSettings);
export type Spec = z.output<typeof specSchema>;
export type Assertion = z.output<typeof assertion>;
export type Aggregate = z.output<typeof aggregate>;

/** Parses a whole spec, or a bare list of assertions. Throws an error that lists every mistake. */
export function readSpec(given: unknown): Spec {
  const { data, error } = specSchema.safeParse(Array.isArray(given) ? { assertions: given } : given);
  if (error)
    throw new Error(error.issues.map(({ path, message }) => `${path.join('.') || 'the spec'}: ${message}`).join('; '));
  if (!assertsAnything(data)) throw new Error('the spec has no assertions');
  return data;
}

export function assertsAnything({ assertions, aggregates, nothing_else_changed }: Spec): boolean {
  return Boolean(assertions?.length || aggregates?.length || nothing_else_changed);
}

/** Each setting of `own` replaces that of `base`, except that their ignore lists are joined. */
export function mergeSpecs(base: Spec, own: Spec = {}): Spec {
  return {
    assertions: own.assertions ?? base.assertions,
    aggregates: own.aggregates ?? base.aggregates,
    strict: own.strict ?? base.strict,
    nothing_else_changed: own.nothing_else_changed ?? base.nothing_else_changed,
    ignore_fields: joinIgnored(base.ignore_fields, own.ignore_fields),
  };
}

export function joinIgnored(...lists: readonly unknown[]): Record<string, string[]> {
  const joined = new Map<string, string[]>();
  for (const [table, columns] of lists.flatMap((each) => Object.entries(asFields(each) ?? {})))
    joined.set(table, [...new Set([joined.get(table) ?? [], columns as string[]].flat())]);
  return Object.fromEntries(joined);
}

export function comparisonsOf({ assertions = [], aggregates = [] }: Spec): Comparison[] {
  const changes = assertions.flatMap(({ expected_changes = {} }) => Object.values(expected_changes));
  return [
    ...[...assertions, ...aggregates].map(({ where }) => where),
    ...changes.flatMap(({ from, to }) => [from, to]),
  ].flatMap(comparisonsIn);
}

export function mayBacktrack(spec: Spec): boolean {
  return comparisonsOf(spec).some(
    ({ operator, operand }) => operator === 'regex' && compilePythonPattern(String(operand)).backtracks,
  );
}

export function tablesOf({ assertions = [], aggregates = [] }: Spec): string[] {
  return [...new Set([...assertions, ...aggregates].flatMap(({ entity }) => entity ?? []))];
}
