import type { ExportRecord, RecordResult } from '../component/exporter.js';
import { lazy } from '../lib/memo.js';
import { splitLines } from './lines.js';

/** Records that were queued together, as JSON lines under one key. */
export interface Chunk {
  /** Never less than the date when it was queued, in microseconds, so no number is used twice. */
  readonly sequence: number;
  readonly bytes: number;
  readonly records: number;
  /** For how long they have been postponed, the present wait included. */
  readonly waited: number;
}

export interface Line {
  readonly text: string;
  readonly chunk: Chunk;
  fate?: RecordResult | undefined;
}

/** The chunks of one shipment, and what has become of each of their records so far. */
export class Parcel {
  readonly chunks: readonly Chunk[];
  readonly bytes: Buffer;
  /** Most exporters never look at a single record, and then none is made. */
  readonly lines: () => readonly Line[];
  isPartlySettled = false;

  constructor(chunks: readonly Chunk[], values: readonly Buffer[]) {
    this.chunks = chunks;
    this.bytes = values.length === 1 ? (values[0] as Buffer) : Buffer.concat(values);
    this.lines = lazy(() =>
      chunks.flatMap((chunk, index) => splitLines(values[index] as Buffer).map((text) => ({ text, chunk }))),
    );
  }

  items<Value>(): ExportRecord<Value>[] {
    return this.lines().map((line) => ({
      value: JSON.parse(line.text),
      bytes: Buffer.byteLength(line.text),
      waited: line.chunk.waited,
      settle: (fate) => {
        line.fate = fate;
        this.isPartlySettled = true;
      },
    }));
  }
}
