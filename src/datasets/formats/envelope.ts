import { asList, type Fields, isFields } from '../../lib/json.js';
import { hasRunFields } from '../names.js';
import { type Format, statelessReader } from './format.js';

const LIST_KEYS =
  /^(data|rows|records|items|examples|cases|tests|results|requests|logs|traces|spans|observations|runs|history)$/;

function listIn(record: Fields): readonly unknown[] | undefined {
  for (const key in record) {
    const list = LIST_KEYS.test(key) ? asList(record[key]) : undefined;
    if (list?.every(isFields) && (list.length > 0 || key === 'data')) return list;
  }
  return undefined;
}

/** An object that wraps a list of records, such as one page of an API response. */
export const envelope: Format = {
  names: [],
  matches: (record) => listIn(record) !== undefined && !hasRunFields(record),
  createReader: statelessReader((record) => [{ records: listIn(record) ?? [] }]),
};
