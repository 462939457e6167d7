import { type Database, isPostgres } from './database.js';

/** `address` is a Postgres URL or an SQLite file. Only the driver for that database is loaded. */
export async function openDatabase(address: string, timeout: number): Promise<Database> {
  return isPostgres(address)
    ? (await import('./postgres.js')).openPostgres(address, timeout)
    : (await import('./sqlite.js')).openSqlite(address, timeout);
}
