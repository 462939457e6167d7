import pLimit from 'p-limit';
import { accountStateKey, balanceOf } from '../../budgets/accounts.js';
import { applyEntry, type LedgerEntry, type RaisedAlert, stateKeyOf } from '../../budgets/ledger-entry.js';
import type { Totals } from '../../budgets/totals.js';
import type { Clock } from '../../lib/clock.js';
import { pushTo } from '../../lib/lists.js';
import { allOrThrow } from '../../lib/promises.js';
import { Draft } from '../../store/draft.js';
import { readJson, type SharedState, Unavailable, update } from '../../store/shared.js';
import { type Change, putJson } from '../../store/state.js';
import type { Packet, PartitionOutbox } from '../commit/partition-outbox.js';
import type { RetryingStore } from '../commit/retrying-store.js';

const CONCURRENT_KEYS = 32;
/** A sender is forgotten only once this many other senders have written the key since. */
const MAX_SENDERS = 4096;
const MAX_STORED_ALERTS = 100;

/** An account or a pass rate in the shared store. These names are part of the storage format. */
interface StoredTotal {
  readonly value: unknown;
  /** The number of the last packet that has been applied from each sender, most recent sender last. */
  readonly heard: readonly (readonly [sender: string, number: number])[];
  /** Alerts stay here until their sender has committed them, in case it dies first. */
  readonly raised: readonly (RaisedAlert & { readonly sender: string; readonly number: number })[];
}

type NumberedEntry = readonly [packet: number, entry: LedgerEntry];

interface SharedTotalsParts {
  readonly shared: SharedState;
  readonly outbox: PartitionOutbox<LedgerEntry>;
  readonly store: RetryingStore;
  readonly clock: Clock;
  /** A replica waits while the shared store is down, as it must for its own storage. A sidecar goes on scoring. */
  readonly isReplica: boolean;
}

/**
 * Budgets and pass rates that several processes keep together. A ledger entry is first committed to the partition's
 * outbox, with the spans that caused it. It is then added to its total by compare-and-swap, exactly once. The process
 * whose entry takes a total over a level raises the alert.
 */
export class SharedTotals {
  readonly #parts: SharedTotalsParts;

  constructor(parts: SharedTotalsParts) {
    this.#parts = parts;
  }

  /** `commitAlerts` must commit the alerts and the change in one transaction. */
  start(commitAlerts: (alerts: readonly RaisedAlert[], dequeue: Change) => Promise<void>): void {
    this.#parts.outbox.start(async (sender, packets, dequeue) => {
      const oldest = packets[0]?.number ?? 0;
      const limit = pLimit(CONCURRENT_KEYS);
      const posts = [...byKey(packets)].map(([key, entries]) => limit(() => this.#post(sender, oldest, key, entries)));
      await commitAlerts((await allOrThrow(posts)).flat(), dequeue);
    });
  }

  /** Opens the totals for one transaction. A balance is the shared total, plus what this partition has yet to add to it. */
  open(waitsForStore = this.#parts.isReplica): Totals & { change(): Change } {
    const { shared, outbox, store, clock } = this.#parts;
    const entries: LedgerEntry[] = [];
    let unsent: Map<string, NumberedEntry[]> | undefined;
    const views = new Map<string, Draft>();
    let isUnreadable = false;

    const viewOf = async (key: string) => {
      // The outbox is copied before any total is read, so that a packet in transit is seen in one place or the other.
      unsent ??= byKey([...outbox.pending, { number: Infinity, items: entries }]);
      if (!views.has(key) && !isUnreadable) {
        const read = () => readJson<StoredTotal>(shared, key);
        const total = await (waitsForStore ? store.retry(read) : read()).catch((error) => {
          if (waitsForStore || !(error instanceof Unavailable)) throw error;
          isUnreadable = true;
        });
        if (!isUnreadable) views.set(key, draftOf(key, total?.value));
        unsent.set(key, notYetApplied(total ?? undefined, outbox.sender, unsent.get(key) ?? []));
      }
      const view = views.get(key);
      if (view) for (const [, entry] of unsent.get(key)?.splice(0) ?? []) await applyEntry(view, entry, clock.date());
      return view;
    };
    return {
      async add(entry) {
        entries.push(entry);
        if (unsent) pushTo(unsent, stateKeyOf(entry), [Infinity, entry]);
        return [];
      },
      async balance(budget, key, window, least) {
        const view = await viewOf(accountStateKey(budget, key, window));
        const balance = await balanceOf(view ?? draftOf('', undefined), budget, key, window, clock.date(), least);
        return view ? balance : { ...balance, isOwnShare: true };
      },
      change: () => outbox.add(entries),
    };
  }

  /** Adds entries to one total, and returns the alerts that they raised, now or in an earlier attempt. */
  async #post(sender: string, oldest: number, key: string, entries: readonly NumberedEntry[]): Promise<RaisedAlert[]> {
    const { raised } = await update(this.#parts.shared, key, async (total: StoredTotal | undefined) => {
      const fresh = notYetApplied(total, sender, entries);
      const raised = (total?.raised ?? []).filter((each) => each.sender !== sender || each.number >= oldest);
      const last = fresh.at(-1)?.[0];
      if (last === undefined) return { raised, value: undefined };
      const draft = draftOf(key, total?.value);
      for (const [number, entry] of fresh)
        for (const each of await applyEntry(draft, entry, this.#parts.clock.date()))
          raised.push({ ...each, sender, number });
      const others = (total?.heard ?? []).filter(([each]) => each !== sender);
      const heard = [...others, [sender, last] as const].slice(-MAX_SENDERS);
      return { raised, value: { value: await draft.get(key), heard, raised: raised.slice(-MAX_STORED_ALERTS) } };
    });
    return raised.filter((each) => each.sender === sender && entries.some(([number]) => number === each.number));
  }
}

function byKey(packets: readonly Packet<LedgerEntry>[]): Map<string, NumberedEntry[]> {
  const groups = new Map<string, NumberedEntry[]>();
  for (const { number, items } of packets)
    for (const entry of items) pushTo(groups, stateKeyOf(entry), [number, entry]);
  return groups;
}

function notYetApplied(total: StoredTotal | undefined, sender: string, entries: readonly NumberedEntry[]) {
  const last = total?.heard.find(([each]) => each === sender)?.[1] ?? 0;
  return entries.filter(([number]) => number > last);
}

/** A scratch draft that holds one key, and is never committed. */
function draftOf(key: string, value: unknown): Draft {
  const stored = value === undefined ? undefined : putJson(key, value).value;
  return new Draft(async (keys) => keys.map((each) => (each === key ? stored : undefined)));
}
