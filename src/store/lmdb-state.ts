import { open, type RootDatabase } from 'lmdb';
import { messageOf } from '../lib/errors.js';
import { dig } from '../lib/json.js';
import { Unavailable } from './shared.js';
import { isSameValue, type KeyValue, type State, type Write } from './state.js';

const SCAN_PAGE = 64;

export class LmdbState implements State {
  readonly #db: RootDatabase<Buffer, string>;

  /** `isCopy` marks a local copy of state that NATS holds durably. A copy is never synced to disk. */
  constructor(path: string, { isCopy = false } = {}) {
    // With overlapping syncs a commit would resolve before it is on disk.
    this.#db = open({ path, encoding: 'binary', overlappingSync: false, eventTurnBatching: false, noSync: isCopy });
  }

  async get(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    return keys.map((key) => this.#db.getBinary(key));
  }

  async *scan(prefix: string): AsyncIterable<KeyValue> {
    // No cursor is held across an await: with a snapshot it would pin freed pages, and without one it can skip a key.
    for (let last: string | undefined; ; ) {
      const page = [...this.#db.getKeys({ start: last ?? prefix, end: `${prefix}\uffff`, limit: SCAN_PAGE })];
      for (const key of page) {
        const value = key === last ? undefined : this.#db.getBinary(key);
        if (value) yield { key, value };
      }
      if (page.length < SCAN_PAGE) return;
      last = page.at(-1);
    }
  }

  async commit(writes: readonly Write[]): Promise<void> {
    const batch = this.#db.batch(() => {
      for (const { key, value } of writes) void (value ? this.#db.put(key, value) : this.#db.remove(key));
    });
    await withCause(batch);
  }

  compareAndSwap(key: string, expected: Buffer | undefined, value: Buffer | undefined): Promise<boolean> {
    return withCause(
      this.#db.transaction(() => {
        const current = this.#db.getBinary(key);
        const unchanged = isSameValue(current, expected);
        if (unchanged) void (value ? this.#db.putSync(key, value) : this.#db.removeSync(key));
        return unchanged;
      }),
    ).catch((error) => Promise.reject(new Unavailable(`storage is failing: ${messageOf(error)}`, { cause: error })));
  }

  close(): Promise<void> {
    return this.#db.close();
  }
}

/** lmdb reports why a commit failed through a second promise, which would otherwise reject unhandled. */
async function withCause<Result>(commit: Promise<Result>): Promise<Result> {
  try {
    return await commit;
  } catch (error) {
    await dig(error, 'commitError');
    throw error;
  }
}
