import { z } from 'zod';
import { settingPath } from '../component/parse-context.js';
import type { Fields } from '../lib/json.js';
import { Secret } from '../lib/secret.js';

/** A read-only transaction. Values have the form that Postgres gives them in JSON. */
export interface Reader {
  /** Returns at most `limit` rows of a query. The query refers to its parameters by `Database.placeholder`. */
  select(query: string, parameters: readonly unknown[], limit: number): Promise<Fields[]>;
  /** Returns the columns of a table's primary key, or undefined if there is no such table. */
  keyOf(table: string): Promise<string[] | undefined>;
  tables(): Promise<string[]>;
  /** Returns the tables that have the audit trigger, or undefined if this kind of database cannot list them. */
  auditedTables(): Promise<string[] | undefined>;
}

export interface Database {
  /** Returns the SQL for the parameter at `position`, counted from 1. */
  placeholder(position: number): string;
  read<Result>(work: (reader: Reader) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

export interface DatabaseAccess {
  /** A Postgres URL or an SQLite file. */
  readonly database: string;
  readonly timeout: number;
}

export function isPostgres(address: string): boolean {
  return /^postgres(ql)?:\/\//i.test(address);
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** Quotes `table` or `schema.table`, which makes the name case-sensitive in Postgres. */
export function quoteTable(table: string): string {
  return table.split('.').map(quoteName).join('.');
}

/** Matches SQL's string literals, quoted names and comments. */
export const QUOTED_OR_COMMENT = /'[^']*'|"[^"]*"|--[^\n]*|\/\*.*?\*\//gs;

export const REPEATED_COLUMN = 'two of its columns have one name. Rename one with AS';

/** Wraps a query as a subquery, where a statement that writes is a syntax error. */
export function asSubquery(query: string): string {
  return `(\n${query.replace(new RegExp(`${QUOTED_OR_COMMENT.source}|;`, 'gs'), (each) => (each === ';' ? '' : each))}\n) AS found`;
}

/** A URL may hold a password, so the address is kept as a secret. */
export const databaseSetting = z
  .string()
  .trim()
  .min(1)
  .meta({ title: 'URL or file' })
  .transform((given, context) => {
    if (isPostgres(given)) return new Secret(given);
    const path = given.replace(/^(sqlite|file):(\/\/)?/i, '');
    if (!/:\/\/|\b(host|password)=/.test(path)) return new Secret(settingPath(path));
    context.addIssue({ code: 'custom', message: 'expected a postgres:// URL, or the path of an SQLite file' });
    return z.NEVER;
  });
