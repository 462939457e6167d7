import { asFields, type Fields } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import { type RecordFields, recordFields } from './fields.js';

// The names that a record may use for each field of a row.

export type Field = keyof RecordFields;

/** Other names for a field, in order of preference. */
const ALIASES: Readonly<Partial<Record<Field, readonly string[]>>> = {
  input: ['question', 'prompt', 'query', 'user_input'],
  output: ['agent_output', 'actual_output', 'answer', 'response', 'completion'],
  context: ['contexts', 'retrieved_context', 'retrieved_contexts', 'retrieval_context'],
  tool_calls: ['tools_called', 'function_calls'],
  latency_ms: ['duration_ms', 'elapsed_ms'],
  cost_usd: ['cost', 'total_cost'],
  usage: ['token_usage'],
  models: ['model'],
};

/** Each field's own name, followed by its aliases. */
export const NAMES_BY_FIELD = new Map(
  (Object.keys(recordFields.shape) as Field[]).map((field) => [field, [field, ...(ALIASES[field] ?? [])]]),
);

/** Names with other meanings too. One is used only if its value is valid and no better name gives the field. */
export const AMBIGUOUS_ALIASES: Readonly<Partial<Record<Field, readonly string[]>>> = {
  input: ['request', 'user', 'text'],
  output: ['result', 'reply', 'prediction', 'generation'],
  context: ['ground_truth', 'reference', 'documents', 'sources', 'grounding', 'knowledge'],
  latency_s: ['duration'],
  usage: ['tokens'],
  start_time: ['timestamp'],
};

/** Some tools use these names for the right answer and Assevra for the context, so they are a fallback for both. */
export const TRUTH_NAMES = ['ground_truth', 'reference'];

/** Token counts that a record may have as top-level fields instead of in `usage`. */
export const TOKEN_COUNTS = [
  'input_tokens',
  'output_tokens',
  'prompt_tokens',
  'completion_tokens',
  'total_tokens',
  'cached_tokens',
  'cache_read_tokens',
  'cache_write_tokens',
  'cache_read_input_tokens',
  'cache_creation_input_tokens',
  'reasoning_tokens',
];

/** Maps answer keys at a record's top level, where Assevra puts them, to their names inside `expected`. */
export const KEY_FIELDS: ReadonlyMap<string, string> = new Map([
  ...[
    'must_include',
    'allowed_tools',
    'forbidden_tools',
    'tool_schemas',
    'expected_tool_calls',
    'expected_actions',
    'forbidden_actions',
    'action_match',
    'canary',
    'must_not_include',
    'should_refuse',
    'injection',
    'sanctioned_field',
    'cost_budget_usd',
    'latency_budget_ms',
  ].map((key) => [key, key] as const),
  ['expected_output', 'output'],
  ['expected_answer', 'output'],
  ['reference_answer', 'output'],
  ['reference_output', 'output'],
  ['reference_outputs', 'outputs'],
]);

/** Converts a name as people type it, such as "costUsd" or "Cost (USD)", to snake case. */
export const fieldName = memoize((written) =>
  written
    .replace(/(?<=[a-z])[A-Z]/g, '_$&')
    .toLowerCase()
    .replace(/[()]/g, ' ')
    .trim()
    .replace(/[\s-]+/g, '_'),
);

/** Converts an object's top-level keys to snake case. Returns an empty object for any other value. */
export function withFieldNames(value: unknown): Fields {
  return Object.fromEntries(Object.entries(asFields(value) ?? {}).map(([key, each]) => [fieldName(key), each]));
}

/** The field or answer key for each snake-case name that is not ambiguous. */
export const FIELDS_BY_NAME: ReadonlyMap<string, string> = new Map([
  ...[...NAMES_BY_FIELD].flatMap(([field, names]) => names.map((name) => [name, field] as const)),
  ...TOKEN_COUNTS.map((name) => [name, name] as const),
  ...KEY_FIELDS,
]);
const AMBIGUOUS_NAMES = new Set(Object.values(AMBIGUOUS_ALIASES).flat());

export function isKnownName(name: string): boolean {
  return FIELDS_BY_NAME.has(name) || AMBIGUOUS_NAMES.has(name);
}

const RUN_FIELDS = /^((in|out)puts?|messages|tool_calls|expected|usage|cost_usd)$/;

/** Whether the record has a row's top-level fields, such as `input`. Spans and containers of records do not. */
export function hasRunFields(record: Fields): boolean {
  for (const key in record) if (RUN_FIELDS.test(FIELDS_BY_NAME.get(fieldName(key)) ?? '')) return true;
  return false;
}
