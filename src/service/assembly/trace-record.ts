import { crc32, deflateSync, inflateSync } from 'node:zlib';
import { parseExactly, stringifyJson } from '../../lib/exact-json.js';
import type { LogRecord } from '../../model/span.js';

// What is stored of a finished trace, so that it can be reopened. It holds no text of the trace. The names of the
// fields, and the order within tuples, are part of the storage format.

/** Where a request is in the write-ahead log, and the memory that it takes when decoded. */
export type KeptRequest = readonly [position: number, end: number, bytes: number];

/** A parent span that has not arrived. `kind` is a hash of what its child looks like. */
export type MissingParent = readonly [spanId: string, kind: number, isAwaited: boolean];

/** A refused request held `items` that the trace lacks, or was `unread` and came while the trace was open. */
export type Refusal = 'items' | 'unread';

/** The part of a record that is worked out from a trace's spans and log records. */
export interface Contents {
  /** A digest of each log record. */
  readonly logs?: readonly number[] | undefined;
  readonly parents?: readonly MissingParent[] | undefined;
  readonly refusal?: Refusal | undefined;
}

export interface TraceRecord extends Contents {
  /** With a space after each. */
  readonly spanIds: string;
  readonly requests: readonly KeptRequest[];
  readonly receivers: readonly string[];
  readonly bytes: number;
  readonly root?: string | undefined;
  readonly overLimit?: true | undefined;
  /** These two are set once the trace has been reopened: when it first closed, and how often late spans have revised it. */
  readonly since?: number | undefined;
  readonly revisions?: number | undefined;
  /** Set when late spans change no score any more. */
  readonly isFinal?: true | undefined;
  /** Set if nothing is known of the spans that the trace first closed with. */
  readonly isBlank?: true | undefined;
  /** Set if the row had to wait for a slow score. */
  readonly ticket?: number | undefined;
  /** The encoded standing after the row's first pass. Unset if the trace had no span to score. */
  readonly standing?: string | undefined;
}

/** Stands in for the record of a trace that was set aside, or that an earlier release finished. */
export const NO_RECORD: TraceRecord = {
  spanIds: '',
  requests: [],
  receivers: [],
  bytes: 0,
  isFinal: true,
  isBlank: true,
};

export const logContent = ({ spanId, time, name, body, attributes }: LogRecord) =>
  stringifyJson([spanId, String(time), name, body, attributes]);

export const logDigest = (record: LogRecord) => crc32(logContent(record));

export const awaitsParent = ({ parents }: Contents) => parents?.some(([, , isAwaited]) => isAwaited) ?? false;

/** The records of one commit are much alike, so they are compressed together, with a line for each. */
export function encodeRecords(records: readonly TraceRecord[]): Buffer {
  const lineOf = (record: TraceRecord) =>
    `${stringifyJson({ ...record, standing: undefined })}\t${record.standing ?? ''}`;
  return deflateSync(records.map(lineOf).join('\n'), { level: 1 });
}

/** Returns a function that reads the record at an index. Damaged records read as `NO_RECORD`. */
export function decodeRecords(value: Buffer | undefined): (index: number) => TraceRecord {
  let lines: string[] = [];
  try {
    if (value) lines = inflateSync(value).toString().split('\n');
  } catch {
    // The stream's checksum has failed. Late spans of these traces are counted as changing no score.
  }
  return (index) => {
    const [text = '', standing] = lines[index]?.split('\t') ?? [];
    return text ? { ...(parseExactly(text) as TraceRecord), standing: standing || undefined } : NO_RECORD;
  };
}
