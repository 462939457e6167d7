import type { Entry } from './entries.js';

const BLOCK_BYTES = 256 * 1024;
/** JSON has none of its own. */
const END_OF_TEXT = '\0';

/** An entry whose note and records lie in `block`, and are blank in `rest`. */
export interface Stowed {
  readonly rest: Entry;
  readonly block: Buffer;
  readonly start: number;
  readonly end: number;
}

/**
 * Keeps the text of waiting entries outside the JavaScript heap, which copies what it holds twice and may grow to several
 * times that. Entries leave in about the order that they came, and a block is garbage once its last has.
 */
export class Stowage {
  #block = Buffer.alloc(0);
  #filled = 0;

  stow(entry: Entry): Stowed {
    const texts = [entry.story?.part ?? '', ...entry.bundles.map(({ text }) => text)];
    const needed = texts.reduce((bytes, text) => bytes + Buffer.byteLength(text) + 1, 0);
    if (this.#filled + needed > this.#block.length) {
      this.#block = Buffer.allocUnsafeSlow(Math.max(BLOCK_BYTES, needed));
      this.#filled = 0;
    }
    const start = this.#filled;
    for (const text of texts) {
      this.#filled += this.#block.write(text, this.#filled);
      this.#block[this.#filled++] = END_OF_TEXT.charCodeAt(0);
    }
    return { rest: withTexts(entry, []), block: this.#block, start, end: this.#filled };
  }
}

export function unstow({ rest, block, start, end }: Stowed): Entry {
  return withTexts(rest, block.toString(undefined, start, end).split(END_OF_TEXT));
}

function withTexts(entry: Entry, texts: readonly string[]): Entry {
  return {
    ...entry,
    story: entry.story && { ...entry.story, part: texts[0] ?? '' },
    bundles: entry.bundles.map((bundle, index) => ({ ...bundle, text: texts[index + 1] ?? '' })),
  };
}
