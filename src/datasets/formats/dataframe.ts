import { asFields, asList, dig, type Fields, isFields } from '../../lib/json.js';
import { ALIASES } from '../names.js';
import { type Format, statelessReader } from './format.js';

const isSplit = ({ columns, data }: Fields) => Array.isArray(columns) && asList(data)?.every(Array.isArray) === true;

/** Each column is an object by index. That is a number, except in Phoenix's frames, which go by span id. */
function isByColumn(record: Fields): boolean {
  for (const column in record) if (!isFields(record[column])) return false;
  const index = Object.keys(asFields(Object.values(record)[0]) ?? {});
  return index.length > 0 && ('context.span_id' in record || index.every((label) => /^\d+$/.test(label)));
}

/** Each column is a list, as Ragas and Hugging Face write them. One question that is a list of messages is not that. */
function isByList(record: Fields): boolean {
  for (const column in record) if (!Array.isArray(record[column])) return false;
  const columns = Object.values(record) as unknown[][];
  const questions = ['input', ...(ALIASES.input ?? [])].flatMap((name) => asList(record[name]) ?? []);
  return (
    columns.length > 1 &&
    columns.every(({ length }) => length === questions.length) &&
    questions.every((each) => typeof each === 'string')
  );
}

/** pandas' `to_json`, in its default orient and in `split`. The orients `records` and `table` are lists already. */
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
