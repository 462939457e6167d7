import { JUDGE_ATTRIBUTE, JUDGE_TRACE_PREFIX } from '../component/judge.js';
import { asFields, asText, type Fields, isNumber, structured, toText } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import type { Attributes } from '../model/attributes.js';
import { keyFinder } from '../model/key-lists.js';
import type { ConventionMatcher } from './convention-matcher.js';
import { guessedContentKeys } from './conventions/by-name.js';
import type { Observation } from './observation.js';
import type { FieldKeys } from './settings.js';

const FIELDS = ['session_id', 'user_id', 'environment', 'case_id'] as const;
type Field = (typeof FIELDS)[number];
type KeyMeaning = {
  readonly field: Field;
  readonly fieldIndex: number;
  readonly rank: number;
  readonly needsText?: boolean;
};
export type Identity = Record<Field, string | null>;

/** The keys for each field, best first: standard keys, then application keys that end in a similar name. */
const KEY_PATTERNS: Readonly<Record<Field, readonly RegExp[]>> = {
  session_id: [
    /^(langfuse\.)?session\.id$/,
    /^gen_ai\.conversation\.id$/,
    /session[._-]?id$/i,
    /(thread|conversation)[._-]?id$/i,
  ],
  user_id: [/^(langfuse\.)?user\.id$/, /^enduser\.id$/, /user[._-]?id$/i, /^(gen_ai\.request|llm)\.user$/],
  environment: [/^deployment\.environment(\.name)?$/, /(^|\.)environment$/],
  case_id: [/^evalcol\.case_id$/, /^(test\.)?case[._]id$|(metadata|properties|context)\.case_?id$/i],
};

/** These keys have similar names, but refer to a process, a connection or (in LangSmith) a project. */
const UNRELATED_KEYS = /^(process|host|os|db|mcp|http|rpc|messaging|langsmith\.trace)\./;

function meaningOfKey(key: string, customKeys: FieldKeys): KeyMeaning | undefined {
  const chosen = FIELDS.find((field) => customKeys[field]?.includes(key));
  if (chosen) return { field: chosen, fieldIndex: FIELDS.indexOf(chosen), rank: -1 };
  if (UNRELATED_KEYS.test(key)) return undefined;
  for (const [fieldIndex, field] of FIELDS.entries()) {
    const rank = KEY_PATTERNS[field].findIndex((pattern) => pattern.test(key));
    // A number in `thread.id` is a thread of the operating system.
    if (rank >= 0) return { field, fieldIndex, rank, needsText: /(^|\.)thread\.id$/.test(key) };
  }
  return undefined;
}

/** Returns the span and key that gave each field of `identity`. A key of a span's metadata starts with `metadata.`. */
export function identitySources(observations: readonly Observation[], customKeys: FieldKeys, identity: Identity) {
  const best = new Map<Field, { field: Field; span: Observation; key: string; rank: number }>();
  const meaningOf = memoize((key) => meaningOfKey(key, customKeys));
  const consider = (span: Observation, key: string, read: () => unknown) => {
    const { field, rank = 0 } = meaningOf(key) ?? {};
    if (field && rank < (best.get(field)?.rank ?? Infinity) && toText(read()) === identity[field])
      best.set(field, { field, span, key, rank });
  };
  const considerAll = (span: Observation, attributes: Attributes) => {
    for (const key of attributes.keys) consider(span, key, () => attributes.get(key));
  };
  for (const span of observations) considerAll(span, span.attributes);
  for (const span of observations)
    for (const [key, value] of Object.entries(span.fact('metadata') ?? {}))
      consider(span, `metadata.${key}`, () => value);
  for (const span of observations) for (const { attributes } of span.events) considerAll(span, attributes);
  for (const span of observations) considerAll(span, span.span.origin.resource);
  return [...best.values()];
}

/** Finds a trace's session, user, environment and case. The best key wins, and on a tie the first span given. */
export function identityFinder(customKeys: FieldKeys): (observations: readonly Observation[]) => Identity {
  const meaningOf = memoize((key) => meaningOfKey(key, customKeys));
  const findKeys = keyFinder(meaningOf);

  return (observations) => {
    const best = new BestValues();
    for (const { attributes } of observations) best.considerAll(attributes, findKeys(attributes.keys));
    for (const observation of observations) {
      const metadata = observation.fact('metadata');
      if (metadata) for (const key in metadata) best.consider(meaningOf(`metadata.${key}`), metadata[key]);
    }
    for (const { attributes } of observations[0]?.traceLogs ?? [])
      best.considerAll(attributes, findKeys(attributes.keys));
    for (const resource of resourcesOf(observations)) best.considerAll(resource, findKeys(resource.keys));
    return best.identity;
  };
}

class BestValues {
  readonly identity: Identity = { session_id: null, user_id: null, environment: null, case_id: null };
  /** The rank of the key that supplied each field, in the order of `FIELDS`. Lower is better. */
  readonly #ranks = FIELDS.map(() => Infinity);

  consider(meaning: KeyMeaning | undefined, value: unknown): void {
    if (!meaning || !this.#improves(meaning) || (!isNumber(value) && !asText(value))) return;
    if (meaning.needsText && /^(\d+|ThreadId\(\d+\))$/.test(String(value))) return;
    this.identity[meaning.field] = String(value);
    this.#ranks[meaning.fieldIndex] = meaning.rank;
  }

  considerAll(attributes: Attributes, keys: readonly { index: number; meaning: KeyMeaning }[]): void {
    for (const { index, meaning } of keys) if (this.#improves(meaning)) this.consider(meaning, attributes.at(index));
  }

  #improves({ fieldIndex, rank }: KeyMeaning): boolean {
    return rank < (this.#ranks[fieldIndex] as number);
  }
}

function resourcesOf(observations: readonly Observation[]): Iterable<Attributes> {
  const first = observations[0]?.span.origin.resource;
  if (first && observations.every(({ span }) => span.origin.resource === first)) return [first];
  return new Set(observations.map(({ span }) => span.origin.resource));
}

/** Merges the attributes of spans and their resources, except prompts and results. The first span given wins. */
export function mergeAttributes(
  observations: readonly Observation[],
  matcher: ConventionMatcher,
  resources: Iterable<Attributes> = resourcesOf(observations),
): Fields {
  const merged = new Map<string, unknown>();
  for (const attributes of [...observations.map((each) => each.attributes), ...resources]) {
    const guessed = guessedContentKeys(attributes.keys);
    for (const [index, key] of attributes.keys.entries()) {
      if (!merged.has(key) && !matcher.isContent(key) && !guessed.has(key)) merged.set(key, attributes.at(index));
    }
  }
  return Object.fromEntries(merged);
}

/** Returns the metadata of the first span that has any. */
export function findMetadata(observations: readonly Observation[]): Fields {
  return observations.map((each) => each.fact('metadata')).find(Boolean) ?? {};
}

/** Returns the JSON object in an attribute, from the outermost span that has it. */
export function attributeObject(observations: readonly Observation[], key: string): Fields | null {
  return asFields(structured(observations.find(({ attributes }) => attributes.has(key))?.attributes.get(key))) ?? null;
}

const judgeKeys = keyFinder((key) => (JUDGE_ATTRIBUTE.test(key) ? true : undefined));

/** Whether the trace records a call by one of evalcol's own judges, which a gateway traced and sent back. */
export function isJudgeCall(traceId: string, observations: readonly Observation[]): boolean {
  return (
    traceId.startsWith(JUDGE_TRACE_PREFIX) ||
    observations.some(({ attributes }) => judgeKeys(attributes.keys).length > 0)
  );
}
