import type { Host } from '../../component/host.js';
import { messageOf } from '../../lib/errors.js';
import { readJson } from '../../store/shared.js';
import { type Change, putJson } from '../../store/state.js';
import type { RetryingStore } from './retrying-store.js';

/** One crash in a batch, and three alone. With fewer, kills from outside could get a harmless item set aside. */
const MAX_CRASHES = 4;

type ItemKind = 'trace' | 'row' | 'session';

/**
 * Breaks a crash loop that is caused by a poison item. Before an item that an earlier process left is worked on, a crash
 * is counted against it on disk, and the count is cleared when the work commits. So the next start knows which items
 * were in flight. It works on those suspects one at a time, and sets aside one that keeps crashing the process.
 */
export class Quarantine {
  readonly #kind: ItemKind;
  readonly #store: RetryingStore;
  readonly #host: Host;
  readonly #key: string;
  /** How many processes died while each item was in flight, by its id. */
  #crashes: ReadonlyMap<string, number> = new Map();

  constructor(kind: ItemKind, store: RetryingStore, host: Host) {
    this.#kind = kind;
    this.#store = store;
    this.#host = host;
    this.#key = `suspects/${kind}`;
  }

  /** The ids of the items that must be set aside. */
  get poisoned(): string[] {
    return [...this.#crashes].flatMap(([id, crashes]) => (crashes >= MAX_CRASHES ? id : []));
  }

  async recover(stillExists = (_id: string) => true): Promise<void> {
    const stored = await readJson<[string, number][]>(this.#store, this.#key);
    this.#crashes = new Map(stored?.filter(([id]) => stillExists(id)));
  }

  /** Yields the items before the first suspect. If the first item is a suspect, yields only that one. */
  *isolateSuspects<Item>(items: Iterable<Item>, idOf: (item: Item) => string): Iterable<Item> {
    let isFirst = true;
    for (const item of items) {
      const isSuspect = this.#crashes.size > 0 && this.#crashes.has(idOf(item));
      if (isFirst || !isSuspect) yield item;
      if (isSuspect) return;
      isFirst = false;
    }
  }

  /**
   * Counts a crash against each id, and returns the changes that take it back, to commit with the work. If this is the
   * last work on the items, those changes also clear their earlier crashes.
   */
  async watch(ids: readonly string[], isLastWork = true): Promise<Change[]> {
    if (ids.length === 0) return [];
    const raised = ids.map((id) => [id, (this.#crashes.get(id) ?? 0) + 1] as const);
    await this.#store.commit([this.#write(new Map([...this.#crashes, ...raised]))]);
    const left = new Map([...this.#crashes].filter(([id]) => !isLastWork || !ids.includes(id)));
    const apply = () => {
      this.#crashes = left;
    };
    return [{ ...this.#write(left), apply }];
  }

  /** Counts and logs a poisoned item. `describe` reads the item, which can crash too, so it gets only one attempt. */
  async report(id: string, describe: () => Promise<string>): Promise<void> {
    const more =
      this.#crashes.get(id) === MAX_CRASHES
        ? await describe().catch((error) => `Nothing of it could be kept: ${messageOf(error)}`)
        : 'Even reading it crashed evalcol, so nothing of it was kept';
    this.#host.counters.add('dropped', { item: this.#kind, reason: 'crashes' });
    this.#host.log.error(
      {},
      `The ${this.#kind} ${id} is set aside, since evalcol crashed each time that it worked on it. ${more}`,
    );
  }

  #write(crashes: ReadonlyMap<string, number>): Change {
    return { writes: [crashes.size > 0 ? putJson(this.#key, [...crashes]) : { key: this.#key }] };
  }
}
