import { asFields, type Fields, structured } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import type { FieldOverrides } from './field-paths.js';
import { recordFields } from './fields.js';
import {
  AMBIGUOUS_ALIASES,
  type Field,
  fieldName,
  KEY_FIELDS,
  NAMES_BY_FIELD,
  TOKEN_COUNTS,
  TRUTH_NAMES,
} from './names.js';

type WrittenField = readonly [written: string, value: unknown];

/** A flattened table has a column for each key of these objects, such as `inputs.question`. */
const DOTTED = /^(inputs|outputs|expected|usage|metadata|attributes)\.(.+)$/i;

/** Splits a record into validated row fields, answer keys and other fields. Throws if the record is invalid. */
export function classifyFields(record: Fields, overrides: FieldOverrides) {
  const byName = entriesByName(record);
  const peek = (name: string) => byName.get(name)?.[1];
  const take = (name: string) => {
    const value = peek(name);
    byName.delete(name);
    return value;
  };
  const truth = TRUTH_NAMES.map(peek).find(Boolean);

  const given: Record<string, unknown> = {};
  const namedAs: Record<string, string> = {};
  const assign = (field: Field, name: string, value: unknown) => {
    given[field] = value;
    namedAs[field] = name === 'agent_output' ? field : name;
  };
  for (const [field, value] of Object.entries(overrides)) if (value != null) assign(field as Field, field, value);
  for (const [field, names] of NAMES_BY_FIELD) {
    if (field in overrides) continue;
    const name = names.find((each) => (peek(each) ?? '') !== '') ?? names.find((each) => byName.has(each));
    if (name !== undefined) assign(field, name, take(name));
  }
  if (namedAs.output === 'answer' && peek('prediction'))
    throw new Error(
      'the output may be "answer" or "prediction". Name it with --output-field, and call the right answer "expected"',
    );
  const counts = given.usage === undefined ? TOKEN_COUNTS.filter((name) => byName.has(name)) : [];
  if (counts.length > 0) assign('usage', 'usage', Object.fromEntries(counts.map((name) => [name, take(name)])));
  for (const [field, names] of byName.size > 0 ? (Object.entries(AMBIGUOUS_ALIASES) as [Field, string[]][]) : []) {
    const isSide = field === 'input' || field === 'output';
    if (field in given || field in overrides || (isSide && (given.messages ?? given[`${field}s`]) !== undefined))
      continue;
    const name = names.find((each) => peek(each) && recordFields.shape[field].safeParse(peek(each)).success);
    if (name !== undefined) assign(field, name, take(name));
  }

  const keys: Record<string, unknown> = truth === undefined ? {} : { output: truth };
  for (const [name, key] of KEY_FIELDS) if (byName.has(name)) keys[key] = take(name);
  if (Object.keys(given).length + Object.keys(keys).length + Object.keys(overrides).length === 0 && byName.size > 0)
    throw new Error(unknownRecord([...byName.values()].map(([written]) => written)));

  const { data: fields, error } = recordFields.safeParse(given);
  if (error)
    throw new Error(
      error.issues
        .map(({ path: [field = '', ...rest], message }) => `${[namedAs[String(field)], ...rest].join('.')}: ${message}`)
        .join('; '),
    );
  return { fields, namedAs, keys, others: Object.fromEntries(byName.values()) };
}

function entriesByName(record: Fields): Map<string, WrittenField> {
  const byName = new Map<string, WrittenField>();
  const dotted: [parent: string, key: string, value: unknown][] = [];
  for (const [written, value] of Object.entries(record)) {
    if (value == null) continue;
    const name = fieldName(written);
    const [, parent, key] = (name.includes('.') && DOTTED.exec(written.trim())) || [];
    if (parent && key) dotted.push([parent.toLowerCase(), key, value]);
    else if (name === written || !byName.has(name)) byName.set(name, [written, value]);
  }
  for (const [parent, key, value] of dotted) {
    const whole = structured(byName.get(parent)?.[1] ?? {});
    byName.set(parent, [parent, { ...(asFields(whole) ?? { output: whole }), [key]: value }]);
  }
  return byName;
}

/** In a table without a header the names are private text, so one is quoted only if it looks like a field name. */
function unknownRecord([first = '']: readonly string[]): string {
  const advice = 'Name its fields with --input-field and --output-field';
  if (!/^[\w.]{1,24}$/.test(first))
    return `this is in no known format, and has none of the fields of a row. A table needs a header. ${advice}`;
  return `this is in no known format: "${first}" is no field of a row. ${suggest(first, ['input', 'output', 'messages', 'expected', 'tool_calls'], 'The usual ones')} ${advice}`;
}
