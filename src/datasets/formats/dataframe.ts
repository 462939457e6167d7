import { asFields, asList, dig, type Fields, isFields } from '../../lib/json.js';
import { NAMES_BY_FIELD } from '../names.js';
import { type Format, statelessReader } from './format.js';

const isSplit = ({ columns, data }: Fields) => Array.isArray(columns) && asList(data)?.every(Array.isArray) === true;

/** Each column maps index labels to values. The labels are numbers, except that Phoenix uses span ids. */
function isByColumn(record: Fields): boolean {
  for (const column in record) if (!isFields(record[column])) return false;
  const index = Object.keys(asFields(Object.values(record)[0]) ?? {});
  return index.length > 0 && ('context.span_id' in record || index.every((label) => /^\d+$/.test(label)));
}

/** Each column is a list, as Ragas and Hugging Face write it. A row whose input is a message list must not match. */
function isByList(record: Fields): boolean {
  for (const column in record) if (!Array.isArray(record[column])) return false;
  const columns = Object.values(record) as unknown[][];
  const questions = (NAMES_BY_FIELD.get('input') ?? []).flatMap((name) => asList(record[name]) ?? []);
  return (
    columns.length > 1 &&
    columns.every(({ length }) => length === questions.length) &&
    questions.every((each) => typeof each === 'string')
  );
}

/** The output of pandas' `to_json` with the default or `split` orient. `records` and `table` are lists already. */
export const dataframe: Format = {
  names: [],
  matches: (record) => isSplit(record) || isByColumn(record) || isByList(record),
  createReader: statelessReader((frame) => {
    const zip = (columns: readonly unknown[], cell: (column: string, at: number) => unknown) =>
      Object.fromEntries(columns.map((column, at) => [column, cell(String(column), at)]));
    const records = isSplit(frame)
      ? (asList(frame.data) ?? []).map((cells) => zip(asList(frame.columns) ?? [], (_, at) => dig(cells, at)))
      : Object.keys(Object.values(frame)[0] ?? {}).map((label) =>
          zip(Object.keys(frame), (column) => dig(frame, column, label)),
        );
    return [{ records }];
  }),
};
