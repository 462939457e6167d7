import { stringify } from 'csv-stringify/sync';
import { type Fields, toText } from '../../lib/json.js';
import { escapeFormula } from './cells.js';

/** Records as the text of a file. */
export type Writer = (records: AsyncIterable<Fields>) => AsyncIterable<string>;

export async function* jsonLines(records: AsyncIterable<Fields>): AsyncIterable<string> {
  for await (const record of records) yield `${JSON.stringify(record)}\n`;
}

/** The header needs every record's fields, so a table is held in memory. The byte-order mark tells Excel the encoding. */
export async function* table(records: AsyncIterable<Fields>): AsyncIterable<string> {
  const all: Fields[] = [];
  for await (const record of records) all.push(record);
  const columns = [...new Set(all.flatMap((record) => Object.keys(record).filter((key) => record[key] !== undefined)))];
  const cells = all.map((record) =>
    columns.map((column) => (record[column] == null ? '' : escapeFormula(toText(record[column])))),
  );
  // A spreadsheet in another locale splits at semicolons, and only quotes keep a formula after one inside its cell.
  yield stringify([columns, ...cells], { bom: true, quoted_match: /[;\t\r]/ });
}
