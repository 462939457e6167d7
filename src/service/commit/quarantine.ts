import { messageOf } from '../../lib/errors.js';
import { readJson } from '../../store/shared.js';
import { type Change, putJson } from '../../store/state.js';
import type { Workspace } from '../workspace.js';

/** One in a batch and three alone. Fewer would let kills from outside condemn a sound one. */
const MOST_CRASHES = 4;

type Kind = 'trace' | 'row' | 'session' | 'late_request';
type Crashes = ReadonlyMap<string, number>;

/**
 * Finds the item that crashes the process each time. Work on what an earlier process left is noted on
 * disk before it begins, so that the next start knows what was in hand. Those are then taken one at a time.
 */
export class Suspects {
  readonly #item: Kind;
  readonly #space: Workspace;
  /** By id: how many processes died with it in hand. */
  #crashes: Crashes = new Map();

  constructor(item: Kind, space: Workspace) {
    this.#item = item;
    this.#space = space;
  }

  /** The ids that have had their last chance. */
  get condemned(): string[] {
    return [...this.#crashes].flatMap(([id, crashes]) => (crashes >= MOST_CRASHES ? id : []));
  }

  async recover(isStillThere = (_id: string) => true): Promise<void> {
    const stored = await readJson<[string, number][]>(this.#space.storage.state, `suspects/${this.#item}`);
    this.#crashes = new Map(stored?.filter(([id]) => isStillThere(id)));
  }

  /** The items up to the first suspect, or that one alone. */
  *apart<Item>(items: Iterable<Item>, idOf: (item: Item) => string): Iterable<Item> {
    let isFirst = true;
    for (const item of items) {
      const isSuspect = this.#crashes.size > 0 && this.#crashes.has(idOf(item));
      if (isFirst || !isSuspect) yield item;
      if (isSuspect) return;
      isFirst = false;
    }
  }

  /** A crash counts against the ids until the changes are committed. Only their last piece of work clears them. */
  async watch(ids: readonly string[], isLast = true): Promise<Change[]> {
    if (ids.length === 0) return [];
    const more = ids.map((id): [string, number] => [id, (this.#crashes.get(id) ?? 0) + 1]);
    await this.#space.committer.commit([{ ...this.#store(new Map([...this.#crashes, ...more])), apply() {} }]);
    const left = new Map(this.#crashes);
    if (isLast) for (const id of ids) left.delete(id);
    return [this.#store(left)];
  }

  /** Counts and logs one that is condemned. `tell` gives more to say, and is not asked again if that crashes too. */
  async report(id: string, tell: () => Promise<string>): Promise<void> {
    const { counters, log } = this.#space.host;
    const more =
      this.#crashes.get(id) === MOST_CRASHES
        ? await tell().catch((error) => `Nothing of it could be kept: ${messageOf(error)}`)
        : 'Even reading it did';
    counters.add('dropped', { item: this.#item, reason: 'crashes' });
    log.error(
      {},
      `The ${this.#item.replace('_', ' ')} ${id} is set aside, since evalcol crashed each time that it worked on it. ${more}`,
    );
  }

  #store(crashes: Crashes): Change {
    const key = `suspects/${this.#item}`;
    return {
      writes: [crashes.size > 0 ? putJson(key, [...crashes]) : { key }],
      apply: () => {
        this.#crashes = crashes;
      },
    };
  }
}
