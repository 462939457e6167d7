import { asList, type Fields, isFields } from '../../lib/json.js';
import { holdsRun } from '../names.js';
import { eachAlone, type Format } from './format.js';

const LISTS = new Set(
  'data rows records items examples cases tests results requests logs traces spans observations runs history'.split(
    ' ',
  ),
);

function listIn(record: Fields): readonly unknown[] | undefined {
  for (const key in record) {
    const list = LISTS.has(key) ? asList(record[key]) : undefined;
    if (list?.every(isFields) && (list.length > 0 || key === 'data')) return list;
  }
  return undefined;
}

/** An object around a list of records, such as a page of an API's answer. */
export const envelope: Format = {
  names: [],
  recognises: (record) => listIn(record) !== undefined && !holdsRun(record),
  open: eachAlone((record) => [{ records: listIn(record) ?? [] }]),
};
