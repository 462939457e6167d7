import { stringify } from 'csv-stringify/sync';
import { stringifyJson } from '../../lib/exact-json.js';
import { type Fields, toText } from '../../lib/json.js';
import { escapeFormula } from './cells.js';

export async function* jsonLines(records: AsyncIterable<Fields>): AsyncIterable<string> {
  for await (const record of records) yield `${stringifyJson(record)}\n`;
}

/** Writes CSV. The header needs all records, so they are held in memory. The byte-order mark is for Excel. */
export async function* table(records: AsyncIterable<Fields>): AsyncIterable<string> {
  const all: Fields[] = [];
  for await (const record of records) all.push(record);
  const columns = [...new Set(all.flatMap((record) => Object.keys(record).filter((key) => record[key] !== undefined)))];
  const cells = all.map((record) =>
    columns.map((column) => (record[column] == null ? '' : escapeFormula(toText(record[column])))),
  );
  // Some locales split cells at semicolons. Quoting stops the text after one from becoming a formula cell.
  yield stringify([columns, ...cells], { bom: true, quoted_match: /[;\t\r]/ });
}
