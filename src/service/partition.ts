import type { Consumer } from '../component/receiver.js';
import type { DeliveryReport } from '../delivery/deliveries.js';
import { sessionNoteId } from '../history/notes.js';
import { migrate } from '../store/migrations/index.js';
import type { Change } from '../store/state.js';
import { splitByTrace } from './assembly/fragments.js';
import { type Packets, receiveItems, routeItems } from './commit/routing.js';
import { noteOf } from './ingest/refusals.js';
import { createParts, type PartitionOptions } from './parts.js';
import { createPartitionApi, type PartitionApi } from './query/partition-api.js';

/** In a cluster, a request that was stored just before a refusal may reach assembly this much later. */
const SHARED_LOG_DELAY_MS = 1000;

export interface PartitionStatus {
  /** Why requests are being refused, if they are. */
  readonly refusal: string | undefined;
  readonly openTraces: number;
  readonly storedBytes: number;
  /** For how many milliseconds scoring is behind. */
  readonly lag: number;
  /** Undelivered records, by channel id. */
  readonly backlogs: Readonly<Record<string, number>>;
  /** Rows that wait for a slow score, by processor id. */
  readonly lanes: Readonly<Record<string, number>>;
  /** Rows that wait for any slow score. */
  readonly pendingRows: number;
}

/** For how many milliseconds the oldest item of each queue has waited. */
export interface QueueAges {
  readonly assembly: number;
  readonly lanes: Readonly<Record<string, number>>;
  readonly exporters: Readonly<Record<string, number>>;
}

/**
 * A partition is one write-ahead log, one state store, and the work on their traces, from assembly to delivery. A lone
 * process has one partition, and a cluster has many. `span-path.ts` shows what a partition does with a span.
 */
export interface Partition {
  readonly api: PartitionApi;
  consumer(receiver: string): Consumer;
  /** Starts scoring and delivery. `fail` is called with an error that the partition cannot recover from. */
  start(fail: (error: unknown) => void): void;
  status(): PartitionStatus;
  ages(): QueueAges;
  reports(): DeliveryReport[];
  /** Resolves when the work that is due has been done. */
  settled(): Promise<void>;
  /** Stops scoring and delivery, while requests can still be appended to the write-ahead log. Only a shutdown finishes a trace early. */
  windDown(reason: 'shutdown' | 'handover'): Promise<void>;
  /** Waits for the requests in flight. */
  drain(): Promise<void>;
}

/** Opens a partition, and recovers whatever the last process left in it, whether that stopped or crashed. */
export async function openPartition(options: PartitionOptions): Promise<Partition> {
  const { components, storage, host, stats, peers } = options;
  const parts = createParts(options);
  const { spanPath, admission, ingester, feed, assembly, buffer, speculation, scheduler, uptime } = parts;
  const { store, begin, deliveries, history, waitingRows, sessions, sharedTotals, partitionOutboxes } = parts;

  // Committed results are recovered first. Then the log is replayed from the checkpoint, which reopens every trace that
  // was not committed. `FinishedTraces` recognizes the spans of committed traces, so those are not scored again.
  await migrate(storage.state);
  for (const part of [history, parts.finished, parts.parents, deliveries, ...partitionOutboxes, waitingRows])
    await part.recover();
  const checkpoint = await parts.checkpoints.recover();
  await parts.refusals.recover();
  await feed.recover(checkpoint);
  // The crash may have come between a commit and the freeing of the log.
  await parts.checkpoints.trimLog();
  for (const part of [sessions, parts.recentCalls]) await part.recover();
  stats.countRecovered(waitingRows.size);
  await parts.batcher.recover((trace) => parts.reviser.withdrawPasses(trace, begin()));
  await admission.checkDisk();

  /** The log also keeps the requests of finished traces. In a shared log, a position is no number of bytes. */
  const unfinishedBytes = () =>
    storage.wal.isShared ? buffer.requestBytes : parts.assembler.position - parts.checkpoints.position;

  const receiver =
    <Item>(prefix: string, keeper: { add(items: readonly Item[]): Change | Promise<Change> }) =>
    (message: Packets<Item>) =>
      scheduler.runExclusive(async () =>
        begin().commit(await receiveItems(prefix, message, store, (items) => keeper.add(items))),
      );

  return {
    api: createPartitionApi({
      ...parts,
      observers: components.observers,
      state: storage.state,
      takeTurns: receiver('turns_heard/', sessions),
      takeCalls: receiver('calls_heard/', parts.spend),
      takeRefusals: (note) => parts.refusals.add(note, SHARED_LOG_DELAY_MS),
    }),
    consumer: (receiver) => ({
      refusal: () => admission.refusal(),
      accept: (payload, decoded) => spanPath.accept(receiver, payload, decoded),
      noteRefused: (decoded) => parts.refusals.add(noteOf(decoded && splitByTrace(decoded))),
    }),
    start(fail) {
      const wake = () => void scheduler.wake().catch(fail);
      deliveries.start();
      // If an exporter forwards spans, a trace's result holds all of them, so speculation would save no memory.
      if (components.pipelines.isPure && !parts.forwarding) speculation.start();
      sharedTotals?.start((alerts, dequeue) =>
        scheduler.runExclusive(() => {
          const transaction = begin();
          transaction.ledger.raise(alerts);
          return transaction.commit([dequeue]);
        }),
      );
      if (peers && parts.turnOutbox)
        routeItems(
          parts.turnOutbox,
          store,
          ({ session }) => peers.at(sessionNoteId(session)),
          (owner, turns) => owner.takeTurns(turns),
        );
      // One partition counts all the calls of a sending process, and so sees both records of any call.
      if (peers && parts.callOutbox)
        routeItems(
          parts.callOutbox,
          store,
          ({ process = '' }) => peers.at(process),
          (owner, calls) => owner.takeCalls(calls),
        );
      waitingRows.onResult = wake;
      waitingRows.start();
      uptime.start(() => {
        void admission.checkDisk();
        parts.refusals.maintain(parts.pace.scoredThrough);
        wake();
      });
      feed.start(fail);
    },
    status: () => ({
      refusal: admission.refusal() ?? feed.refusal,
      lag: parts.pace.lag,
      openTraces: assembly.size,
      storedBytes: Math.min(storage.wal.size, unfinishedBytes()) + buffer.spilledBytes,
      backlogs: deliveries.backlogs,
      lanes: Object.fromEntries(waitingRows.queues.map(({ id, length }) => [id, length])),
      pendingRows: waitingRows.size,
    }),
    ages() {
      const [now, date] = [uptime.now(), host.clock.date()];
      return {
        assembly: now - (assembly.oldest ?? now),
        lanes: Object.fromEntries(waitingRows.queues.map(({ id, oldest = date }) => [id, Math.max(0, date - oldest)])),
        exporters: Object.fromEntries(deliveries.reports().map(({ id, age }) => [id, age ?? 0])),
      };
    },
    reports: () => deliveries.reports(),
    async settled() {
      await admission.checkDisk();
      await ingester.drain();
      await feed.drain();
      await speculation.flush();
      await scheduler.wake({ force: true });
      await deliveries.settled();
    },
    // The parts stop in the order of a span's path, so that each can drain into the next.
    async windDown(reason) {
      // If the disk does not outlive the process, the backlog must be scored now. Otherwise it waits for the next start.
      const drains = reason === 'shutdown' && options.settings.assembly.finish_on_shutdown === 'all';
      if (!drains) void feed.stop();
      uptime.stop();
      await ingester.drain();
      await speculation.stop();
      store.stopRetrying();
      try {
        await (drains ? feed.drain() : feed.stop());
        // The backlog may hold spans of any open trace, and scoring overdue traces would hold up the shutdown.
        const isCaughtUp = feed.isEmpty && !parts.pace.isBehind;
        await scheduler.stop(drains || (reason === 'shutdown' && isCaughtUp));
      } finally {
        await Promise.all(partitionOutboxes.map((outbox) => outbox.stop()));
        await waitingRows.stop();
        await deliveries.stop();
      }
    },
    drain: () => ingester.drain().then(() => parts.refusals.store()),
  };
}
