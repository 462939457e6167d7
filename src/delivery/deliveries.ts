import type { Channel } from '../component/exporter.js';
import type { Host } from '../component/host.js';
import { describeForLog } from '../lib/errors.js';
import type { State } from '../store/state.js';
import { type ConfiguredChannel, encodeRecords } from './channels.js';
import { loggedEvents } from './events.js';
import { linesOf, type ToLines } from './lines.js';
import { Outbox } from './outbox.js';
import { OutboxAdmin } from './outbox-admin.js';
import { type ChannelLines, PendingRecords, type QueueReceipt } from './pending-records.js';
import { QueueSender } from './queue-sender.js';
import { type DeliveryStatus, track } from './tracking.js';

interface ChannelQueue extends ConfiguredChannel {
  readonly outbox: Outbox;
  readonly sender: QueueSender;
}

export interface DeliveryReport extends Pick<Outbox, 'id' | 'records' | 'age' | 'rejected'> {
  /** The error of the last send, if that failed. */
  readonly fault: string | null;
}

/** An outbox and a queue sender for each channel of each exporter. */
export class Deliveries {
  readonly admin: OutboxAdmin;
  /** By channel id. A channel comes after the one that it follows. */
  readonly #queues = new Map<string, ChannelQueue>();
  readonly #host: Host;

  constructor(channels: readonly ConfiguredChannel[], state: State, host: Host) {
    const { clock, tracer } = host;
    const sequence = { next: 0 };
    const loggedErrors = new Map(channels.map(({ exporter }) => [exporter, new Set<string>()]));
    for (const configured of channels.toSorted((a, b) => Number(Boolean(a.follows)) - Number(Boolean(b.follows)))) {
      const { id, exporter, channel, settings, follows = '' } = configured;
      const events = loggedEvents(id, host, loggedErrors.get(exporter));
      const batchSize = channel.batchSize ?? Infinity;
      const outbox = new Outbox(id, { ...settings, batchSize, sequence, state, clock, events });
      const leader = this.#queues.get(follows)?.outbox;
      const sender = new QueueSender({ outbox, channel, retry: settings.retry, leader, events, clock, tracer });
      this.#queues.set(id, { ...configured, outbox, sender });
    }
    this.#host = host;
    this.admin = new OutboxAdmin(state, host, sequence, this.#queues);
  }

  async recover(): Promise<void> {
    for (const { id, records } of await this.admin.recover())
      if (!this.#queues.has(id) && records > 0)
        this.#warn(id, 'is no longer in a pipeline. Its undelivered records stay on disk until it is');
  }

  /** From now on, a commit that changes an outbox wakes its sender, and the senders that follow it. */
  start(): void {
    const queues = [...this.#queues.values()];
    for (const { outbox } of queues) {
      const affected = queues.filter(({ id, follows }) => id === outbox.id || follows === outbox.id);
      outbox.onChange = () => {
        for (const { sender } of affected) sender.wake();
      };
      outbox.onChange();
    }
  }

  /** Encodes the records that `select` gets from a channel. An error is reported in the result, not thrown. */
  encode(
    channelId: string,
    select: (channel: Channel) => readonly unknown[],
    toLines: ToLines = linesOf,
  ): ChannelLines {
    let texts: string[] = [];
    let error: string | undefined;
    try {
      const { channel } = this.#queues.get(channelId) as ChannelQueue;
      texts = encodeRecords(channel, select(channel));
    } catch (thrown) {
      error = describeForLog(thrown);
    }
    const { block, start, end, records } = toLines(texts);
    return { channelId, block, start, end, records, error };
  }

  /** Returns an empty list of records for each channel, for one transaction to fill. */
  pending(): Map<string, PendingRecords> {
    return new Map([...this.#queues].map(([id, { outbox }]) => [id, new PendingRecords(outbox)]));
  }

  reports(): DeliveryReport[] {
    return [...this.#queues.values()].map(({ outbox: { id, records, age, rejected }, sender }) => {
      return { id, records, age, rejected, fault: sender.error?.reason ?? null };
    });
  }

  get backlogs(): Record<string, number> {
    return Object.fromEntries([...this.#queues].map(([id, { outbox }]) => [id, outbox.records]));
  }

  /** Says for each channel what has happened to one row's records. */
  async track(
    receipts: readonly QueueReceipt[],
    ids: readonly string[],
  ): Promise<(DeliveryStatus & { exporter: string })[]> {
    const configured = [...this.#queues].map(async ([exporter, { outbox, sender }]) => {
      const own = receipts.filter(([id]) => id === exporter);
      return { exporter, ...(await track(outbox, sender.error?.reason, own, ids)) };
    });
    const removed = new Set(receipts.flatMap(([id, queued]) => (queued > 0 && !this.#queues.has(id) ? id : [])));
    const why = 'it is no longer in a pipeline. What it had not delivered stays on disk, and "evalcol outbox" lists it';
    return [
      ...(await Promise.all(configured)),
      ...[...removed].map((exporter) => ({ exporter, status: 'unknown' as const, why })),
    ];
  }

  /** Resolves when every sender has emptied its outbox or is backing off. */
  async settled(): Promise<void> {
    do await new Promise(setImmediate);
    while ([...this.#queues.values()].some(({ sender }) => sender.isBusy));
  }

  async stop(): Promise<void> {
    const stopped = new Map<string, Promise<void>>();
    for (const [id, { follows = '', sender }] of this.#queues) stopped.set(id, sender.stop(stopped.get(follows)));
    await Promise.all(stopped.values());
    for (const [id, records] of Object.entries(this.backlogs))
      if (records > 0) this.#warn(id, `has ${records} undelivered record(s), which stay queued`);
  }

  #warn(id: string, message: string): void {
    this.#host.log.warn({ exporter: id }, `Exporter ${id} ${message}`);
  }
}
