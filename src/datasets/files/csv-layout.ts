import { fieldName, isKnownName } from '../names.js';
import { cellKind } from './cells.js';
import { parseLines, type TableRow } from './csv-lines.js';
import { type DecimalMark, decimalMarkOf } from './numerals.js';

export interface CsvLayout {
  readonly delimiter: string;
  readonly header: TableRow;
  readonly mark: DecimalMark | undefined;
}

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_ROWS_ABOVE_HEADER = 30;

/** Picks the delimiter and header row that yield the most known column names in a file's first lines. */
export function findLayout(lines: readonly string[], named: readonly string[] = []): CsvLayout | undefined {
  const wanted = named.map(fieldName);
  const isKnown = (cell: string) => wanted.includes(fieldName(cell)) || isKnownName(fieldName(cell));
  const [best] = DELIMITERS.flatMap((delimiter) => {
    const { rows } = parseLines(lines, 1, delimiter);
    return possibleHeaders(rows.slice(0, MAX_ROWS_ABOVE_HEADER), isKnown).map((each) => ({ ...each, delimiter, rows }));
  }).sort((a, b) => b.known - a.known || b.fit - a.fit);
  if (!best) return undefined;

  const { delimiter, header, rows } = best;
  const numbers = header.cells.flatMap((column, index) =>
    cellKind(column) === 'number' ? rows.map(({ cells }) => cells[index] ?? '') : [],
  );
  const shown = decimalMarkOf(numbers);
  // Semicolons suggest a decimal comma but do not prove it, so such a file gets no default decimal mark.
  const isPlain = delimiter !== ';' && !numbers.some((cell) => cell.includes(','));
  return { delimiter, header, mark: shown === undefined && isPlain ? '.' : (shown ?? undefined) };
}

/** Titles and notes above a header are narrower than the header. `fit` counts the rows of the same length. */
function possibleHeaders(rows: readonly TableRow[], isKnown: (cell: string) => boolean) {
  let widest = 0;
  return rows.flatMap((header, index) => {
    const { cells } = header;
    const names = new Set(cells.filter(Boolean));
    const known = [...names].filter(isKnown).length;
    const isPossible = names.size > widest || (names.size === widest && known === widest && known > 0);
    widest = Math.max(widest, names.size);
    const fit = names.size > 1 ? rows.slice(index).filter((row) => row.cells.length === cells.length).length : 0;
    return isPossible ? [{ header, known, fit }] : [];
  });
}
