import { asList, type Fields, parseJson, structured, toText } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import type { Attributes } from '../model/attributes.js';
import { keyFinder } from '../model/key-lists.js';
import type { SpanRole } from '../model/row.js';
import { emptyUsage, type ReportedUsage, recordCount, unlessEmpty } from '../payloads/usage.js';
import type { FactReader } from './convention.js';

// Factories for the readers that most conventions need.

const PLACEHOLDERS: ReadonlySet<unknown> = new Set(['', '__REDACTED__', '<REDACTED>', '[REDACTED]']);

/** Whether a value is empty, or is what a producer writes in place of content that it is configured to hide. */
export function isHidden(value: unknown): boolean {
  return typeof value === 'string' && value.length <= '__REDACTED__'.length && PLACEHOLDERS.has(value);
}

export const unlessHidden = <Value>(value: Value) => (isHidden(value) ? undefined : value);

/** Reads the first of the keys that holds non-empty text or a number. */
export function text(...keys: readonly string[]): FactReader<string> {
  return ({ attributes }) => attributes.firstText(keys);
}

/** Reads the first of the keys that has a value. Text that holds a JSON object or list is parsed. */
export function value(...keys: readonly string[]): FactReader<unknown> {
  return ({ attributes }) => structured(first(attributes, keys));
}

/** Like `value`, for keys that always hold JSON, where even plain text arrives in quotes. */
export function json(...keys: readonly string[]): FactReader<unknown> {
  return ({ attributes }) => {
    const found = first(attributes, keys);
    if (typeof found !== 'string') return found;
    const parsed = parseJson(found);
    return parsed === undefined ? found : (structured(parsed) ?? undefined);
  };
}

function first(attributes: Attributes, keys: readonly string[]): unknown {
  for (const key of keys) {
    const found = attributes.get(key);
    if (found !== undefined && !isHidden(found)) return found;
  }
  return undefined;
}

/** The span kinds that have the same name in several conventions. */
export const COMMON_ROLES: Readonly<Record<string, SpanRole>> = {
  llm: 'llm',
  embedding: 'embedding',
  tool: 'tool',
  retriever: 'retriever',
  agent: 'agent',
  guardrail: 'guardrail',
  evaluator: 'guardrail',
};

/** Reads a span's role from one key, ignoring case. A value that is not in `roles` means `chain`. */
export function roleFrom(key: string, roles: Readonly<Record<string, SpanRole>>): FactReader<SpanRole> {
  const known = new Map(Object.entries(roles));
  const roleOf = memoize((kind) => known.get(kind.toLowerCase()) ?? 'chain', 256);
  return roleBy(key, roleOf);
}

/** Reads a span's role by passing the value of one key to `roleOf`. */
export function roleBy(key: string, roleOf: (kind: string) => SpanRole): FactReader<SpanRole> {
  return ({ attributes }) => {
    const kind = attributes.text(key);
    return kind === undefined ? undefined : roleOf(kind);
  };
}

/** Reads a list of strings, which may be written as an array, as JSON or as comma-separated text. */
export function textList(...keys: readonly string[]): FactReader<string[]> {
  return ({ attributes }) => {
    const found = structured(first(attributes, keys));
    const items = typeof found === 'string' ? found.split(',') : asList(found);
    return items?.map((item) => toText(item).trim()).filter(Boolean);
  };
}

/** Finds the keys that start with any of the prefixes. Each key's `meaning` is the rest of its name. */
function keysUnder(prefixes: readonly string[]) {
  return keyFinder((key) => {
    const prefix = prefixes.find((each) => key.startsWith(each));
    return prefix === undefined ? undefined : key.slice(prefix.length);
  });
}

/** Reads every attribute under the prefixes into one object, with the prefix removed from each key. */
export function fieldsUnder(...prefixes: readonly string[]): FactReader<Fields> {
  const find = keysUnder(prefixes);
  return ({ attributes }) => {
    const entries = find(attributes.keys).map(({ index, meaning }) => [meaning, attributes.at(index)]);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
}

/** Reads the token counts under the prefixes, in any provider's naming. */
export function usageUnder(...prefixes: readonly string[]): FactReader<ReportedUsage> {
  const find = keysUnder(prefixes);
  return ({ attributes }) => {
    const counts = find(attributes.keys);
    if (counts.length === 0) return undefined;
    const usage = emptyUsage();
    for (const { index, meaning } of counts) recordCount(usage, meaning, attributes.at(index));
    return unlessEmpty(usage);
  };
}
