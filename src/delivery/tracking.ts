import { sumOf } from '../lib/lists.js';
import type { Outbox } from './outbox.js';
import type { QueueReceipt } from './pending-records.js';

export interface DeliveryStatus {
  readonly status: 'delivered' | 'waiting' | 'rejected' | 'dropped' | 'nothing_to_send' | 'unknown';
  readonly why: string;
}

/**
 * Works out what has happened to a row's records, for `evalcol explain`. A record that was rejected or postponed has
 * left the entry that its receipt names, so it is found by searching for one of `ids` in its text.
 */
export async function track(
  outbox: Outbox,
  sendError: string | undefined,
  receipts: readonly QueueReceipt[],
  ids: readonly string[],
): Promise<DeliveryStatus> {
  const [queued, dropped] = [sumOf(receipts, (each) => each[1]), sumOf(receipts, (each) => each[2])];
  if (dropped > 0) return { status: 'dropped', why: `${dropped} record(s) found its queue full (queue.max_size)` };
  if (queued === 0)
    return {
      status: 'nothing_to_send',
      why: 'it has no record of the kind that this exporter takes, its `when` left it out, it was added to the config later, or its select failed (see the log)',
    };

  const isOurs = (lines: Buffer) => ids.some((id) => lines.includes(id));
  for await (const { lines, reason } of outbox.deadLetters())
    if (isOurs(lines)) return { status: 'rejected', why: `${reason}. "evalcol outbox" lists and retries it` };
  if (receipts.some(([, , , from, to]) => outbox.holds(from, to))) {
    const why = sendError ? `queued on disk, since the exporter is failing: ${sendError}` : 'queued on disk';
    return { status: 'waiting', why };
  }
  for await (const lines of outbox.requeued())
    if (isOurs(lines))
      return { status: 'waiting', why: `to be tried again: ${outbox.postponedFor ?? sendError ?? 'it is queued'}` };

  const lostAt = await outbox.lastLoss();
  if (receipts.every(([, , , from]) => from > lostAt))
    return { status: 'delivered', why: `${queued} record(s) delivered` };
  const why = `${queued} record(s) were delivered, or were among the rejected or damaged ones that have since been deleted`;
  return { status: 'unknown', why };
}
