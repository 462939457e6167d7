/** A value parsed from a file, a parse error, or a warning about something that was skipped. */
export type FileRecord = { readonly place: string } & (
  | { readonly value: unknown }
  | { readonly problem: string }
  | { readonly note: string }
);

export interface SourceFile {
  readonly path: string;
  /** The file's name in messages. */
  readonly name: string;
  /** Columns named by `--input-field` and similar flags, which help to find a table's header. */
  readonly columns?: readonly string[];
  onBytes?(count: number): void;
}

/** Parses a type of file, such as JSON or CSV, into values. A `Format` then decides what the values mean. */
export interface Syntax {
  /** The values of `--format` that select this syntax. */
  readonly names: readonly string[];
  readonly extensions: RegExp;
  read(source: SourceFile): Iterable<FileRecord>;
}
