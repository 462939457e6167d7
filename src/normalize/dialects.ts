import { memoize } from '../lib/memo.js';
import { type KeyList, perKeyList } from '../model/key-lists.js';
import type { Convention, Evidence, Reader } from './convention.js';
import { houseConvention } from './conventions/house.js';
import { conventions } from './conventions/index.js';
import type { NormalizeSettings } from './settings.js';

/** The conventions of one span, together. */
export interface Dialect {
  /** For each fact that they can tell: their readers in order, and a number for the fact. */
  readonly facts: ReadonlyMap<string, { readonly slot: number; readonly readers: readonly Reader<unknown>[] }>;
  readonly decode: Convention['decode'];
}

/** What a list of attribute keys tells by itself. */
interface KeyFacts {
  /** The conventions that they mark, a bit for each. */
  readonly set: number;
  readonly dialect: Dialect;
  /** The indexes of the content that a length limit may have cut. */
  readonly cuttable: readonly number[];
}

/** Tells which conventions a span is written in, and which of its keys hold content. */
export class Dialects {
  readonly settings: NormalizeSettings;
  readonly isContent: (key: string) => boolean;
  readonly ofKeys: (keys: KeyList) => KeyFacts;
  readonly #all: readonly Convention[];
  readonly #markedBy: (key: string) => number;
  readonly #dialects = new Map<number, Dialect>();

  constructor(settings: NormalizeSettings) {
    const all = [houseConvention(settings.fields), ...conventions];
    this.settings = settings;
    this.isContent = memoize((key) => all.some(({ content }) => content?.test(key)));
    this.#all = all;
    this.#markedBy = memoize((key) =>
      all.reduce((set, { marks }, bit) => (marks.test(key) ? set | (1 << bit) : set), 0),
    );
    this.ofKeys = perKeyList((keys) => {
      const set = keys.reduce((marked, key) => marked | this.#markedBy(key), 0);
      // Arguments that stop short are more often the model's own fault, which is for an evaluator to find.
      const isCuttable = (key: string) => !key.endsWith('.arguments') && this.isContent(key);
      const cuttable = keys.flatMap((key, index) => (isCuttable(key) ? [index] : []));
      return { set, dialect: this.#ofSet(set), cuttable };
    });
  }

  of({ set, dialect }: KeyFacts, events: Evidence['events']): Dialect {
    if (events.length === 0) return dialect;
    return this.#ofSet(events.reduce((marked, { name }) => marked | this.#markedBy(name), set));
  }

  #ofSet(set: number): Dialect {
    let dialect = this.#dialects.get(set);
    if (!dialect) {
      dialect = combine(this.#all.filter((_, bit) => set & (1 << bit)));
      this.#dialects.set(set, dialect);
    }
    return dialect;
  }
}

function combine(marked: readonly Convention[]): Dialect {
  const facts = new Map<string, { slot: number; readers: Reader<unknown>[] }>();
  for (const [fact, reader] of marked.flatMap(({ read }) => Object.entries(read))) {
    const { slot = facts.size, readers = [] } = facts.get(fact) ?? {};
    facts.set(fact, { slot, readers: [...readers, reader] });
  }
  return { facts, decode: marked.find(({ decode }) => decode)?.decode };
}
