import type { Receipt } from '../history/notes.js';
import type { Outbox } from './outbox.js';

export interface Whereabouts {
  readonly status: 'delivered' | 'waiting' | 'rejected' | 'dropped' | 'nothing_to_send' | 'unknown';
  readonly why: string;
}

/** Where the records of these receipts are now. One that has left its chunk is recognised by the `ids` that it holds. */
export async function track(
  outbox: Outbox,
  fault: string | undefined,
  receipts: readonly Receipt[],
  ids: readonly string[],
): Promise<Whereabouts> {
  const total = (index: 1 | 2) => receipts.reduce((sum, receipt) => sum + receipt[index], 0);
  const [queued, dropped] = [total(1), total(2)];
  if (dropped > 0) return { status: 'dropped', why: `${dropped} record(s) found its queue full (queue.max_size)` };
  if (queued === 0)
    return {
      status: 'nothing_to_send',
      why: 'it has no record of the kind that this exporter takes, its `when` left it out, or it was added to the config later',
    };

  const isOurs = (lines: Buffer) => ids.some((id) => lines.includes(id));
  for await (const { lines, reason } of outbox.deadLetters())
    if (isOurs(lines)) return { status: 'rejected', why: `${reason}. "evalcol outbox" lists and retries it` };
  if (receipts.some(([, , , from, to]) => outbox.holds(from, to)))
    return {
      status: 'waiting',
      why: fault ? `queued on disk, since the exporter is failing: ${fault}` : 'queued on disk',
    };
  for await (const lines of outbox.requeued())
    if (isOurs(lines))
      return { status: 'waiting', why: `to be tried again: ${outbox.postponedFor ?? fault ?? 'it is queued'}` };

  const lostAt = await outbox.lastLoss();
  return receipts.some(([, , , from]) => from <= lostAt)
    ? {
        status: 'unknown',
        why: `${queued} record(s) were delivered, or were among the rejected ones that have since been deleted`,
      }
    : { status: 'delivered', why: `${queued} record(s) delivered` };
}
