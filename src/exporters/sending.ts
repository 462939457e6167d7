import pLimit from 'p-limit';
import type { ExportBatch, ExportRecord, RecordResult, SendResult } from '../component/exporter.js';
import { ApiError } from '../http/api.js';

// Ways to send a shipment over HTTP. A refusal costs only its own record. Any other fault is thrown to the runtime.

export const DELIVERED = { status: 'delivered' } as const;
export const PARTIAL = { status: 'partial' } as const;

export function postponed(reason: string): RecordResult {
  return { status: 'postponed', reason };
}

export function rejected(reason: string, detail?: string): RecordResult {
  return { status: 'rejected', reason, detail };
}

function refusalIn(error: unknown): RecordResult {
  if (error instanceof ApiError && error.kind === 'rejected') return rejected(error.summary, error.detail);
  throw error;
}

/** One request for each record, which is delivered unless `send` says otherwise. After a fault no more are begun. */
export async function sendEach<Value>(
  { records, signal }: Pick<ExportBatch, 'signal'> & { records(): readonly ExportRecord<Value>[] },
  concurrency: number,
  send: (item: ExportRecord<Value>) => Promise<RecordResult | undefined> | Promise<void>,
): Promise<SendResult> {
  const faults: unknown[] = [];
  await pLimit(concurrency).map(records(), async (item) => {
    if (faults.length > 0 || signal.aborted) return;
    try {
      item.settle((await send(item).catch(refusalIn)) ?? DELIVERED);
    } catch (error) {
      faults.push(error);
    }
  });
  const waitOf = (fault: unknown) => (fault instanceof ApiError && fault.retryAfter) || 0;
  if (faults.length > 0) throw faults.toSorted((a, b) => waitOf(b) - waitOf(a))[0];
  return PARTIAL;
}

/** One request for all, where one bad record fails the whole: a refusal is narrowed down by halves. `send` settles them. */
export async function sendTogether<Value>(
  items: readonly ExportRecord<Value>[],
  send: (items: readonly ExportRecord<Value>[]) => Promise<void>,
): Promise<void> {
  const refusal = items.length > 0 ? await send(items).catch(refusalIn) : undefined;
  if (!refusal) return;
  if (items.length === 1) return items[0]?.settle(refusal);
  const half = Math.ceil(items.length / 2);
  for (const some of [items.slice(0, half), items.slice(half)]) await sendTogether(some, send);
}

/** As many from the front as fit, and never none. */
export function firstThatFit<Value>(
  items: readonly ExportRecord<Value>[],
  bytes: number,
): readonly ExportRecord<Value>[] {
  let room = bytes;
  return items.filter((item, index) => {
    room -= item.bytes + 1;
    return room >= 0 || index === 0;
  });
}
