import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Adapter } from '../component/format.js';
import { messageOf, SetupError } from '../lib/errors.js';
import { asFields } from '../lib/json.js';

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
