import { memoize } from '../lib/memo.js';
import { type KeyList, perKeyList } from '../model/key-lists.js';
import type { Convention, FactReader, SpanData, SpanFacts } from './convention.js';
import { customFieldsConvention } from './conventions/custom-fields.js';
import { builtInConventions } from './conventions/index.js';
import type { NormalizeSettings } from './settings.js';

/** The conventions that apply to one span, combined. */
export interface MatchedConventions {
  /** Each fact's readers in priority order, and the slot where an `Observation` caches the result. */
  readonly facts: ReadonlyMap<string, { readonly slot: number; readonly readers: readonly FactReader<unknown>[] }>;
  readonly decodeValue: Convention['decodeValue'];
}

/** What follows from a span's attribute keys alone, without their values. */
interface KeyMatch {
  /** One bit for each convention that was detected. */
  readonly bits: number;
  readonly matched: MatchedConventions;
  /** The indexes of the attributes to check for JSON that a length limit has cut short. */
  readonly contentIndexes: readonly number[];
}

/** Each convention takes one of 32 bits, and the user's own fields take one too. */
export const MAX_ADDED_CONVENTIONS = 31 - builtInConventions.length;

/** Finds which conventions apply to a span, and which attribute keys hold prompts and results. */
export class ConventionMatcher {
  readonly settings: NormalizeSettings;
  /** The facts that plug-ins' conventions read. */
  readonly addedFacts: readonly (keyof SpanFacts)[];
  readonly isContent: (key: string) => boolean;
  readonly matchKeys: (keys: KeyList) => KeyMatch;
  readonly #all: readonly Convention[];
  readonly #detectedBy: (key: string) => number;
  readonly #byBits = new Map<number, MatchedConventions>();

  /** `added` are the conventions of plug-ins, which are asked before the built-in ones. */
  constructor(settings: NormalizeSettings, added: readonly Convention[]) {
    const all = [customFieldsConvention(settings.fields), ...added, ...builtInConventions];
    this.settings = settings;
    this.addedFacts = added.flatMap(({ read }) => Object.keys(read) as (keyof SpanFacts)[]);
    this.isContent = memoize((key) => all.some(({ contentKeys }) => contentKeys?.test(key)));
    this.#all = all;
    this.#detectedBy = memoize((key) =>
      all.reduce((bits, { detect }, bit) => (detect.test(key) ? bits | (1 << bit) : bits), 0),
    );
    this.matchKeys = perKeyList((keys) => {
      const bits = keys.reduce((found, key) => found | this.#detectedBy(key), 0);
      // Incomplete tool arguments are usually the model's own mistake, which an evaluator should report.
      const showsTruncation = (key: string) => !key.endsWith('.arguments') && this.isContent(key);
      const contentIndexes = keys.flatMap((key, index) => (showsTruncation(key) ? [index] : []));
      return { bits, matched: this.#combined(bits), contentIndexes };
    });
  }

  /** Adds the conventions that are detected by the names of a span's events. */
  withEvents({ bits, matched }: KeyMatch, events: SpanData['events']): MatchedConventions {
    if (events.length === 0) return matched;
    return this.#combined(events.reduce((found, { name }) => found | this.#detectedBy(name), bits));
  }

  #combined(bits: number): MatchedConventions {
    let matched = this.#byBits.get(bits);
    if (!matched) {
      matched = combine(this.#all.filter((_, bit) => bits & (1 << bit)));
      this.#byBits.set(bits, matched);
    }
    return matched;
  }
}

function combine(found: readonly Convention[]): MatchedConventions {
  const facts = new Map<string, { slot: number; readers: FactReader<unknown>[] }>();
  for (const [fact, reader] of found.flatMap(({ read }) => Object.entries(read))) {
    const { slot = facts.size, readers = [] } = facts.get(fact) ?? {};
    facts.set(fact, { slot, readers: [...readers, reader] });
  }
  return { facts, decodeValue: found.find(({ decodeValue }) => decodeValue)?.decodeValue };
}
