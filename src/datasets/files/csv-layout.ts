import { fieldName, isKnownName } from '../names.js';
import { cellKind } from './cells.js';
import { parseLines, type TableRow } from './csv-lines.js';
import { decimalMarkOf } from './numerals.js';

export type CsvLayout = NonNullable<ReturnType<typeof findLayout>>;

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_ROWS_ABOVE_HEADER = 30;

/** Picks the delimiter and header row that yield the most known column names in a file's first lines. */
export function findLayout(lines: readonly string[], named: readonly string[] = []) {
  const wanted = named.map(fieldName);
  const isKnown = (cell: string) => wanted.includes(fieldName(cell)) || isKnownName(fieldName(cell));
  const [best] = DELIMITERS.flatMap((delimiter) => {
    const { rows } = parseLines(lines, 1, delimiter);
    return possibleHeaders(rows.slice(0, MAX_ROWS_ABOVE_HEADER), isKnown).map((each) => ({ ...each, delimiter, rows }));
  }).sort((a, b) => b.known - a.known || b.fit - a.fit);
  if (!best) return undefined;

  const { delimiter, header, rows } = best;
  const names = header.cells.map(fieldName);
  const columns = header.cells.map((title, index) => ({
    title: title || `column ${index + 1}`,
    kind: cellKind(title),
    firstOfName: title ? names.indexOf(fieldName(title)) : index,
  }));
  const numbers = columns.flatMap(({ kind }, index) =>
    kind === 'number' ? rows.map(({ cells }) => cells[index] ?? '') : [],
  );
  const shown = decimalMarkOf(numbers);
  // Semicolons suggest a decimal comma but do not prove it, so such a file gets no default decimal mark.
  const isPlain = delimiter !== ';' && !numbers.some((cell) => cell.includes(','));
  const mark = shown === undefined && isPlain ? '.' : (shown ?? undefined);
  // Columns after the last named one do not count towards the width.
  return { delimiter, header, columns, width: header.cells.findLastIndex(Boolean) + 1, mark };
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
