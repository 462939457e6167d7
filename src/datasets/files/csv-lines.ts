import { type Options, parse } from 'csv-parse/sync';

/** The cells of one row of a table, and the line where it begins. */
export interface TableRow {
  readonly line: number;
  readonly cells: readonly string[];
}

interface ParsedLines {
  readonly rows: readonly TableRow[];
  /** The number of lines that `rows` cover. */
  readonly used: number;
  /** Why the next row could not be read. An `unclosed` quote may still close in lines that are not yet read. */
  readonly quoteError: 'unclosed' | 'stray_quote' | undefined;
}

/** Parses lines into rows, stopping at the first quoting error. */
export function parseLines(lines: readonly string[], firstLine: number, delimiter: string): ParsedLines {
  // A quote inside an unquoted cell, as in 5" disk, is an ordinary character.
  const { records, quoteError } = parseUntilError(lines, { delimiter, relax_quotes: true });
  const rows: TableRow[] = [];
  let used = 0;
  for (const record of records) {
    const length = record.reduce((sum, cell) => sum + (cell.includes('\n') ? cell.split('\n').length - 1 : 0), 1);
    // With `relax_quotes`, an unclosed quote could swallow the next rows, so such a row is parsed again strictly.
    const mayBeUnclosed = length > 1 && record.some((cell) => cell.startsWith('"'));
    if (mayBeUnclosed && parseUntilError(lines.slice(used, used + length), { delimiter }).quoteError)
      return { rows, used, quoteError: 'stray_quote' };
    rows.push({ line: firstLine + used, cells: record.map((cell) => cell.trim()) });
    used += length;
  }
  return { rows, used, quoteError };
}

function parseUntilError(lines: readonly string[], options: Options) {
  let first: { readonly code: string; readonly before: number } | undefined;
  const records: string[][] = parse(`${lines.join('\n')}\n`, {
    ...options,
    record_delimiter: '\n',
    trim: true,
    relax_column_count: true,
    skip_records_with_error: true,
    on_skip(error) {
      first ??= { code: String(error?.code), before: Number(error?.records) };
      return undefined;
    },
  });
  if (!first) return { records, quoteError: undefined };
  const quoteError = first.code === 'CSV_QUOTE_NOT_CLOSED' ? 'unclosed' : 'stray_quote';
  return { records: records.slice(0, first.before), quoteError } as const;
}
