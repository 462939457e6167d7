import type { ExportRecord, RecordResult, SendResult } from '../component/exporter.js';
import { parseExactly } from '../lib/exact-json.js';
import { lazy } from '../lib/memo.js';
import type { QueueEntry } from '../store/disk-queue.js';
import { splitLines } from './lines.js';

/** One entry of an outbox: records that were queued together, stored as JSON lines under one key. */
export interface OutboxEntry extends QueueEntry {
  /** The date when the entry was queued, in microseconds, raised if need be so that it is above every earlier number. */
  readonly sequence: number;
  readonly records: number;
  /** For how many milliseconds the records have been postponed, including the present wait. */
  readonly waited: number;
}

export interface QueuedRecord {
  readonly text: string;
  readonly entry: OutboxEntry;
  result?: RecordResult | undefined;
}

/** A plug-in may be plain JavaScript, and leave out the reason. */
export function withReason<Result extends SendResult>(result: Result): Result {
  return result.status === 'delivered' || 'reason' in result ? result : { ...result, reason: 'no reason was given' };
}

/** The outbox's side of an `ExportBatch`: its entries, and the result that each record has been given so far. */
export class QueuedBatch {
  readonly entries: readonly OutboxEntry[];
  readonly lines: Buffer;
  /** The lines are split only on demand, because a file exporter never looks at single records. */
  readonly split: () => readonly QueuedRecord[];
  hasRecordResults = false;

  constructor(entries: readonly OutboxEntry[], values: readonly Buffer[]) {
    this.entries = entries;
    this.lines = values.length === 1 ? (values[0] as Buffer) : Buffer.concat(values);
    this.split = lazy(() =>
      entries.flatMap((entry, index) => splitLines(values[index] as Buffer).map((text) => ({ text, entry }))),
    );
  }

  records<Value>(): ExportRecord<Value>[] {
    return this.split().map((record) => ({
      value: parseExactly(record.text) as Value,
      bytes: Buffer.byteLength(record.text),
      waited: record.entry.waited,
      settle: (result) => {
        record.result = withReason(result);
        this.hasRecordResults = true;
      },
    }));
  }
}
