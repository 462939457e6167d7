import { messageOf } from '../../lib/errors.js';
import { asText, parseJson } from '../../lib/json.js';
import { readCell } from './cells.js';
import { type CsvLayout, findLayout } from './csv-layout.js';
import { parseLines, type TableRow } from './csv-lines.js';
import type { FileRecord, SourceFile, Syntax } from './syntax.js';
import { readLines } from './text.js';

/** A table as a spreadsheet saves it. Each row below the header becomes a record, with empty cells omitted. */
export const csv: Syntax = { names: ['csv', 'tsv'], extensions: /\.(csv|tsv)$/i, read };

const BLOCK_CHARACTERS = 2 ** 16;
/** A quote that is still open after this many characters is reported as an error. */
const MAX_ROW_CHARACTERS = 2 ** 25;
const QUOTE_ERRORS = {
  unclosed: 'a quote opens in this row and never closes',
  stray_quote: 'a quoted cell goes on after its closing quote. Close each quote, and write one inside a cell as ""',
};

function* read(source: SourceFile): Iterable<FileRecord> {
  const { name, columns } = source;
  const lines = readLines(source)[Symbol.iterator]();
  let block: string[] = [];
  let firstLine = 1;
  let layout: CsvLayout | undefined;
  try {
    for (let size = BLOCK_CHARACTERS, isLast = false; !isLast; ) {
      isLast = fill(block, lines, size);
      layout ??= findLayout(block, columns);
      const { rows, used, quoteError } = parseLines(block, firstLine, layout?.delimiter ?? ',');
      if (layout) {
        for (const row of rows) yield* readTableRow(row, layout, `${name}:${row.line}`);
        block = block.slice(used);
        firstLine += used;
      }
      size = layout && used > 0 ? BLOCK_CHARACTERS : 2 * size;
      if (quoteError && (quoteError !== 'unclosed' || isLast || size > MAX_ROW_CHARACTERS))
        return yield { place: `${name}:${firstLine}`, problem: QUOTE_ERRORS[quoteError] };
    }
  } finally {
    lines.return?.();
  }
}

/** Appends about `size` characters of lines to the block. Returns true at the end of the file. */
function fill(block: string[], lines: Iterator<string>, size: number): boolean {
  for (let added = 0; added < size; ) {
    const { done, value } = lines.next();
    if (done) return true;
    block.push(value);
    added += value.length + 1;
  }
  return false;
}

/** Older Langfuse exports encode every cell as JSON, so text cells have a second pair of quotes. */
function withoutJsonQuotes(cells: readonly string[]): readonly string[] {
  const isQuoted = (cell: string) => cell.startsWith('"');
  if (cells.filter(isQuoted).length < 3 || cells.some((cell) => cell && parseJson(cell) === undefined)) return cells;
  return cells.map((cell) => (isQuoted(cell) ? (asText(parseJson(cell)) ?? '') : cell));
}

function* readTableRow({ line, cells }: TableRow, layout: CsvLayout, place: string): Iterable<FileRecord> {
  const { header, width } = layout;
  // Concatenated files repeat their header.
  const isHeader = line === header.line || (width > 1 && header.cells.every((title, index) => title === cells[index]));
  if (!cells.some(Boolean)) return;
  try {
    if (line < header.line) {
      if (!/^sep=/i.test(cells[0] ?? ''))
        yield { place, note: `this is above the header on line ${header.line}, and is left out` };
    } else if (!isHeader) yield { place, value: recordOf(withoutJsonQuotes(cells), layout) };
  } catch (error) {
    yield { place, problem: messageOf(error) };
  }
}

function recordOf(cells: readonly string[], { columns, width, delimiter, mark }: CsvLayout): Record<string, unknown> {
  const isLong = cells.findLastIndex(Boolean) >= width;
  if (isLong || cells.length < width) {
    const advice = isLong
      ? `Name every column, and put quotes around a cell that holds ${JSON.stringify(delimiter)}`
      : 'Give it a cell for each column, or remove it';
    throw new Error(`this row has ${cells.length} cell(s), and the header names ${width}. ${advice}`);
  }
  if (isTotal(cells, width)) throw new Error('this looks like a row of totals, not a run. Remove it');

  const record: Record<string, unknown> = {};
  for (const [index, { title, kind, firstOfName }] of columns.entries()) {
    try {
      // pandas can write its index under the name of an existing column, so identical duplicates are allowed.
      if (cells[firstOfName] !== cells[index])
        throw new Error(`columns ${firstOfName + 1} and ${index + 1} have this name, and differ. Rename one`);
      const value = readCell(cells[index] ?? '', kind, mark);
      if (value !== undefined) record[title] = value;
    } catch (error) {
      throw new Error(`${title}: ${messageOf(error)}`);
    }
  }
  return record;
}

function isTotal(cells: readonly string[], width: number): boolean {
  if (!/^((grand |sub)?totals?|sum|average|mean):?$/i.test(cells.find(Boolean) ?? '')) return false;
  const [, ...figures] = cells.filter(Boolean);
  return cells.slice(0, width).includes('') && figures.every((cell) => /^[$\d\s.,%-]+$/.test(cell));
}
