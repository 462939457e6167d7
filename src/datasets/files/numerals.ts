// A spreadsheet saves numbers in its locale's format, and nothing in the file names the locale.

export type DecimalMark = '.' | ',';

const SPELLINGS: Readonly<Record<DecimalMark, RegExp>> = {
  '.': /^-?(\d*|[1-9]\d{0,2}([,'’\s]\d{3})+)(\.\d+)?(e[+-]?\d+)?$/i,
  ',': /^-?(\d*|[1-9]\d{0,2}([.'’\s]\d{3})+)(,\d+)?(e[+-]?\d+)?$/i,
};

function valueWith(mark: DecimalMark, cell: string): number | undefined {
  const text = cell.replace(/^\$\s*|(?<!\s)\s*\$$/, '');
  if (!/\d/.test(text) || !SPELLINGS[mark].test(text)) return undefined;
  return Number(text.replace(mark === '.' ? /[,'’\s]/g : /[.'’\s]/g, '').replace(',', '.'));
}

/** Infers the decimal mark from unambiguous numbers. Returns undefined if there are none, and null if they differ. */
export function decimalMarkOf(cells: readonly string[]): DecimalMark | null | undefined {
  const hasPoint = cells.some((cell) => valueWith('.', cell) !== undefined && valueWith(',', cell) === undefined);
  const hasComma = cells.some((cell) => valueWith(',', cell) !== undefined && valueWith('.', cell) === undefined);
  if (hasPoint && hasComma) return null;
  return hasPoint ? '.' : hasComma ? ',' : undefined;
}

/** Throws if the cell is not a number, or if it is ambiguous, such as 1,200, and the decimal mark is unknown. */
export function readNumeral(cell: string, mark: DecimalMark | undefined): number {
  const [withPoint, withComma] = [valueWith('.', cell), valueWith(',', cell)];
  const value = withPoint ?? withComma;
  if (value === undefined) throw new Error('expected a number, with no unit');
  if (withPoint === undefined || withComma === undefined || withPoint === withComma) return value;
  if (mark) return mark === '.' ? withPoint : withComma;
  throw new Error(
    `${cell} may mean ${withPoint} or ${withComma}. Write it with no thousands mark, and not with exactly three decimals`,
  );
}
