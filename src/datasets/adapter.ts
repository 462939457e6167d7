import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf, SetupError } from '../lib/errors.js';
import { asFields, type Fields } from '../lib/json.js';

/** The user's own format. What it gives is recognised like any record: a row, a span, or whatever else can be read. */
export interface Adapter {
  /** For files that are not JSON, CSV or YAML: the records in a file's text. */
  parse?(text: string): Iterable<unknown>;
  /** One record, several, or none to leave it out. It is called more than once for each, and must always give the same. */
  read(record: Fields): Fields | readonly Fields[] | null | undefined;
}

export function defineAdapter(adapter: Adapter): Adapter {
  return adapter;
}

export const ADAPTER_FILE = /\.[cm]?[jt]s$/;

/** A module's default export is an adapter, or its `read` alone. */
export async function loadAdapter(path: string): Promise<Adapter> {
  if (!existsSync(path)) throw new SetupError(`--format: there is no file ${path}`);
  const { createJiti } = await import('jiti');
  const exported = await createJiti(resolve(path), { fsCache: false })
    .import(resolve(path), { default: true })
    .catch((error) => {
      throw new SetupError(`--format: cannot load ${path}: ${messageOf(error).split('\nRequire stack')[0]}`);
    });
  const adapter = typeof exported === 'function' ? { read: exported } : asFields(exported);
  if (typeof adapter?.read !== 'function')
    throw new SetupError(`--format: the default export of ${path} must be a function, or an object with "read"`);
  return adapter as unknown as Adapter;
}
