import { PagedArray } from './paged-array.js';

/**
 * Gives each distinct string a number, from 0 in the order first seen. A key costs about 16 bytes, because only a
 * 64-bit hash of it is kept. Among a million keys, the chance of any collision is 3 in 100 million.
 */
export class KeyIndex {
  size = 0;
  readonly #high = new PagedArray(Uint32Array);
  readonly #low = new PagedArray(Uint32Array);
  /** A hash table with open addressing. A slot holds a key's number plus one, or 0 when it is empty. */
  #slots = new Uint32Array(1024);

  add(key: string): number {
    const [high, low] = hashOf(key);
    const slot = this.#slotOf(high, low);
    const taken = this.#slots[slot];
    if (taken) return taken - 1;
    this.#high.set(this.size, high);
    this.#low.set(this.size, low);
    this.#slots[slot] = ++this.size;
    if (this.size > this.#slots.length * 0.7) this.#grow();
    return this.size - 1;
  }

  /** Returns false when the key was added before. */
  addIfNew(key: string): boolean {
    const next = this.size;
    return this.add(key) === next;
  }

  find(key: string): number | undefined {
    const taken = this.#slots[this.#slotOf(...hashOf(key))];
    return taken ? taken - 1 : undefined;
  }

  #slotOf(high: number, low: number): number {
    const mask = this.#slots.length - 1;
    for (let slot = low & mask; ; slot = (slot + 1) & mask) {
      const taken = this.#slots[slot];
      if (!taken || (this.#low.get(taken - 1) === low && this.#high.get(taken - 1) === high)) return slot;
    }
  }

  #grow(): void {
    this.#slots = new Uint32Array(this.#slots.length * 2);
    for (let index = 0; index < this.size; index++)
      this.#slots[this.#slotOf(this.#high.get(index), this.#low.get(index))] = index + 1;
  }
}

/** Returns two multiply-and-shift hashes. A cryptographic hash would take longer than a quick evaluator does. */
function hashOf(text: string): [number, number] {
  let high = 0x6a09e667 ^ text.length;
  let low = 0x3c6ef372;
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    high = mix(high ^ unit, 0x85ebca6b);
    low = mix(low + unit, 0x9e3779b1) ^ high;
  }
  return [mix(high, 0xc2b2ae35) >>> 0, mix(low, 0x27d4eb2f) >>> 0];
}

function mix(value: number, factor: number): number {
  const product = Math.imul(value, factor);
  return product ^ (product >>> 15);
}
