import { isSameValue, type KeyValue, type State, type Write } from './state.js';

/** State that ends with the process, for scoring files. */
export class MemoryState implements State {
  readonly #values = new Map<string, Buffer>();

  async get(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    return keys.map((key) => this.#values.get(key));
  }

  async *scan(prefix: string): AsyncIterable<KeyValue> {
    const entries = [...this.#values].filter(([key]) => key.startsWith(prefix)).sort(([a], [b]) => (a < b ? -1 : 1));
    for (const [key, value] of entries) yield { key, value };
  }

  async commit(writes: readonly Write[]): Promise<void> {
    for (const { key, value } of writes) void (value ? this.#values.set(key, value) : this.#values.delete(key));
  }

  async compareAndSwap(key: string, expected: Buffer | undefined, value: Buffer | undefined): Promise<boolean> {
    const current = this.#values.get(key);
    const unchanged = isSameValue(current, expected);
    if (unchanged) void (value ? this.#values.set(key, value) : this.#values.delete(key));
    return unchanged;
  }

  async close(): Promise<void> {}
}
