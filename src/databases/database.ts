import { z } from 'zod';
import { settingPath } from '../component/parse-context.js';
import type { Fields } from '../lib/json.js';
import { Secret } from '../lib/secret.js';

/**
 * A read-only view of one moment. Values are as Postgres puts them in JSON, except that an integer too large for a
 * JavaScript number is text.
 */
export interface Reader {
  /** At most `limit` rows of a query, in which `placeholder` stands for each parameter. */
  select(query: string, parameters: readonly unknown[], limit: number): Promise<Fields[]>;
  /** The columns of a table's primary key. Undefined if there is no such table. */
  keyOf(table: string): Promise<string[] | undefined>;
  tables(): Promise<string[]>;
  /** The tables that have the audit trigger. Undefined if the database cannot say. */
  auditedTables(): Promise<string[] | undefined>;
}

export interface Database {
  /** How a query refers to a parameter, counted from 1. */
  placeholder(position: number): string;
  read<Result>(work: (reader: Reader) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

export function isPostgres(address: string): boolean {
  return /^postgres(ql)?:\/\//i.test(address);
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** `table` or `schema.table`, in exactly that letter case. */
export function quoteTable(table: string): string {
  return table.split('.').map(quoteName).join('.');
}

/** SQL's text, quoted names and comments. */
export const NOT_CODE = /'[^']*'|"[^"]*"|--[^\n]*|\/\*.*?\*\//gs;

export const REPEATED_COLUMN = 'two of its columns have one name. Rename one with AS';

/** Fits a query to stand inside another, where nothing but a read can. */
export function asSubquery(query: string): string {
  return `(\n${query.replace(new RegExp(`${NOT_CODE.source}|;`, 'gs'), (each) => (each === ';' ? '' : each))}\n) AS found`;
}

/** Two 64-bit ids could round to one number, so such an integer is read as text. */
export function parseExactly(json: string): unknown {
  if (!/\d{16}/.test(json)) return JSON.parse(json);
  const isUnsafe = (token: string) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return JSON.parse(
    json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi, (token) => (isUnsafe(token) ? `"${token}"` : token)),
  );
}

/** A URL may hold a password, so the address is kept as a secret. */
export const databaseSetting = z
  .string()
  .trim()
  .min(1)
  .meta({ title: 'URL or file' })
  .transform((given, context) => {
    const path = given.replace(/^(sqlite|file):(\/\/)?/i, '');
    if (isPostgres(given) || !/:\/\/|\b(host|password)=/.test(path))
      return new Secret(isPostgres(given) ? given : settingPath(path));
    context.addIssue({ code: 'custom', message: 'expected a postgres:// URL, or the path of an SQLite file' });
    return z.NEVER;
  });
