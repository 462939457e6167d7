import { asFields, asList } from '../lib/json.js';
import type { StateDiff } from '../state-diff/diff.js';
import { Inconclusive } from '../state-diff/inconclusive.js';
import { netChange, type Write } from '../state-diff/net-change.js';
import { type Database, parseExactly, quoteTable } from './database.js';

export interface Audit {
  readonly table: string;
  /** The tables whose writes it records. If unset, those that have the trigger. */
  readonly tables?: readonly string[] | undefined;
  readonly max_rows: number;
}

/** What one trace wrote. `needed` are the tables about which something is asserted. */
export function readAudit(
  database: Database,
  audit: Audit,
  traceId: string,
  needed: readonly string[],
): Promise<StateDiff> {
  return database.read(async (reader) => {
    const query = `SELECT table_name, key_columns, old_row, new_row FROM ${quoteTable(audit.table)}
      WHERE trace_id = ${database.placeholder(1)} ORDER BY id`;
    const entries = await reader.select(query, [traceId], audit.max_rows + 1);
    if (entries.length > audit.max_rows)
      throw new Inconclusive(`the run made over ${audit.max_rows} writes (max_rows)`);

    // A table that nobody watches would look unchanged, whatever the run did to it.
    const watched = audit.tables ?? (await reader.auditedTables()) ?? [];
    const unwatched = needed.find((table) => !watched.includes(table));
    if (unwatched !== undefined) throw new Inconclusive(`table ${unwatched} is not audited`);
    if (watched.length === 0) throw new Inconclusive('no table is audited');

    return netChange(
      entries.map(({ table_name, key_columns, old_row, new_row }): Write => {
        const key = asList(fromJson(key_columns))?.map(String) ?? [];
        if (key.length === 0) throw new Inconclusive(`table ${table_name} has no primary key`);
        const [before, after] = [old_row, new_row].map((row) => asFields(fromJson(row)));
        const rows = [before, after].filter((row) => row !== undefined);
        if (rows.length === 0 || rows.some((row) => key.some((column) => !Object.hasOwn(row, column))))
          throw new Error(`an audit entry for ${table_name} has no row with its key_columns`);
        return { table: String(table_name), key, before, after };
      }),
    );
  });
}

function fromJson(value: unknown): unknown {
  try {
    return typeof value === 'string' ? parseExactly(value) : value;
  } catch {
    throw new Error('an audit entry is not valid JSON');
  }
}
