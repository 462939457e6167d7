const SEPARATOR = ' ';
const ID_LENGTH = 16;
const WIDTH = ID_LENGTH + SEPARATOR.length;
const MAX_IDS_IN_STRING = 16;

/** Only regular ids fit the string. Every OTLP span id is regular, but an id in a platform's export may be any text. */
const isRegular = (id: string) => id.length === ID_LENGTH && !id.includes(SEPARATOR);

/**
 * A set of span ids that is stored as one string while it is small. Every open trace has two such sets, most stay small,
 * and the cost of garbage collection grows with the number of objects.
 */
export class IdSet {
  #ids: string | Set<string> = '';

  get size(): number {
    return typeof this.#ids === 'string' ? this.#ids.length / WIDTH : this.#ids.size;
  }

  has(id: string): boolean {
    if (typeof this.#ids !== 'string') return this.#ids.has(id);
    // A match anywhere else would straddle two ids.
    return id.length === ID_LENGTH && this.#ids.indexOf(id) % WIDTH === 0;
  }

  add(id: string): void {
    if (typeof this.#ids !== 'string') this.#ids.add(id);
    else if (this.size >= MAX_IDS_IN_STRING || !isRegular(id)) this.#ids = new Set(this).add(id);
    else if (!this.has(id)) this.#ids = [this.#ids, id, SEPARATOR].join('');
  }

  delete(id: string): void {
    if (typeof this.#ids !== 'string') this.#ids.delete(id);
    else if (this.has(id)) this.#ids = this.#ids.replace(id + SEPARATOR, '');
  }

  /** The ids with a space after each. */
  toString(): string {
    return typeof this.#ids === 'string' ? this.#ids : [...this.#ids, ''].join(SEPARATOR);
  }

  static parse(text: string): IdSet {
    const set = new IdSet();
    for (const id of text.split(SEPARATOR).slice(0, -1)) set.add(id);
    return set;
  }

  [Symbol.iterator](): Iterator<string> {
    return (typeof this.#ids === 'string' ? this.#ids.split(SEPARATOR).slice(0, -1) : this.#ids).values();
  }
}
