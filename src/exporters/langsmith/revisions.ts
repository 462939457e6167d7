import type { ExportBatch, ExportRecord, RecordResult, SendResult } from '../../component/exporter.js';
import { DELIVERED } from '../sending.js';

interface Revised {
  readonly id: string;
  readonly revision?: number | undefined;
}

const MOST_REMEMBERED = 1000;

/**
 * A patch overwrites, so a revision that was postponed or rejected must never follow a newer one. For each score that
 * has such a straggler, the bookmark holds its newest revision.
 */
export async function withoutSuperseded<Value extends Revised>(
  shipment: ExportBatch,
  send: (items: readonly ExportRecord<Value>[]) => Promise<SendResult>,
): Promise<SendResult> {
  const items = shipment.records<Value>();
  const stored = (shipment.bookmark ?? []) as readonly [string, number][];
  const newest = new Map(stored);
  const straggling = new Set(newest.keys());
  for (const { id, revision } of items.map(({ value: record }) => record))
    if (revision !== undefined) newest.set(id, Math.max(revision, newest.get(id) ?? 0));

  const current = items.flatMap((item) => {
    const { id, revision } = item.value;
    if (revision === undefined) return item;
    const settle = (fate: RecordResult) => {
      if (fate.status !== 'delivered') straggling.add(id);
      item.settle(fate);
    };
    if (revision === newest.get(id)) return { ...item, settle };
    item.settle(DELIVERED);
    return [];
  });
  try {
    return await send(current);
  } finally {
    const bookmark = [...newest].filter(([id]) => straggling.has(id)).slice(-MOST_REMEMBERED);
    if (String(bookmark) !== String(stored) && !shipment.signal.aborted) await shipment.saveBookmark(bookmark);
  }
}
