import { findTest, loadSuite } from '../databases/suites/suite.js';
import { createTestDatabase, type TestDatabaseOptions } from '../databases/suites/test-database.js';
import { printable } from '../exporters/console.js';
import { stringifyJson } from '../lib/exact-json.js';
import { formatTable } from './table.js';

interface Options extends TestDatabaseOptions {
  readonly seeds?: string;
  readonly json?: boolean;
}

export async function list(file: string, options: Options): Promise<void> {
  const { tests } = loadSuite(file, options);
  const lines = options.json
    ? tests.map((test) => stringifyJson(test))
    : formatTable(tests.map(({ id, name }) => [id, name].map(printable)));
  console.log(lines.join('\n'));
}

/** Prints the database's name and never its URL, which holds the server's password. */
export async function create(file: string, id: string, options: Options): Promise<void> {
  const { name } = await createTestDatabase(findTest(loadSuite(file, options), id), options);
  console.log(name);
}
