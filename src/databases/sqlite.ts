import { statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import Sqlite from 'libsql';
import { messageOf } from '../lib/errors.js';
import { exactInteger, parseExactly, stringifyJson } from '../lib/exact-json.js';
import { dig, parseJson } from '../lib/json.js';
import { asSubquery, type Database, quoteName, REPEATED_COLUMN, type Reader } from './database.js';

type Connection = InstanceType<typeof Sqlite>;

export function openSqlite(path: string, timeout: number): Database {
  let open: { readonly connection: Connection; readonly inode: number } | undefined;
  const close = async () => {
    open?.connection.close();
    open = undefined;
  };
  return {
    placeholder: (position) => `?${position}`,
    async read(work) {
      const inode = statSync(path, { throwIfNoEntry: false })?.ino;
      if (inode === undefined) throw new Error('cannot connect to the database: there is no such SQLite file');
      // A test run may have replaced the file.
      if (open?.inode !== inode) await close();
      open ??= { connection: new Sqlite(`${pathToFileURL(path)}?mode=ro`), inode };
      const { connection } = open;
      connection.exec(`PRAGMA busy_timeout = ${Math.ceil(timeout)}; PRAGMA query_only = ON; BEGIN`);
      try {
        return await work(readerOf(connection));
      } finally {
        if (connection.inTransaction) connection.exec('ROLLBACK');
      }
    },
    close,
  };
}

function readerOf(connection: Connection): Reader {
  const select: Reader['select'] = async (query, parameters, limit) => {
    let isBound = false;
    try {
      const columns = connection.prepare(`SELECT * FROM ${asSubquery(query)}`).columns();
      if (columns.some(({ name }) => name.endsWith(':1'))) throw new Error(REPEATED_COLUMN);
      isBound = parameters.length > 0;
      const decoder = new TextDecoder(String(dig(connection.prepare('PRAGMA encoding').get(), 'encoding')));
      const rows = connection
        .prepare(
          `SELECT ${columns.map(({ name }) => selectSafely(quoteName(name)))} FROM ${asSubquery(query)} LIMIT ${limit}`,
        )
        .safeIntegers(true)
        .raw(true)
        .all(parameters.map(toSqlite)) as unknown[][];
      const decoded = (value: unknown) => (value instanceof Uint8Array ? decoder.decode(value) : value);
      return rows.map((row) =>
        Object.fromEntries(columns.map(({ name, type }, at) => [name, fromSqlite(decoded(row[at]), type ?? '')])),
      );
    } catch (error) {
      // Once values are bound, an error's details may quote them, so only the start of its message is kept.
      const message = isBound ? messageOf(error).replace(/(?<!\s)\s*(:|near|['"]).*/s, '') : messageOf(error);
      throw new Error(`the query failed: ${message}`);
    }
  };
  return {
    select,
    async keyOf(table) {
      const columns = await select('SELECT name, pk FROM pragma_table_info(?1)', [table], 2000);
      return columns.length > 0 ? columns.flatMap(({ name, pk }) => (pk ? [String(name)] : [])) : undefined;
    },
    async tables() {
      const query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'";
      return (await select(query, [], 100_000)).map(({ name }) => String(name));
    },
    auditedTables: async () => undefined,
  };
}

/** The driver aborts the process on invalid Unicode, so text is selected as bytes, and bytes as hex. */
function selectSafely(column: string): string {
  return `CASE typeof(${column}) WHEN 'text' THEN CAST(${column} AS BLOB) WHEN 'blob' THEN '\\x' || lower(hex(${column})) ELSE ${column} END`;
}

/** SQLite has no boolean or JSON type, so the column's declared type decides whether a value is converted. */
function fromSqlite(value: unknown, declared: string): unknown {
  if (/bool/i.test(declared) && (value === 0n || value === 1n)) return value === 1n;
  if (typeof value === 'bigint') return exactInteger(value);
  const isJson = /json/i.test(declared) && typeof value === 'string' && parseJson(value) !== undefined;
  return isJson ? parseExactly(value) : value;
}

/** The driver binds every number as a float, and 5.0 does not equal the text "5". */
export function toSqlite(value: unknown): unknown {
  if (typeof value === 'boolean' || Number.isSafeInteger(value)) return BigInt(value as boolean | number);
  // An integer that SQLite cannot hold is bound as text, which keeps its digits.
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value ? value : String(value);
  return typeof value === 'object' && value !== null ? stringifyJson(value) : (value ?? null);
}
