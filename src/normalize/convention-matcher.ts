import { memoize } from '../lib/memo.js';
import { type KeyList, perKeyList } from '../model/key-lists.js';
import type { Convention, FactReader, SpanData } from './convention.js';
import { customFieldsConvention } from './conventions/custom-fields.js';
import { builtInConventions } from './conventions/index.js';
import type { NormalizeSettings } from './settings.js';

/** The conventions of one span, together. */
export interface MatchedConventions {
  /** For each fact that they can tell: their readers in order, and a number for the fact. */
  readonly facts: ReadonlyMap<string, { readonly slot: number; readonly readers: readonly FactReader<unknown>[] }>;
  readonly decodeValue: Convention['decodeValue'];
}

/** What a list of attribute keys tells by itself. */
interface KeyMatch {
  /** The conventions that they mark, a bit for each. */
  readonly bits: number;
  readonly matched: MatchedConventions;
  /** The indexes of the content that a length limit may have cut. */
  readonly contentIndexes: readonly number[];
}

/** Tells which conventions a span is written in, and which of its keys hold content. */
export class ConventionMatcher {
  readonly settings: NormalizeSettings;
  readonly isContent: (key: string) => boolean;
  readonly matchKeys: (keys: KeyList) => KeyMatch;
  readonly #all: readonly Convention[];
  readonly #detectedBy: (key: string) => number;
  readonly #byBits = new Map<number, MatchedConventions>();

  constructor(settings: NormalizeSettings) {
    const all = [customFieldsConvention(settings.fields), ...builtInConventions];
    this.settings = settings;
    this.isContent = memoize((key) => all.some(({ contentKeys }) => contentKeys?.test(key)));
    this.#all = all;
    this.#detectedBy = memoize((key) =>
      all.reduce((bits, { detect }, bit) => (detect.test(key) ? bits | (1 << bit) : bits), 0),
    );
    this.matchKeys = perKeyList((keys) => {
      const bits = keys.reduce((found, key) => found | this.#detectedBy(key), 0);
      // Arguments that stop short are more often the model's own fault, which is for an evaluator to find.
      const showsTruncation = (key: string) => !key.endsWith('.arguments') && this.isContent(key);
      const contentIndexes = keys.flatMap((key, index) => (showsTruncation(key) ? [index] : []));
      return { bits, matched: this.#combined(bits), contentIndexes };
    });
  }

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
