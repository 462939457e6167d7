import type { Change } from '../store/state.js';
import type { Lines } from './lines.js';
import type { Enqueued, Outbox } from './outbox.js';

/** The encoded records of one row for one channel. */
export interface ChannelLines extends Lines {
  readonly channelId: string;
  /** Set if the channel's records could not be selected or encoded. */
  readonly error: string | undefined;
}

/** Says how many of a row's records one transaction queued for a channel, in the entries numbered `from` to `to`. */
export type QueueReceipt = readonly [channelId: string, queued: number, dropped: number, from: number, to: number];

/** Where some of one row's records are among all that a transaction has for an outbox, and a link to its earlier ones. */
interface RecordRange {
  readonly first: number;
  readonly records: number;
  readonly earlier: RecordRange | undefined;
}

/** The records that one transaction will add to one outbox. */
export class PendingRecords {
  readonly #outbox: Outbox;
  readonly #lines: Lines[] = [];
  readonly #rangesByRow = new Map<string, RecordRange>();
  #records = 0;
  #enqueued: Enqueued | undefined;

  constructor(outbox: Outbox) {
    this.#outbox = outbox;
  }

  add(rowId: string, lines: ChannelLines): void {
    const { records, error } = lines;
    if (error !== undefined)
      this.#outbox.drop(1, 'unwritable', `those of trace ${rowId} could not be selected and encoded: ${error}`);
    if (records === 0) return;
    this.#lines.push(lines);
    this.#rangesByRow.set(rowId, { first: this.#records, records, earlier: this.#rangesByRow.get(rowId) });
    this.#records += records;
  }

  enqueue(): Change {
    this.#enqueued = this.#outbox.enqueue(this.#lines);
    return this.#enqueued;
  }

  /** Must be called after `enqueue`. Returns undefined if the row has no record here. */
  receiptOf(rowId: string): QueueReceipt | undefined {
    const { taken, from, to } = this.#enqueued as Enqueued;
    let [all, queued] = [0, 0];
    for (let range = this.#rangesByRow.get(rowId); range; range = range.earlier) {
      all += range.records;
      queued += Math.max(0, Math.min(range.records, taken - range.first));
    }
    return all > 0 ? [this.#outbox.id, queued, all - queued, from, to] : undefined;
  }
}
