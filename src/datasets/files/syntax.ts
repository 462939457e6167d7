/** A value in a file, why there is none at that place, or a remark on what was passed over there. */
export type FileRecord = { readonly place: string } & (
  | { readonly value: unknown }
  | { readonly problem: string }
  | { readonly note: string }
);

export interface SourceFile {
  readonly path: string;
  /** What messages call the file. */
  readonly name: string;
  /** Columns that the user has named, which help to find a table's header. */
  readonly columns?: readonly string[];
  onBytes?(count: number): void;
}

/** One way of writing values into a file. What the values mean is a `Format`'s business. */
export interface Syntax {
  /** For `--format`. */
  readonly names: readonly string[];
  readonly extensions: RegExp;
  read(source: SourceFile): Iterable<FileRecord>;
}
