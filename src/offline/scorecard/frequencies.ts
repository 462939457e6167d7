import { sumOf } from '../../lib/lists.js';
import { count, excerpt } from '../format.js';
import type { ReasonCount } from './scorecard.js';

const MAX_KINDS = 20;
const MAX_TEXT_CHARS = 300;

export const totalCount = (reasons: readonly ReasonCount[]) => sumOf(reasons, (each) => each.count);
export const reasonLines = (all: readonly ReasonCount[]) => all.map((each) => `${count(each.count)} ${each.reason}`);

/** Counts texts by their `kindOf`. To bound memory, all kinds after the first 20 are counted together. */
export class Frequencies {
  readonly #kinds = new Map<string, { readonly reason: string; count: number }>();
  readonly #kindOf: (text: string) => string;
  #others = 0;

  constructor(kindOf = (text: string) => text) {
    this.#kindOf = kindOf;
  }

  add(text: string, count = 1): void {
    const kind = this.#kindOf(text.slice(0, MAX_TEXT_CHARS));
    const known = this.#kinds.get(kind);
    if (known) known.count += count;
    else if (this.#kinds.size < MAX_KINDS) this.#kinds.set(kind, { reason: excerpt(text, MAX_TEXT_CHARS), count });
    else this.#others += count;
  }

  /** Returns the most frequent first. */
  reasons(): ReasonCount[] {
    const kinds = [...this.#kinds.values()].sort((a, b) => b.count - a.count);
    return this.#others > 0 ? [...kinds, { reason: '(others)', count: this.#others }] : kinds;
  }
}
