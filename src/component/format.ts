import type { Fields } from '../lib/json.js';

/** Converts the user's own records into a format that evalcol reads, such as rows or spans. */
export interface Adapter {
  /** Splits a file's text into records. This is needed only for files that are not JSON, CSV or YAML. */
  parse?(text: string): Iterable<unknown>;
  /** Returns one record, several, or none. A file may be read twice, so the result must be deterministic. */
  read(record: Fields): Fields | readonly Fields[] | null | undefined;
}

/** A plug-in's file format is an adapter with a name, and with ways to be detected. */
export interface FormatDefinition extends Adapter {
  /** The value of `--format` that selects the format. */
  readonly type: string;
  /** Without `--format`, the format reads every file whose name has one of these endings, such as `.log`. */
  readonly extensions?: readonly string[];
  /** Without `--format`, the format reads every record for which this is true, in any file. */
  matches?(record: Fields): boolean;
}

export const defineAdapter = (adapter: Adapter) => adapter;
export const defineFormat = (definition: FormatDefinition) => definition;
