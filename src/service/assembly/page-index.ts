import { randomInt } from 'node:crypto';

/** The index is split into 256 hash tables, so that rehashing one never causes a long pause. */
const TABLE_BITS = 8;
const MIN_SLOTS = 8;
/** A table is rehashed at this load factor, to the size that leaves it half full. */
const MAX_LOAD = 0.8;
const EMPTY = 0;
const NONE: readonly number[] = [];

interface Table {
  /** Pairs of a fingerprint and the low 32 bits of a page's number. */
  slots: Uint32Array;
  used: number;
}

/**
 * Says which numbered pages may hold an id. It keeps a fingerprint and not the id, so it takes 10 to 16 bytes for each.
 * Like a Bloom filter, it has false positives and no false negatives. Pages are forgotten oldest first.
 */
export class PageIndex {
  /** Pages before this one are forgotten. Their slots are freed when their table is rehashed. */
  oldest = 0;
  /** The seed is random, so that no sender can choose ids that collide. */
  readonly #seed = randomInt(2 ** 32);
  readonly #tables = Array.from({ length: 2 ** TABLE_BITS }, (): Table => ({ slots: new Uint32Array(0), used: 0 }));

  add(id: string, page: number): void {
    const fingerprint = this.#fingerprint(id);
    const table = this.#tableOf(fingerprint);
    if (table.used >= (MAX_LOAD * table.slots.length) / 2 - 1) this.#rehash(table);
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

  /** The result is negative for a forgotten page. The arithmetic wraps, so page numbers may outgrow 32 bits. */
  #aheadOfOldest(lowBits: number): number {
    return (lowBits - this.oldest) | 0;
  }

  #rehash(table: Table): void {
    const { slots } = table;
    const isLive = (at: number) => slots[at] !== EMPTY && this.#aheadOfOldest(slots[at + 1] as number) >= 0;
    let live = 0;
    for (let at = 0; at < slots.length; at += 2) if (isLive(at)) live++;
    table.slots = new Uint32Array(2 * Math.max(MIN_SLOTS, 2 * live));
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
