import { z } from 'zod';
import { names, wait } from '../component/settings.js';
import type { Fields } from '../lib/json.js';
import type { StateDiff } from '../state-diff/diff.js';
import { Inconclusive } from '../state-diff/inconclusive.js';
import { identityOf, netChange, type Write } from '../state-diff/net-change.js';
import { databaseSetting, quoteTable, type Reader } from './database.js';
import { openDatabase } from './open.js';

export const snapshotSettings = {
  database: databaseSetting.describe('A `postgres://` URL, or an SQLite file.'),
  tables: z
    .union(
      [names, z.record(z.string(), names.nullable())],
      'expected a list of tables, or a map from table to key columns',
    )
    .transform((given) => (Array.isArray(given) ? given.map((table) => [table, null] as const) : Object.entries(given)))
    .refine((tables) => tables.length > 0, 'must not be empty')
    .optional()
    .describe('The tables to read, or a map from each table to its key columns. By default, all tables.'),
  max_rows: z.int().positive().default(100_000).describe('With more rows in all, the score is skipped.'),
  max_age: wait.prefault('10m').describe('A snapshot that is not finished within this time is abandoned.'),
};

const optionsSchema = z.strictObject({ ...snapshotSettings, timeout: wait.prefault('30s') });
export type SnapshotOptions = z.input<typeof optionsSchema>;
export type SnapshotPlan = Omit<z.output<typeof optionsSchema>, 'database'> & { readonly database: string };

export interface Snapshot {
  /** The tables that the snapshot covers. */
  readonly tables: readonly string[];
  /** Returns the changes since the start. Rejects with `Inconclusive` if they cannot be attributed to one run. */
  finish(): Promise<StateDiff>;
}

interface DatabaseContents {
  readonly keys: ReadonlyMap<string, readonly string[]>;
  /** Keyed by `identityOf`. */
  readonly rows: ReadonlyMap<string, { readonly table: string; readonly row: Fields }>;
}

/** A snapshot that overlaps another is useless, so it drops its rows. */
type Unfinished = { readonly database: string; isAlone: boolean; before?: DatabaseContents | undefined };
const unfinished = new Set<Unfinished>();

/** Reads a database now, to compare it after a run. The options take the same form as in the YAML config. */
export async function startSnapshot(options: SnapshotOptions): Promise<Snapshot> {
  const { data, error } = optionsSchema.safeParse(options);
  if (error) throw new TypeError(`startSnapshot: ${z.prettifyError(error)}`);
  return beginSnapshot({ ...data, database: data.database.reveal() });
}

export async function beginSnapshot(plan: SnapshotPlan): Promise<Snapshot> {
  const others = [...unfinished].filter(({ database }) => database === plan.database);
  for (const other of others) Object.assign(other, { isAlone: false, before: undefined });
  const own: Unfinished = { database: plan.database, isAlone: others.length === 0 };
  unfinished.add(own);
  const expiry = setTimeout(() => end(), plan.max_age).unref();
  const end = () => {
    clearTimeout(expiry);
    unfinished.delete(own);
    own.before = undefined;
  };

  const first = await read(plan).catch((error) => {
    end();
    throw error;
  });
  if (own.isAlone) own.before = first;
  return {
    tables: [...first.keys.keys()],
    async finish() {
      try {
        if (!unfinished.has(own)) throw new Inconclusive('the snapshot was finished already, or is past its max_age');
        const after = own.before && (await read(plan, own.before));
        if (!own.before || !after)
          throw new Inconclusive("another run's snapshot overlapped this one, so their changes are mixed");
        return netChange(writesBetween(own.before, after));
      } finally {
        end();
      }
    },
  };
}

async function read(plan: SnapshotPlan, earlier?: DatabaseContents): Promise<DatabaseContents> {
  const database = await openDatabase(plan);
  try {
    return await database.read(async (reader) => {
      const keys = await keysOf(reader, plan);
      if (earlier && String([...earlier.keys].sort()) !== String([...keys].sort()))
        throw new Inconclusive('the run created or dropped a table, or changed a key');
      const rows = new Map<string, { table: string; row: Fields }>();
      for (const [table, key] of keys) {
        const room = plan.max_rows - rows.size;
        const found = await reader.select(`SELECT * FROM ${quoteTable(table)}`, [], room + 1);
        if (found.length > room) throw new Inconclusive(`the tables have over ${plan.max_rows} rows (max_rows)`);
        const absent = key.find((column) => found.some((row) => !Object.hasOwn(row, column)));
        if (absent !== undefined) throw new Error(`table ${table} has no column ${absent}`);
        for (const row of found) {
          const identity = identityOf(table, key, row);
          if (rows.has(identity)) throw new Inconclusive(`two rows of table ${table} have the same key`);
          rows.set(identity, { table, row });
        }
      }
      return { keys, rows };
    });
  } finally {
    await database.close();
  }
}

async function keysOf(reader: Reader, { tables }: SnapshotPlan): Promise<DatabaseContents['keys']> {
  const keys = new Map<string, readonly string[]>();
  for (const [table, given] of tables ?? (await reader.tables()).map((each) => [each, null] as const)) {
    const key = given?.length ? given : await reader.keyOf(table);
    if (!key) throw new Error(`there is no table ${table}`);
    if (key.length === 0) throw new Inconclusive(`table ${table} has no primary key. Name its key columns in "tables"`);
    keys.set(table, key);
  }
  if (keys.size === 0) throw new Inconclusive('the database has no tables');
  return keys;
}

function* writesBetween(before: DatabaseContents, after: DatabaseContents): Iterable<Write> {
  for (const [identity, { table }] of new Map([...before.rows, ...after.rows])) {
    const key = before.keys.get(table) ?? [];
    yield { table, key, before: before.rows.get(identity)?.row, after: after.rows.get(identity)?.row };
  }
}
