import { memoize } from '../lib/memo.js';
import { type KeyList, perKeyList } from '../model/key-lists.js';
import type { Convention, FactReader, SpanData, SpanFacts } from './convention.js';
import { customFieldsConvention } from './conventions/custom-fields.js';
import { builtInConventions } from './conventions/index.js';
import { eventName } from './log-events.js';
import type { NormalizeSettings } from './settings.js';

/** The conventions that apply to one span, combined. */
export interface MatchedConventions {
  /** The conventions' places in the order of priority. */
  readonly ranks: readonly number[];
  /** Each fact's readers in priority order, and the slot where an `Observation` caches the result. */
  readonly facts: ReadonlyMap<string, { readonly slot: number; readonly readers: readonly FactReader<unknown>[] }>;
  readonly decodeValue: Convention['decodeValue'];
}

/** What follows from a span's attribute keys alone, without their values. */
interface KeyMatch {
  readonly matched: MatchedConventions;
  /** The indexes of the attributes to check for JSON that a length limit has cut short. */
  readonly contentIndexes: readonly number[];
}

/** Finds which conventions apply to a span, and which attribute keys hold prompts and results. */
export class ConventionMatcher {
  readonly settings: NormalizeSettings;
  /** The facts that plug-ins' conventions read. */
  readonly addedFacts: readonly (keyof SpanFacts)[];
  readonly isContent: (key: string) => boolean;
  readonly matchKeys: (keys: KeyList) => KeyMatch;
  /** Returns the ranks of the conventions that an attribute key or event name shows. */
  readonly #detectedBy: (key: string) => readonly number[];
  /** Takes ranks in ascending order, joined by commas. */
  readonly #combinationOf: (ranks: string) => MatchedConventions;

  /** `added` are the conventions of plug-ins, which are asked before the built-in ones. */
  constructor(settings: NormalizeSettings, added: readonly Convention[]) {
    const all = [customFieldsConvention(settings.fields), ...added, ...builtInConventions];
    this.settings = settings;
    this.addedFacts = added.flatMap(({ read }) => Object.keys(read) as (keyof SpanFacts)[]);
    this.isContent = memoize((key) => all.some(({ contentKeys }) => contentKeys?.test(key)));
    this.#detectedBy = memoize((key) => all.flatMap(({ detect }, rank) => (detect.test(key) ? [rank] : [])));
    this.#combinationOf = memoize((ranks) => combine(all, ranks === '' ? [] : ranks.split(',').map(Number)), 1000);
    this.matchKeys = perKeyList((keys) => {
      // Incomplete tool arguments are usually the model's own mistake, which an evaluator should report.
      const showsTruncation = (key: string) => !key.endsWith('.arguments') && this.isContent(key);
      const contentIndexes = keys.flatMap((key, index) => (showsTruncation(key) ? [index] : []));
      return { matched: this.#combined(keys.flatMap((key) => this.#detectedBy(key))), contentIndexes };
    });
  }

  /** Adds the conventions that are detected by the names of a span's scope and events. */
  withNames({ matched }: KeyMatch, scope: string, events: SpanData['events']): MatchedConventions {
    let found = this.#withName(matched, scope);
    for (const event of events) found = this.#withName(found, eventName(event));
    return found;
  }

  #withName(matched: MatchedConventions, name: string): MatchedConventions {
    const ranks = this.#detectedBy(name);
    return ranks.every((rank) => matched.ranks.includes(rank)) ? matched : this.#combined([...matched.ranks, ...ranks]);
  }

  #combined(ranks: readonly number[]): MatchedConventions {
    return this.#combinationOf([...new Set(ranks)].sort((a, b) => a - b).join());
  }
}

function combine(all: readonly Convention[], ranks: readonly number[]): MatchedConventions {
  const found = ranks.map((rank) => all[rank] as Convention);
  const facts = new Map<string, { slot: number; readers: FactReader<unknown>[] }>();
  for (const [fact, reader] of found.flatMap(({ read }) => Object.entries(read))) {
    const { slot = facts.size, readers = [] } = facts.get(fact) ?? {};
    facts.set(fact, { slot, readers: [...readers, reader] });
  }
  return { ranks, facts, decodeValue: found.find(({ decodeValue }) => decodeValue)?.decodeValue };
}
