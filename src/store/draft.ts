import { type Change, fromJson, putJson, type State, type Write } from './state.js';

/** Buffers JSON writes over the state store, and reads its own writes. Only one draft at a time may touch a key. */
export class Draft {
  readonly #read: State['get'];
  readonly #values = new Map<string, unknown>();
  readonly #changed = new Set<string>();

  constructor(read: State['get']) {
    this.#read = read;
  }

  async get<Value>(key: string): Promise<Value | undefined> {
    if (!this.#values.has(key)) {
      const [stored] = await this.#read([key]);
      this.#values.set(key, stored && fromJson(stored));
    }
    return this.#values.get(key) as Value | undefined;
  }

  /** Undefined deletes the key. */
  set(key: string, value: unknown): void {
    this.#values.set(key, value);
    this.#changed.add(key);
  }

  change(): Change {
    const toWrite = (key: string): Write =>
      this.#values.get(key) === undefined ? { key } : putJson(key, this.#values.get(key));
    return { writes: [...this.#changed].map(toWrite) };
  }
}
