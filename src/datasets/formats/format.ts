import type { Fields } from '../../lib/json.js';
import type { ParsedRequest } from '../../otlp/request.js';

/**
 * Turns the records that one tool writes into rows or spans. A record is one parsed object from a file: a line of
 * JSONL, an item of a JSON or YAML list, or a row of a CSV table. The first format that matches a record reads it, so
 * one file may mix formats.
 *
 * @example
 * const tickets: Format = {
 *   names: ['tickets'],
 *   matches: (record) => 'ticket_id' in record,
 *   createReader: () => ({
 *     read: (record) => [{ row: { id: record.ticket_id, input: record.body, output: record.reply } }],
 *   }),
 * };
 */
export interface Format {
  /**
   * The values of `--format` that select this format, in lower case. Leave the list empty only if the format just
   * unpacks a container into `records`. Such a format stays active whatever `--format` says.
   */
  readonly names: readonly string[];
  /**
   * Whether this format should read the record. Other tools' records are offered too, so test for distinctive fields.
   * `isRequested` is true when `--format` has ruled out the formats of other names, so the test can be more lenient.
   */
  matches(record: Fields, isRequested: boolean): boolean;
  /** Called once for each pass over the files. A file may be read twice, and both passes must yield the same. */
  createReader(): FormatReader;
}

/** Both methods are synchronous. To reject a record, throw an error that does not quote it: its text may be private. */
export interface FormatReader {
  /** Reads one matching record, in file order. `place` says where the record is, such as `runs.jsonl:12`. */
  read(record: Fields, place: string): Iterable<FormatResult>;
  /**
   * For a format that joins several records: `read` keeps them and returns nothing, and this is called after the last
   * file. An error thrown by one `build` is reported at its `place`, and the others are still built.
   */
  finish?(): Iterable<{ readonly place: string; build(): FormatResult }>;
}

export type FormatResult =
  /**
   * One row, with the fields of a dataset file (`input`, `output`, `expected` and so on). Unknown fields become its
   * metadata. Paths such as `--input-field` are looked up in `source`, which defaults to the record given to `read`.
   */
  | { readonly row: Fields; readonly source?: Fields }
  /** Spans and log records. They are grouped into traces across all files, and each trace becomes a row. */
  | { readonly telemetry: ParsedRequest }
  /** Nested records. Each is matched against the active formats again, this one included. */
  | { readonly records: readonly unknown[] }
  /** The record is ignored on purpose. A warning counts such records under this plural noun: "archived items". */
  | { readonly ignored: string };

/** Makes `createReader` for a format that keeps nothing between records. */
export function statelessReader(read: FormatReader['read']): Format['createReader'] {
  return () => ({ read });
}
