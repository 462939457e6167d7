import type { Fields } from '../../lib/json.js';
import type { ParsedRequest } from '../../otlp/request.js';

/** What a record turns out to hold. */
export type Found =
  /** A dataset's record. `source` is where `--input-field` and the like are looked for, if not in the record read. */
  | { readonly row: Fields; readonly source?: Fields }
  | { readonly telemetry: ParsedRequest }
  /** Others, each to be recognised in its turn. */
  | { readonly records: readonly unknown[] }
  /** What it is, in the plural, for a warning that counts them. */
  | { readonly leftOut: string };

export interface FormatReader {
  /** Throws to say what is wrong with the record, without quoting it. */
  read(record: Fields, place: string): Iterable<Found>;
  /** For a format that joins records, from whichever files: what they make, once all have been read. */
  finish?(): Iterable<{ readonly place: string; make(): Found }>;
}

/** One tool's way of recording runs. Each record is recognised by itself, so a file may mix formats. */
export interface Format {
  /** For `--format`. With none, the format only unpacks records, and always applies. */
  readonly names: readonly string[];
  /** `isNamed` when the user has asked for this format, so that a record need not prove itself. */
  recognises(record: Fields, isNamed: boolean): boolean;
  open(): FormatReader;
}

/** For a format whose records stand alone. */
export function eachAlone(read: FormatReader['read']): Format['open'] {
  return () => ({ read });
}
