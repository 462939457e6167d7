import { stringifyJson } from '../lib/exact-json.js';
import type { Fields } from '../lib/json.js';
import { differingColumns } from './changes.js';
import { columnOf } from './condition.js';
import type { RowUpdate, StateDiff, TableRow } from './diff.js';
import { Inconclusive } from './inconclusive.js';

/** An insert has no `before`, and a delete no `after`. */
export interface Write {
  readonly table: string;
  readonly key: readonly string[];
  readonly before?: Fields | undefined;
  readonly after?: Fields | undefined;
}

export function identityOf(table: string, key: readonly string[], row: Fields): string {
  return stringifyJson([table, ...key.map((column) => columnOf(row, column))]);
}

/** Reduces ordered writes to their net change. A row whose key changes counts as one delete and one insert. */
export function netChange(writes: Iterable<Write>): StateDiff {
  const rows = new Map<string, { table: string; first: Fields | undefined; last: Fields | undefined }>();
  const record = (table: string, identity: string, before: Fields | undefined, after: Fields | undefined) => {
    const row = rows.get(identity) ?? { table, first: before, last: before };
    if (Boolean(row.last) !== Boolean(before)) throw new Inconclusive(`two rows of table ${table} have the same key`);
    // Another run may have written to the row in between, so only the columns that this write changed are applied.
    row.last =
      row.last && before && after ? { ...row.last, ...valuesOf(after, differingColumns(before, after)) } : after;
    rows.set(identity, row);
  };
  for (const { table, key, before, after } of writes) {
    const [was, is] = [before, after].map((row) => row && identityOf(table, key, row));
    if (was !== undefined) record(table, was, before, was === is ? after : undefined);
    if (is !== undefined && is !== was) record(table, is, undefined, after);
  }

  const diff = { inserts: [] as TableRow[], updates: [] as RowUpdate[], deletes: [] as TableRow[] };
  for (const { table: __table__, first, last } of rows.values()) {
    if (last && !first) diff.inserts.push({ ...withoutBytes(last), __table__ });
    else if (first && !last) diff.deletes.push({ ...withoutBytes(first), __table__ });
    else if (first && last && differingColumns(first, last).length > 0)
      diff.updates.push({ __table__, before: withoutBytes(first), after: withoutBytes(last, first) });
  }
  return diff;
}

function valuesOf(row: Fields, columns: readonly string[]): Fields {
  return Object.fromEntries(columns.map((column) => [column, columnOf(row, column)]));
}

/** Replaces binary values (hex, as in Postgres's JSON) with a placeholder that says if they differ from `earlier`. */
export function withoutBytes(row: Fields, earlier = row): Fields {
  return Object.fromEntries(
    Object.entries(row).map(([column, value]) => {
      if (typeof value !== 'string' || !/^\\x[\da-f]*$/.test(value)) return [column, value];
      return [column, (earlier[column] ?? value) === value ? '<binary_data>' : '<binary_data> (changed)'];
    }),
  );
}
