import { randomBytes } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import type { Client } from 'pg';
import { messageOf, SetupError } from '../../lib/errors.js';
import { stringifyJson } from '../../lib/exact-json.js';
import type { Fields } from '../../lib/json.js';
import { isPostgres, quoteName, quoteTable } from '../database.js';
import { readSeed, type Seed, type SeedLayout } from './seed.js';
import type { SuiteTest } from './suite.js';

// This is the only code in `databases/` that writes, and it writes only to databases that it created.

export interface TestDatabaseOptions extends SeedLayout {
  /** A Postgres URL whose role may create databases. If unset, the database is a temporary SQLite file. */
  readonly server?: string | undefined;
}

export interface TestDatabase {
  /** The database's URL, with the server's credentials, or the path of its file. */
  readonly database: string;
  /** The name to pass to `dropTestDatabase`. It contains no secret. */
  readonly name: string;
  drop(): Promise<void>;
}

const OWN_NAME = /^evalcol_test_[\da-f]{16}(\.db)?$/;

/** Creates a new database for one test, and loads the test's seed into it. */
export async function createTestDatabase(test: SuiteTest, options: TestDatabaseOptions = {}): Promise<TestDatabase> {
  const { server } = options;
  const seed = readSeed(test, options);
  const id = `evalcol_test_${randomBytes(8).toString('hex')}`;
  const name = server ? id : join(tmpdir(), `${id}.db`);
  if (server)
    await withClient(server, (client) => client.query(`CREATE DATABASE ${id} TEMPLATE template0 ENCODING 'UTF8'`));
  const database = server ? server.replace(/^(\w+:\/\/[^/?]*)[^?]*/, `$1/${id}`) : name;
  const drop = () => dropTestDatabase(name, options);
  try {
    await (server ? withClient(database, (client) => seedPostgres(client, seed)) : seedSqlite(database, seed));
  } catch (error) {
    await drop();
    throw new SetupError(`Cannot load ${test.seed}: ${messageOf(error)}`);
  }
  return { database, name, drop };
}

export async function dropTestDatabase(name: string, { server }: TestDatabaseOptions = {}): Promise<void> {
  if (!OWN_NAME.test(basename(name))) throw new SetupError('That is not the name of a database that evalcol created');
  if (name.endsWith('.db')) {
    if (!existsSync(name)) throw new SetupError(`There is no file ${name}`);
    for (const suffix of ['', '-wal', '-shm', '-journal']) await rm(name + suffix, { force: true });
  } else if (server)
    await withClient(server, (client) => client.query(`DROP DATABASE ${quoteName(name)} WITH (FORCE)`));
  else throw new SetupError('Name the Postgres server that holds it, with --server');
}

async function withClient(url: string, work: (client: Client) => Promise<unknown>): Promise<void> {
  if (!isPostgres(url)) throw new SetupError('The server must be a postgres:// URL');
  const [{ default: pg }, { throwConnectionError }] = await Promise.all([import('pg'), import('../postgres.js')]);
  let client: Client | undefined;
  try {
    client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 30_000 }).on('error', () => {});
    await client.connect().catch(throwConnectionError);
    await work(client);
  } catch (error) {
    throw new SetupError(messageOf(error));
  } finally {
    await client?.end();
  }
}

/** Each row names only its own columns, so that the others get their defaults. */
async function insertAll({ rows }: Seed, insert: (table: string, columns: string, row: Fields) => unknown) {
  for (const [table, own] of Object.entries(rows)) {
    for (const [index, row] of own.entries()) {
      try {
        await insert(quoteTable(table), Object.keys(row).map(quoteName).join(', '), row);
      } catch (error) {
        throw new Error(`${table}, row ${index + 1}: ${messageOf(error)}`);
      }
    }
  }
}

async function seedPostgres(client: Client, seed: Seed): Promise<void> {
  await client.query(seed.schema);
  // A schema from pg_dump starts by emptying the search path.
  await client.query('RESET search_path; BEGIN; SET CONSTRAINTS ALL DEFERRED');
  await insertAll(seed, (table, columns, row) =>
    client.query(
      `INSERT INTO ${table} (${columns}) OVERRIDING SYSTEM VALUE SELECT ${columns} FROM jsonb_populate_record(NULL::${table}, $1)`,
      [stringifyJson(row)],
    ),
  );
  // Sequences are advanced past the seed's ids, which the agent's first insert would otherwise collide with.
  const { rows: counters } = await client.query<{ statement: string }>(`
    SELECT format('SELECT setval(%L, max(%I)) FROM %s HAVING max(%2$I) > 0', counter, column_name, relation) AS statement
    FROM information_schema.columns, format('%I.%I', table_schema, table_name) AS relation,
      pg_get_serial_sequence(relation, column_name) AS counter
    WHERE table_schema NOT IN ('pg_catalog', 'information_schema') AND counter IS NOT NULL`);
  await client.query([...counters.map(({ statement }) => statement), 'COMMIT'].join(';'));
}

async function seedSqlite(file: string, seed: Seed): Promise<void> {
  const [{ default: Sqlite }, { toSqlite }] = await Promise.all([import('libsql'), import('../sqlite.js')]);
  writeFileSync(file, '', { flag: 'wx', mode: 0o600 });
  const connection = new Sqlite(file);
  try {
    connection.exec(seed.schema);
    connection.exec('BEGIN; PRAGMA defer_foreign_keys = ON');
    await insertAll(seed, (table, columns, row) => {
      const values = Object.values(row).map(toSqlite);
      return connection.prepare(`INSERT INTO ${table} (${columns}) VALUES (${values.map(() => '?')})`).run(values);
    });
    connection.exec('COMMIT');
  } finally {
    connection.close();
  }
}
