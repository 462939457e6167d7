const MOST_IN_A_LIST = 16;

/** A set of ids that is a list while it is short, in half the memory. Every open trace has two, and most stay short. */
export class IdSet {
  #ids: readonly string[] | Set<string> = [];

  get size(): number {
    return this.#ids instanceof Set ? this.#ids.size : this.#ids.length;
  }

  has(id: string): boolean {
    return this.#ids instanceof Set ? this.#ids.has(id) : this.#ids.includes(id);
  }

  add(id: string): void {
    if (this.#ids instanceof Set) this.#ids.add(id);
    else if (this.#ids.length >= MOST_IN_A_LIST) this.#ids = new Set(this.#ids).add(id);
    // Unlike `push`, this leaves no spare room.
    else if (!this.has(id)) this.#ids = this.#ids.toSpliced(this.#ids.length, 0, id);
  }

  delete(id: string): void {
    if (this.#ids instanceof Set) this.#ids.delete(id);
    else if (this.has(id)) this.#ids = this.#ids.toSpliced(this.#ids.indexOf(id), 1);
  }

  [Symbol.iterator](): Iterator<string> {
    return this.#ids.values();
  }
}
