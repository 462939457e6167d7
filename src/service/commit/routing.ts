import { allOrThrow } from '../../lib/promises.js';
import { readJson } from '../../store/shared.js';
import { type Change, putJson } from '../../store/state.js';
import type { Packet, PartitionOutbox } from './partition-outbox.js';
import type { RetryingStore } from './retrying-store.js';

/** What one partition sends another at a time. */
export interface Packets<Item> {
  readonly sender: string;
  readonly packets: readonly Packet<Item>[];
}

/** In a cluster, sends each item of an outbox to the partition that keeps it. */
export function routeItems<Item, Owner>(
  outbox: PartitionOutbox<Item>,
  store: RetryingStore,
  ownerOf: (item: Item) => Owner,
  send: (owner: Owner, message: Packets<Item>) => Promise<void>,
): void {
  outbox.start(async (sender, packets, dequeue) => {
    const sendTo = (owner: Owner) => {
      const own = packets.map(({ number, items }) => ({
        number,
        items: items.filter((item) => ownerOf(item) === owner),
      }));
      return send(owner, { sender, packets: own.filter(({ items }) => items.length > 0) });
    };
    await allOrThrow([...new Set(packets.flatMap(({ items }) => items.map(ownerOf)))].map(sendTo));
    await store.commit([dequeue]);
  });
}

/**
 * The receiving end: returns the changes that apply the items which have not arrived before, so that each is applied
 * exactly once. Under `prefix` is the number of the last packet from each sender.
 */
export async function receiveItems<Item>(
  prefix: string,
  { sender, packets }: Packets<Item>,
  store: RetryingStore,
  add: (items: readonly Item[]) => Change | Promise<Change>,
): Promise<Change[]> {
  const applied = (await readJson<number>(store, prefix + sender)) ?? 0;
  const fresh = packets.filter(({ number }) => number > applied);
  const last = fresh.at(-1);
  if (!last) return [];
  return [await add(fresh.flatMap(({ items }) => items)), { writes: [putJson(prefix + sender, last.number)] }];
}
