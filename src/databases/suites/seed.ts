import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { names } from '../../component/settings.js';
import { readText } from '../../datasets/file-setting.js';
import { describeReadError, SetupError } from '../../lib/errors.js';
import { parseExactly } from '../../lib/exact-json.js';
import { type Fields, roundedInteger } from '../../lib/json.js';
import { quoteName, quoteTable } from '../database.js';
import { readChecked, type SuiteTest } from './suite.js';

/** A seed file has rows but no schema, so one of these two file paths describes its tables. */
export interface SeedLayout {
  /** A file of SQL that creates the tables. */
  readonly schema?: string | undefined;
  /** A file that maps each table to its key. Defaults to the map in `config/suites` for the suite's service. */
  readonly tables?: string | undefined;
}

export interface Seed {
  readonly schema: string;
  readonly rows: Readonly<Record<string, readonly Fields[]>>;
}

const seedFile = z.record(z.string(), z.array(z.record(z.string(), z.unknown())));
const tableEntry = z.preprocess(
  (given) => (typeof given === 'string' || Array.isArray(given) ? { key: given } : given),
  // `columns` gives the SQL types of columns that the seed's rows lack or leave null.
  z.strictObject({
    key: names.pipe(z.array(z.string()).min(1)),
    columns: z.record(z.string(), z.string()).default({}),
  }),
);
const tableMap = z.record(z.string(), tableEntry);

export function readSeed({ seed, service = '' }: SuiteTest, { schema, tables }: SeedLayout): Seed {
  if (schema && tables) throw new SetupError('Give a schema or a map of tables, not both');
  if (!existsSync(seed)) throw new SetupError(`There is no seed file ${seed}. Name its folder with --seeds`);
  readChecked(seed, seedFile);
  const rows = parseExactly(readText(seed)) as Seed['rows'];
  if (schema) return { rows, schema: readSchema(schema) };

  const shipped = fileURLToPath(new URL(`../../../config/suites/${encodeURIComponent(service)}.json`, import.meta.url));
  const mapFile = tables ?? (existsSync(shipped) ? shipped : undefined);
  const map = mapFile ? readChecked(mapFile, tableMap) : {};
  const statements = Object.keys({ ...rows, ...map }).map((table) => {
    const own = rows[table] ?? [];
    const entry = map[table] ?? (own.every(({ id }) => id != null) ? { key: ['id'], columns: {} } : undefined);
    if (!entry)
      throw new SetupError(
        `${seed}: table ${table} has no "id". Give its key with --tables, or a schema with --schema`,
      );
    return createTable(table, entry, own);
  });
  return { rows, schema: statements.join(';\n') };
}

function readSchema(file: string): string {
  try {
    return readText(file);
  } catch (error) {
    throw new SetupError(`Cannot read ${file}: ${describeReadError(error)}`);
  }
}

function createTable(table: string, { key, columns }: z.output<typeof tableEntry>, rows: readonly Fields[]): string {
  const all = new Set([...key, ...rows.flatMap(Object.keys), ...Object.keys(columns)]);
  const definitions = [...all].map(
    (name) => `${quoteName(name)} ${columns[name] ?? typeOf(rows.map((row) => row[name]))}`,
  );
  return `CREATE TABLE ${quoteTable(table)} (${definitions.join(', ')}, PRIMARY KEY (${key.map(quoteName).join(', ')}))`;
}

/** Infers a column type that both Postgres and SQLite accept. Dates stay text, as they are in the seed. */
function typeOf(values: readonly unknown[]): string {
  const [type = 'string', ...others] = new Set(
    values.flatMap((value) => (value == null ? [] : typeof roundedInteger(value))),
  );
  const plain = { string: 'text', boolean: 'boolean', number: 'numeric' }[type as string];
  return (others.length === 0 && plain) || 'jsonb';
}
