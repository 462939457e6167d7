import { type Database, type DatabaseAccess, isPostgres } from './database.js';

/** Loads only the driver that this database needs. */
export async function openDatabase({ database, timeout }: DatabaseAccess): Promise<Database> {
  return isPostgres(database)
    ? (await import('./postgres.js')).openPostgres(database, timeout)
    : (await import('./sqlite.js')).openSqlite(database, timeout);
}
