import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf, SetupError } from '../lib/errors.js';
import { asFields, type Fields } from '../lib/json.js';

/** Converts the user's own records into a format that evalcol reads, such as rows or spans. */
export interface Adapter {
  /** Splits a file's text into records. This is needed only for files that are not JSON, CSV or YAML. */
  parse?(text: string): Iterable<unknown>;
  /** Returns one record, several, or none. A file may be read twice, so the result must be deterministic. */
  read(record: Fields): Fields | readonly Fields[] | null | undefined;
}

export function defineAdapter(adapter: Adapter): Adapter {
  return adapter;
}

export const ADAPTER_FILE = /\.[cm]?[jt]s$/;

/** The module's default export is either an adapter or just its `read` function. */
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
