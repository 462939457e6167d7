import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { asList, type Fields, isFields } from '../lib/json.js';

export type TableRow = Fields & { readonly __table__: string };
export type RowUpdate = { readonly __table__: string; readonly before: Fields; readonly after: Fields };

/** The net change to a database. Each row has all of its columns. */
export type StateDiff = {
  readonly inserts: readonly TableRow[];
  readonly updates: readonly RowUpdate[];
  readonly deletes: readonly TableRow[];
};

const PARTS = ['inserts', 'updates', 'deletes'];

/** Throws on an invalid diff, because a misspelt list would read as "nothing happened" and pass some assertions. */
export function readDiff(given: unknown): StateDiff {
  const refuse = (problem: string): never => {
    throw new Error(`the state_diff is invalid: ${problem}`);
  };
  if (!isFields(given) || PARTS.every((part) => given[part] == null))
    return refuse('expected the lists inserts, updates and deletes');
  const stray = Object.keys(given).find((key) => !PARTS.includes(key) && Array.isArray(given[key]));
  if (stray !== undefined) refuse(`"${stray.slice(0, 40)}" is none of inserts, updates and deletes`);

  const [inserts, updates, deletes] = PARTS.map((part) => {
    const rows = asList(given[part] ?? []) ?? refuse(`${part} is not a list`);
    for (const [index, row] of rows.entries()) {
      if (!isFields(row) || typeof row.__table__ !== 'string') refuse(`${part}.${index} has no __table__`);
      else if (part === 'updates' && !(isFields(row.before) && isFields(row.after)))
        refuse(`${part}.${index} needs a before and an after`);
    }
    return rows;
  });
  // Rows passed in by a program may contain Dates. The round trip turns them into ISO text.
  return parseExactly(stringifyJson({ inserts, updates, deletes })) as StateDiff;
}
