import type { Channel, ExportRecord, RecordResult } from '../../component/exporter.js';
import { ApiError } from '../../http/api.js';
import type { Clock } from '../../lib/clock.js';
import { recent } from '../../lib/memo.js';
import type { Run } from '../../model/run.js';
import { sendEach } from '../sending.js';
import { type Choice, isChosen } from './choice.js';

/** A platform's annotation queues. A target's `id` is how `members` names it. */
export interface ReviewDesk<Target extends { readonly id: string }> {
  targetOf(update: Run): Target;
  /** Gives the queue's id. */
  open(name: string): Promise<string>;
  /** Whether reviewed yet or not. */
  members(queueId: string): AsyncIterable<string>;
  add(queueId: string, item: ExportRecord<Target>): Promise<RecordResult | undefined>;
}

/** For a desk's client. A long queue meets the rate limit while it is read, and starting over would never end. */
export const LISTING_RETRIES = 2;

const QUEUE_ID_MS = 60_000;
const MOST_REMEMBERED = 200_000;

/**
 * Adds rows to a queue, each once. The platforms take no id for an item and add one on every call, so the queue
 * itself is the record: it is read after each start, and after any call that may have been carried out unconfirmed.
 */
export function annotationQueueChannel<Target extends { readonly id: string }>(
  choice: Choice,
  desk: ReviewDesk<Target>,
  clock: Clock,
): Channel {
  const open = recent(clock, (name) => desk.open(name));
  let known: { readonly queueId: string; readonly members: Set<string> } | undefined;

  const read = async (queueId: string, pending: readonly ExportRecord<Target>[]) => {
    const wanted = new Set(pending.map(({ value: record }) => record.id));
    const members = new Set<string>();
    for await (const id of desk.members(queueId)) if (members.size < MOST_REMEMBERED || wanted.has(id)) members.add(id);
    return { queueId, members };
  };

  return {
    when: choice.when,
    batchSize: 20,
    select: (update) => (isChosen(choice, update) ? [desk.targetOf(update)] : []),
    async send(shipment) {
      const queueId = await open(choice.name, QUEUE_ID_MS);
      if (known?.queueId !== queueId) known = await read(queueId, shipment.records());
      const { members } = known;
      return sendEach<Target>(shipment, 1, async (item) => {
        if (members.has(item.value.id)) return undefined;
        const fate = await desk.add(queueId, item).catch((error) => {
          if (!(error instanceof ApiError && error.isCertainlyUndone)) known = undefined;
          throw error;
        });
        if (!fate && members.add(item.value.id).size > MOST_REMEMBERED)
          members.delete(members.values().next().value ?? '');
        return fate;
      });
    },
  };
}
