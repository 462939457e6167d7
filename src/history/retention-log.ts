import { type Change, type State, sortable } from '../store/state.js';

const EXPIRED_AT_ONCE = 5000;

export interface Page {
  readonly key: string;
  /** Orders the pages of all shelves. */
  readonly sequence: number;
  readonly at: number;
  readonly bytes: number;
}

/** Stored pages, of which the oldest go first. Only their keys and sizes are in memory. */
export class Shelf {
  /** By label, oldest first. */
  readonly pages = new Map<string, Page>();
  readonly #prefix: string;
  readonly #quota: number;
  readonly #sequence: { next: number };
  #bytes = 0;

  constructor(name: string, quota: number, sequence: { next: number }) {
    this.#prefix = `history/${name}/`;
    this.#quota = quota;
    this.#sequence = sequence;
  }

  async recover(state: State): Promise<void> {
    for await (const { key, value } of state.scan(this.#prefix)) {
      const [sequence, at, label = ''] = key.slice(this.#prefix.length).split('/');
      this.#hold(label, { key, sequence: Number(sequence), at: Number(at), bytes: key.length + value.length });
      this.#sequence.next = Math.max(this.#sequence.next, Number(sequence) + 1);
    }
  }

  /** A page replaces one of the same label. */
  add(text: string, at: number, label = String(this.#sequence.next)): Change {
    const sequence = this.#sequence.next++;
    const key = `${this.#prefix}${sortable(sequence)}/${at}/${label}`;
    const value = Buffer.from(text);
    const replaced = this.pages.get(label);
    return {
      writes: [...(replaced ? [{ key: replaced.key }] : []), { key, value }],
      apply: () => this.#hold(label, { key, sequence, at, bytes: key.length + value.length }),
    };
  }

  /** Removes what is over the quota, or was written before `time`. */
  expire(time: number): Change {
    const expired = new Map<string, Page>();
    let left = this.#bytes;
    for (const [label, page] of this.pages) {
      if ((left <= this.#quota && page.at >= time) || expired.size >= EXPIRED_AT_ONCE) break;
      expired.set(label, page);
      left -= page.bytes;
    }
    return {
      writes: [...expired.values()].map(({ key }) => ({ key })),
      apply: () => {
        for (const label of expired.keys()) this.#hold(label, undefined);
      },
    };
  }

  #hold(label: string, page: Page | undefined): void {
    this.#bytes += (page?.bytes ?? 0) - (this.pages.get(label)?.bytes ?? 0);
    this.pages.delete(label);
    if (page) this.pages.set(label, page);
  }
}
