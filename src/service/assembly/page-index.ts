import { randomInt } from 'node:crypto';

/** So many tables that making one of them anew is never a pause. */
const TABLE_BITS = 8;
const FEWEST_SLOTS = 8;
/** A table is made anew when this full, at the size that leaves it half full. */
const FULLEST = 0.8;
const EMPTY = 0;
const NONE: readonly number[] = [];

interface Table {
  /** Pairs of a fingerprint and the low 32 bits of a page's number. */
  slots: Uint32Array;
  used: number;
}

/**
 * Says which numbered pages may hold an id, in 10 to 16 bytes for each: it keeps a fingerprint, and not the id. It never
 * misses a page, and now and then names a wrong one. Pages are added at the back and forgotten from the front.
 */
export class PageIndex {
  /** Earlier pages are forgotten. Their slots are free once their table is made anew. */
  oldest = 0;
  /** So that no sender can choose ids that collide. */
  readonly #seed = randomInt(2 ** 32);
  readonly #tables = Array.from({ length: 2 ** TABLE_BITS }, (): Table => ({ slots: new Uint32Array(0), used: 0 }));

  add(id: string, page: number): void {
    const fingerprint = this.#fingerprint(id);
    const table = this.#tableOf(fingerprint);
    if (table.used >= (FULLEST * table.slots.length) / 2 - 1) this.#remake(table);
    place(table, fingerprint, page);
  }

  pagesOf(id: string): readonly number[] {
    const fingerprint = this.#fingerprint(id);
    const { slots } = this.#tableOf(fingerprint);
    let pages = NONE;
    if (slots.length === 0) return pages;
    for (let at = homeOf(fingerprint, slots); slots[at] !== EMPTY; at = after(at, slots)) {
      const ahead = slots[at] === fingerprint ? this.#aheadOfOldest(slots[at + 1] as number) : -1;
      if (ahead >= 0) pages = [...pages, this.oldest + ahead];
    }
    return pages;
  }

  /** Negative for a page that is forgotten. It holds when the numbers have outgrown 32 bits. */
  #aheadOfOldest(lowBits: number): number {
    return (lowBits - this.oldest) | 0;
  }

  #remake(table: Table): void {
    const { slots } = table;
    const isLive = (at: number) => slots[at] !== EMPTY && this.#aheadOfOldest(slots[at + 1] as number) >= 0;
    let live = 0;
    for (let at = 0; at < slots.length; at += 2) if (isLive(at)) live++;
    table.slots = new Uint32Array(2 * Math.max(FEWEST_SLOTS, 2 * live));
    table.used = 0;
    for (let at = 0; at < slots.length; at += 2)
      if (isLive(at)) place(table, slots[at] as number, slots[at + 1] as number);
  }

  #tableOf(fingerprint: number): Table {
    return this.#tables[fingerprint % this.#tables.length] as Table;
  }

  #fingerprint(id: string): number {
    let hash = this.#seed;
    for (let at = 0; at < id.length; at++) {
      hash = Math.imul(hash ^ id.charCodeAt(at), 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    return hash >>> 0 || EMPTY + 1;
  }
}

const homeOf = (fingerprint: number, slots: Uint32Array) => 2 * ((fingerprint >>> TABLE_BITS) % (slots.length >>> 1));
const after = (at: number, slots: Uint32Array) => (at + 2 === slots.length ? 0 : at + 2);

function place(table: Table, fingerprint: number, page: number): void {
  const { slots } = table;
  let at = homeOf(fingerprint, slots);
  while (slots[at] !== EMPTY) at = after(at, slots);
  slots[at] = fingerprint;
  slots[at + 1] = page;
  table.used++;
}
