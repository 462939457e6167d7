import { sessionNoteId } from '../../history/notes.js';
import { allOrThrow } from '../../lib/promises.js';
import type { Turn } from '../../pipelines/session.js';
import { readJson } from '../../store/shared.js';
import { type Change, putJson } from '../../store/state.js';
import type { Packet, PartitionOutbox } from '../commit/partition-outbox.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { PartitionApi, PartitionDirectory } from '../query/partition-api.js';
import type { Sessions } from './sessions.js';

/** Under this prefix is the number of the last packet that has been applied from each sender. */
const LAST_PACKET = 'turns_heard/';

/** In a cluster, sends each turn to the partition that keeps its session. A turn is applied there exactly once. */
export function routeTurns(outbox: PartitionOutbox<Turn>, directory: PartitionDirectory, store: RetryingStore): void {
  const ownerOf = ({ session }: Turn) => directory.at(sessionNoteId(session));
  outbox.start(async (sender, packets, dequeue) => {
    const sendTo = (owner: PartitionApi) => {
      const own = packets.map(({ number, items }) => ({
        number,
        items: items.filter((turn) => ownerOf(turn) === owner),
      }));
      return owner.takeTurns({ sender, packets: own.filter(({ items }) => items.length > 0) });
    };
    await allOrThrow([...new Set(packets.flatMap(({ items }) => items.map(ownerOf)))].map(sendTo));
    await store.commit([dequeue]);
  });
}

/** The receiving end: returns the changes that store the turns which have not arrived before. */
export async function receiveTurns(
  sender: string,
  packets: readonly Packet<Turn>[],
  sessions: Sessions,
  store: RetryingStore,
): Promise<Change[]> {
  const applied = (await readJson<number>(store, LAST_PACKET + sender)) ?? 0;
  const fresh = packets.filter(({ number }) => number > applied);
  const last = fresh.at(-1);
  if (!last) return [];
  return [
    await sessions.add(fresh.flatMap(({ items }) => items)),
    { writes: [putJson(LAST_PACKET + sender, last.number)] },
  ];
}
