import pLimit from 'p-limit';
import type { ExportRecord, RecordResult, SendResult } from '../component/exporter.js';
import { ApiError } from '../http/api.js';

// Helpers that send an export batch over HTTP. A rejection affects only its own record. Any other error is thrown.

export const DELIVERED = { status: 'delivered' } as const;
export const PARTIAL = { status: 'partial' } as const;

export function postponed(reason: string): RecordResult {
  return { status: 'postponed', reason };
}

export function rejected(reason: string, detail?: string): RecordResult {
  return { status: 'rejected', reason, detail };
}

function rejectionIn(error: unknown): RecordResult {
  if (error instanceof ApiError && error.kind === 'rejected') return rejected(error.summary, error.detail);
  throw error;
}

/** Sends one request for each record, until one throws. A record is delivered unless `send` returns a result. */
export async function sendEach<Value>(
  records: readonly ExportRecord<Value>[],
  signal: AbortSignal,
  concurrency: number,
  send: (record: ExportRecord<Value>) => Promise<RecordResult | undefined> | Promise<void>,
): Promise<SendResult> {
  const errors: unknown[] = [];
  await pLimit(concurrency).map(records, async (record) => {
    if (errors.length > 0 || signal.aborted) return;
    try {
      record.settle((await send(record).catch(rejectionIn)) ?? DELIVERED);
    } catch (error) {
      errors.push(error);
    }
  });
  const waitOf = (error: unknown) => (error instanceof ApiError && error.retryAfter) || 0;
  if (errors.length > 0) throw errors.toSorted((a, b) => waitOf(b) - waitOf(a))[0];
  return PARTIAL;
}

/** Sends the records in one request, and `send` settles them. A rejected request is bisected to find the bad records. */
export async function sendTogether<Value>(
  records: readonly ExportRecord<Value>[],
  send: (records: readonly ExportRecord<Value>[]) => Promise<void>,
): Promise<void> {
  const rejection = records.length > 0 ? await send(records).catch(rejectionIn) : undefined;
  if (!rejection) return;
  if (records.length === 1) return records[0]?.settle(rejection);
  const half = Math.ceil(records.length / 2);
  for (const some of [records.slice(0, half), records.slice(half)]) await sendTogether(some, send);
}

/** Returns the leading records that fit in `bytes`, and always at least one. */
export function firstThatFit<Value>(
  records: readonly ExportRecord<Value>[],
  bytes: number,
): readonly ExportRecord<Value>[] {
  let room = bytes;
  return records.filter((record, index) => {
    room -= record.bytes + 1;
    return room >= 0 || index === 0;
  });
}
