import pg from 'pg';
import { codeOf, messageOf } from '../lib/errors.js';
import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { type Fields, isFields } from '../lib/json.js';
import { asSubquery, type Database, quoteTable, REPEATED_COLUMN, type Reader } from './database.js';

/** Lists tables under the names that `config/audit.sql` records: without the schema if it is `public`. */
const TABLE_NAMES = `SELECT CASE nspname WHEN 'public' THEN relname::text ELSE nspname || '.' || relname END AS name
  FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE NOT relispartition`;
const PRIMARY_KEY_QUERY = `SELECT array(
    SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid
    AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) WHERE indrelid = found AND indisprimary
  ) AS key FROM to_regclass($1) AS found WHERE found IS NOT NULL`;

export function openPostgres(url: string, timeout: number): Database {
  const pool = new pg.Pool({
    connectionString: url,
    max: 1,
    connectionTimeoutMillis: timeout,
    query_timeout: timeout + 1000,
    fallback_application_name: 'evalcol',
  } as pg.PoolConfig);
  // Error events can be ignored: the pool replaces a broken connection, and the read that was using it rejects.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  return {
    placeholder: (position) => `$${position}`,
    async read(work) {
      const client = await pool.connect().catch(throwConnectionError);
      try {
        await client.query(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL timezone = 'UTC';
          SET LOCAL bytea_output = 'hex'; SET LOCAL statement_timeout = ${Math.ceil(timeout)}`);
        return await work(readerOf(client));
      } finally {
        await client.query('ROLLBACK').then(
          () => client.release(),
          (error) => client.release(error),
        );
      }
    },
    close: () => pool.end(),
  };
}

export function throwConnectionError(error: unknown): never {
  throw new Error(`cannot connect to the database: ${messageOf(error) || codeOf(error)}`);
}

/** The driver would write an object with `JSON.stringify`, and so a `bigint` in it as text. */
function toPostgres(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toPostgres);
  return isFields(value) ? stringifyJson(value) : value;
}

function readerOf(client: pg.PoolClient): Reader {
  const run = (text: string, parameters: readonly unknown[]) => {
    // The extended protocol allows only one statement, so a query cannot end the read-only transaction.
    const request = { text, values: parameters.map(toPostgres), queryMode: 'extended' };
    return client.query<{ row: string }>(request).catch((error) => {
      // Errors of SQLSTATE class 22 (bad data) quote the value, which may be private.
      const isBadData = String(codeOf(error)).startsWith('22');
      throw new Error(`the query failed: ${isBadData ? messageOf(error).replace(/".*"/s, '"…"') : messageOf(error)}`);
    });
  };
  const select: Reader['select'] = async (query, parameters, limit) => {
    const { fields } = await run(`SELECT * FROM ${asSubquery(query)} LIMIT 0`, parameters);
    if (new Set(fields.map(({ name }) => name)).size < fields.length)
      throw new Error(`the query failed: ${REPEATED_COLUMN}`);
    const { rows } = await run(
      `SELECT to_jsonb(found.*)::text AS row FROM ${asSubquery(query)} LIMIT ${limit}`,
      parameters,
    );
    return rows.map(({ row }) => parseExactly(row) as Fields);
  };
  const namesWhere = async (condition: string) =>
    (await select(`${TABLE_NAMES} AND ${condition}`, [], 100_000)).map(({ name }) => String(name));
  return {
    select,
    keyOf: async (table) => (await select(PRIMARY_KEY_QUERY, [quoteTable(table)], 1))[0]?.key as string[] | undefined,
    tables: () => namesWhere(`relkind IN ('r', 'p') AND nspname !~ '^(pg_|information_schema$)'`),
    auditedTables: () =>
      namesWhere(
        `pg_class.oid IN (SELECT tgrelid FROM pg_trigger WHERE tgname = 'evalcol_audit' AND tgenabled IN ('O', 'A'))`,
      ),
  };
}
