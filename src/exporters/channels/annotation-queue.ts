import type { Channel, ExportRecord, RecordResult } from '../../component/exporter.js';
import { ApiError } from '../../http/api.js';
import type { Clock } from '../../lib/clock.js';
import { recent } from '../../lib/memo.js';
import type { Run } from '../../model/run.js';
import { sendEach } from '../sending.js';
import { isSelected, type Selection } from './selection.js';

/** A platform's annotation queues. A target's `id` must match what `members` yields for it. */
export interface AnnotationQueues<Target extends { readonly id: string }> {
  targetOf(run: Run): Target;
  /** Returns the queue's id. */
  open(name: string): Promise<string>;
  /** Lists the queue's items, including those that have been reviewed. */
  members(queueId: string): AsyncIterable<string>;
  add(queueId: string, record: ExportRecord<Target>): Promise<RecordResult | undefined>;
}

/** Listing a long queue meets the rate limit. Without retries, the listing would start over each time and never end. */
export const LISTING_RETRIES = 2;

const QUEUE_ID_CACHE_MS = 60_000;
const MAX_REMEMBERED = 200_000;

/**
 * Adds each row to a queue once. The platforms have no idempotency key for this, so we deduplicate against the queue
 * itself. It is listed after each start, and after any failed call that the platform may have carried out.
 */
export function annotationQueueChannel<Target extends { readonly id: string }>(
  selection: Selection,
  queues: AnnotationQueues<Target>,
  clock: Clock,
): Channel {
  const open = recent(clock, (name) => queues.open(name));
  let known: { readonly queueId: string; readonly members: Set<string> } | undefined;

  const read = async (queueId: string, pending: readonly ExportRecord<Target>[]) => {
    const wanted = new Set(pending.map(({ value }) => value.id));
    const members = new Set<string>();
    for await (const id of queues.members(queueId))
      if (members.size < MAX_REMEMBERED || wanted.has(id)) members.add(id);
    return { queueId, members };
  };

  return {
    when: selection.when,
    batchSize: 20,
    select: (run) => (isSelected(selection, run) ? [queues.targetOf(run)] : []),
    async send(batch) {
      const queueId = await open(selection.name, QUEUE_ID_CACHE_MS);
      if (known?.queueId !== queueId) known = await read(queueId, batch.records());
      const { members } = known;
      return sendEach(batch.records<Target>(), batch.signal, 1, async (record) => {
        if (members.has(record.value.id)) return undefined;
        const result = await queues.add(queueId, record).catch((error) => {
          if (!(error instanceof ApiError && error.wasNotApplied)) known = undefined;
          throw error;
        });
        if (result) return result;
        members.add(record.value.id);
        if (members.size > MAX_REMEMBERED) members.delete(members.values().next().value ?? '');
        return undefined;
      });
    },
  };
}
