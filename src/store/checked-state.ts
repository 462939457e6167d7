import { checksumOf, verified, withChecksum } from './checksum.js';
import type { DamageReporter } from './damage.js';
import { isWellFormed } from './migrations/unchecked-values.js';
import { isSameValue, type KeyValue, type State, type Write } from './state.js';
import { tableOf } from './tables.js';

/**
 * Gives every value of a state store a checksum, so that no reader sees a damaged one. A damaged value is restored from
 * its second copy, if it has one. Otherwise it is reported, and is deleted or replaced as `tables.ts` says.
 */
export class CheckedState implements State {
  readonly ended?: AbortSignal;
  readonly #store: State;
  readonly #damage: DamageReporter;
  /** The repairs that are under way or could not be stored, so that each damaged value is reported once. */
  readonly #repairs = new Map<string, Promise<Buffer | undefined>>();

  constructor(store: State, damage: DamageReporter) {
    this.#store = store;
    this.#damage = damage;
    if (store.ended) this.ended = store.ended;
  }

  async get(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    const values = await this.#store.get(keys);
    for (const [index, key] of keys.entries()) {
      const stored = values[index];
      if (stored) values[index] = intactValue(key, stored) ?? (await this.#repair(key, stored));
    }
    return values;
  }

  async *scan(prefix: string): AsyncIterable<KeyValue> {
    for await (const { key, value: stored } of this.#store.scan(prefix)) {
      const value = intactValue(key, stored) ?? (await this.#repair(key, stored));
      if (value) yield { key, value };
    }
  }

  commit(writes: readonly Write[]): Promise<void> {
    return this.#store.commit(writes.map(({ key, value }) => (value ? { key, value: encode(key, value) } : { key })));
  }

  async compareAndSwap(key: string, expected: Buffer | undefined, value: Buffer | undefined): Promise<boolean> {
    const [stored] = await this.#store.get([key]);
    const intact = stored && intactValue(key, stored);
    const current = stored && (intact ?? (await this.#repair(key, stored)));
    if (!isSameValue(current, expected)) return false;
    if (await this.#store.compareAndSwap(key, stored, value && encode(key, value))) return true;
    // A repair changes the stored bytes, though not the value that the caller expects.
    return stored && !intact ? this.compareAndSwap(key, expected, value) : false;
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  #repair(key: string, stored: Buffer): Promise<Buffer | undefined> {
    const id = `${checksumOf(key, stored)} ${key}`;
    const repair = this.#repairs.get(id) ?? this.#replace(key, stored, () => this.#repairs.delete(id));
    this.#repairs.set(id, repair);
    return repair;
  }

  async #replace(key: string, stored: Buffer, onStored: () => void): Promise<Buffer | undefined> {
    let value = verified(key, stored)?.value;
    let writes: Write[] = [];
    if (value) this.#damage.restored(key);
    else {
      const [table, loss] = [tableOf(key), this.#damage.lossOf(key, this)];
      await this.#damage.lost(loss, stored);
      const text = await table.replacement?.(loss);
      value = text === undefined ? undefined : Buffer.from(text);
      writes = table.writes?.(loss) ?? [];
    }
    try {
      if (writes.length > 0) await this.commit(writes);
      // The swap leaves alone a newer value that a commit has written meanwhile.
      await this.#store.compareAndSwap(key, stored, value && encode(key, value));
      onStored();
    } catch {
      // A full disk must not fail a read. The damaged value stays until it is overwritten, or until the next start.
    }
    return value;
  }
}

const encode = (key: string, value: Buffer) => withChecksum(key, value, tableOf(key).isStoredTwice);

function intactValue(key: string, stored: Buffer): Buffer | undefined {
  const found = verified(key, stored);
  if (found) return found.isIntact ? found.value : undefined;
  return isWellFormed(key, stored) ? stored : undefined;
}
