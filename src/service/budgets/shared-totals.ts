import pLimit from 'p-limit';
import { accountKey, standingOf } from '../../budgets/accounts.js';
import { type Entry, enter, keyOfEntry, type Raised } from '../../budgets/entries.js';
import type { Ledger } from '../../budgets/totals.js';
import { allOrThrow } from '../../lib/promises.js';
import type { Books } from '../../pipelines/ledger.js';
import { Draft } from '../../store/draft.js';
import { readJson, type SharedState, Unavailable, update } from '../../store/shared.js';
import { type Change, putJson } from '../../store/state.js';
import { type Packet, Relay } from '../commit/partition-outbox.js';
import type { Workspace } from '../workspace.js';

const KEYS_AT_ONCE = 32;
/** A sender is forgotten only once this many others have written the key since. */
const MOST_SENDERS = 4096;
const MOST_RAISED = 100;

/** An account or a pass rate, as it is shared. */
interface Total {
  readonly value: unknown;
  /** The last packet that is in it from each sender, the latest at the end. */
  readonly heard: readonly (readonly [sender: string, number: number])[];
  /** Kept until their sender has committed them, in case it dies first. */
  readonly raised: readonly (Raised & { readonly sender: string; readonly number: number })[];
}

type Numbered = readonly [number: number, entry: Entry];

/**
 * Budgets and pass rates that several processes keep together. An entry is committed with the spans that it comes of,
 * and is then added to its total by compare-and-swap, once. Whoever takes a total over a level raises the alert.
 */
export class SharedBooks {
  readonly relay: Relay<Entry>;
  readonly #shared: SharedState;
  readonly #space: Workspace;

  constructor(shared: SharedState, space: Workspace) {
    this.#shared = shared;
    this.#space = space;
    this.relay = new Relay('charges', space);
  }

  start(finisher: { submit(make: (record: { books: Books }) => Promise<Change[]>): Promise<void> }): void {
    this.relay.start(async (sender, packets, done) => {
      const oldest = packets[0]?.number ?? 0;
      const limit = pLimit(KEYS_AT_ONCE);
      const posts = [...byKey(packets)].map(([key, entries]) => limit(() => this.#post(sender, oldest, key, entries)));
      const raised = (await allOrThrow(posts)).flat();
      await finisher.submit(async ({ books }) => {
        books.raise(raised);
        return [done];
      });
    });
  }

  /**
   * The ledger of one commit. It sees the shared totals with all that this process has yet to add to them. A sidecar
   * goes on scoring while they cannot be read. A replica `waits` for them, as it must for its own storage.
   */
  open(waits = this.#space.storage.wal.isShared): Ledger & { change(): Change } {
    const { clock } = this.#space.host;
    const { relay } = this;
    const entries: Entry[] = [];
    let unsent: Map<string, Numbered[]> | undefined;
    const views = new Map<string, Draft>();
    let isUnreadable = false;

    const viewOf = async (key: string) => {
      // Taken before any total is read, so that no packet is missed on its way from one to the other.
      unsent ??= byKey([...relay.pending, { number: Infinity, items: entries }]);
      if (!views.has(key) && !isUnreadable) {
        const read = () => readJson<Total>(this.#shared, key);
        const total = await (waits ? this.#space.committer.persist(read) : read()).catch((error) => {
          if (waits || !(error instanceof Unavailable)) throw error;
          isUnreadable = true;
        });
        if (!isUnreadable) views.set(key, draftOf(key, total?.value));
        unsent.set(key, unheard(total ?? undefined, relay.sender, unsent.get(key) ?? []));
      }
      const view = views.get(key);
      if (view) for (const [, entry] of unsent.get(key)?.splice(0) ?? []) await enter(view, entry, clock.date());
      return view;
    };
    return {
      async enter(entry) {
        entries.push(entry);
        if (unsent) file(unsent, [Infinity, entry]);
        return [];
      },
      async standing(budget, key, window, least) {
        const view = await viewOf(accountKey(budget, key, window));
        const standing = await standingOf(view ?? draftOf('', undefined), budget, key, window, clock.date(), least);
        return view ? standing : { ...standing, isOwnShare: true };
      },
      change: () => relay.add(entries),
    };
  }

  async #post(sender: string, oldest: number, key: string, entries: readonly Numbered[]): Promise<Raised[]> {
    const { raised } = await update(this.#shared, key, async (total: Total | undefined) => {
      const fresh = unheard(total, sender, entries);
      const raised = (total?.raised ?? []).filter((each) => each.sender !== sender || each.number >= oldest);
      const last = fresh.at(-1)?.[0];
      if (last === undefined) return { raised, value: undefined };
      const draft = draftOf(key, total?.value);
      for (const [number, entry] of fresh)
        for (const each of await enter(draft, entry, this.#space.host.clock.date()))
          raised.push({ ...each, sender, number });
      const others = (total?.heard ?? []).filter(([each]) => each !== sender);
      const heard = [...others, [sender, last] as const].slice(-MOST_SENDERS);
      return { raised, value: { value: await draft.get(key), heard, raised: raised.slice(-MOST_RAISED) } };
    });
    return raised.filter((each) => each.sender === sender && entries.some(([number]) => number === each.number));
  }
}

function byKey(packets: readonly Packet<Entry>[]): Map<string, Numbered[]> {
  const groups = new Map<string, Numbered[]>();
  for (const { number, items } of packets) for (const entry of items) file(groups, [number, entry]);
  return groups;
}

function file(groups: Map<string, Numbered[]>, numbered: Numbered): void {
  const key = keyOfEntry(numbered[1]);
  if (!groups.get(key)?.push(numbered)) groups.set(key, [numbered]);
}

function unheard(total: Total | undefined, sender: string, entries: readonly Numbered[]): Numbered[] {
  const last = total?.heard.find(([each]) => each === sender)?.[1] ?? 0;
  return entries.filter(([number]) => number > last);
}

/** A draft that is never committed, of a store with one key. */
function draftOf(key: string, value: unknown): Draft {
  const stored = value === undefined ? undefined : putJson(key, value).value;
  return new Draft(async (keys) => keys.map((each) => (each === key ? stored : undefined)));
}
