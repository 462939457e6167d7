import { join } from 'node:path';
import Sqlite from 'libsql';
import { temporaryDirectory } from './files.js';

export function writeTo(file, statements) {
  const connection = new Sqlite(file);
  connection.exec(statements);
  connection.close();
}

/** Creates a database, runs these statements in it, and returns its path. */
export function sqliteWith(statements) {
  const file = join(temporaryDirectory(), 'shop #1?.db');
  writeTo(file, statements);
  return file;
}
