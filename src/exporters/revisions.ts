import type { ExportBatch, ExportRecord, SendResult } from '../component/exporter.js';
import { DELIVERED } from './sending.js';

const MAX_REMEMBERED = 1000;

/**
 * Sends only the newest revision of each score. A backend keeps what it got last, so a postponed or rejected revision
 * must never be sent after a newer one. The bookmark holds the newest revision of the scores that were revised last.
 */
export async function withoutSuperseded<Value extends { readonly id: string }>(
  batch: ExportBatch,
  revisionOf: (value: Value) => number | undefined,
  send: (records: readonly ExportRecord<Value>[]) => Promise<SendResult>,
): Promise<SendResult> {
  const records = batch.records<Value>();
  const newest = new Map((batch.bookmark ?? []) as readonly [string, number][]);
  let hasChanged = false;
  for (const { value } of records) {
    const revision = revisionOf(value) ?? 1;
    if (revision <= (newest.get(value.id) ?? 1)) continue;
    newest.delete(value.id);
    newest.set(value.id, revision);
    hasChanged = true;
  }
  if (hasChanged) await batch.saveBookmark([...newest].slice(-MAX_REMEMBERED));

  const current: ExportRecord<Value>[] = [];
  for (const record of records) {
    if ((revisionOf(record.value) ?? 1) < (newest.get(record.value.id) ?? 1)) record.settle(DELIVERED);
    else current.push(record);
  }
  return send(current);
}
