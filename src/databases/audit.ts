import { z } from 'zod';
import { names } from '../component/settings.js';
import { parseExactly } from '../lib/exact-json.js';
import { asFields, asList } from '../lib/json.js';
import type { StateDiff } from '../state-diff/diff.js';
import { Inconclusive } from '../state-diff/inconclusive.js';
import { netChange, type Write } from '../state-diff/net-change.js';
import { type Database, type DatabaseAccess, isPostgres, quoteTable } from './database.js';
import { snapshotSettings } from './snapshot.js';

export const auditSettings = z
  .strictObject({
    database: snapshotSettings.database,
    table: z.string().min(1).default('evalcol_audit').describe('The name of the audit table.'),
    tables: names
      .optional()
      .describe('The tables whose writes are audited. By default, those with the trigger from `config/audit.sql`.'),
    max_rows: z.int().positive().default(10_000).describe('With more writes in a run, its score is skipped.'),
  })
  .refine(({ database, tables }) => tables || isPostgres(database.reveal()), {
    path: ['tables'],
    message: 'is required for SQLite: list the tables whose writes are recorded',
  });

export type AuditPlan = Omit<z.output<typeof auditSettings>, 'database'> & DatabaseAccess;

/** Returns the net change that one trace made. `needed` lists the tables that assertions refer to. */
export function readAudit(
  database: Database,
  audit: AuditPlan,
  traceId: string,
  needed: readonly string[],
): Promise<StateDiff> {
  return database.read(async (reader) => {
    const query = `SELECT table_name, key_columns, old_row, new_row FROM ${quoteTable(audit.table)}
      WHERE trace_id = ${database.placeholder(1)} ORDER BY id`;
    const entries = await reader.select(query, [traceId], audit.max_rows + 1);
    if (entries.length > audit.max_rows)
      throw new Inconclusive(`the run made over ${audit.max_rows} writes (max_rows)`);

    // A table that is not audited would look unchanged, whatever the run did to it.
    const audited = audit.tables ?? (await reader.auditedTables()) ?? [];
    const unaudited = needed.find((table) => !audited.includes(table));
    if (unaudited !== undefined) throw new Inconclusive(`table ${unaudited} is not audited`);
    if (audited.length === 0) throw new Inconclusive('no table is audited');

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
