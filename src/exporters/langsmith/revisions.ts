import type { ExportBatch, ExportRecord, RecordResult, SendResult } from '../../component/exporter.js';
import { DELIVERED } from '../sending.js';
import type { Feedback } from './feedback.js';

const MAX_REMEMBERED = 1000;

/**
 * Sends only the newest revision of each score. A patch overwrites, so a postponed or rejected revision must never be
 * sent after a newer one. For each score that has such a revision, the bookmark holds the newest revision number.
 */
export async function withoutSuperseded(
  batch: ExportBatch,
  send: (records: readonly ExportRecord<Feedback>[]) => Promise<SendResult>,
): Promise<SendResult> {
  const records = batch.records<Feedback>();
  const stored = (batch.bookmark ?? []) as readonly [string, number][];
  const newest = new Map(stored);
  const undelivered = new Set(newest.keys());
  for (const { id, revision } of records.map(({ value }) => value))
    if (revision !== undefined) newest.set(id, Math.max(revision, newest.get(id) ?? 0));

  const current = records.flatMap((record) => {
    const { id, revision } = record.value;
    if (revision === undefined) return record;
    const settle = (result: RecordResult) => {
      if (result.status !== 'delivered') undelivered.add(id);
      record.settle(result);
    };
    if (revision === newest.get(id)) return { ...record, settle };
    record.settle(DELIVERED);
    return [];
  });
  try {
    return await send(current);
  } finally {
    const bookmark = [...newest].filter(([id]) => undelivered.has(id)).slice(-MAX_REMEMBERED);
    if (String(bookmark) !== String(stored) && !batch.signal.aborted) await batch.saveBookmark(bookmark);
  }
}
