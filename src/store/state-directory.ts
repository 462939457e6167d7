import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Host } from '../component/host.js';
import { codeOf } from '../lib/errors.js';
import { damageOfLmdbFile } from './lmdb-file.js';

/** A person creates this file in the storage directory to go on without a state store that cannot be used. */
export const RESET = 'reset-state';
const DATA = join('state', 'data.mdb');
/** LMDB begins a file with two pages, of at least this size together. */
const MIN_BYTES = 8192;
/** From this format on, `VERSION` is written only once the state store exists. */
const FIRST_FORMAT_WITH_STORE = 3;

const LOSSES =
  'Undelivered records, waiting rows and sessions are lost, budgets and caps start from zero, and the traces in the write-ahead log are scored, some of them perhaps again or with spans missing';

export const sizeOf = (path: string) =>
  stat(path).then(
    ({ size }) => size,
    (error) => (codeOf(error) === 'ENOENT' ? undefined : Promise.reject(error)),
  );

/**
 * Throws unless LMDB can safely open the state store of a locked storage directory, or may create it. `format` is
 * undefined if the directory has no `VERSION`.
 */
export async function prepareStateDirectory(directory: string, format: number | undefined, host: Host): Promise<void> {
  const damage = await damageOf(directory, format);
  if (damage !== undefined) {
    if ((await sizeOf(join(directory, RESET))) === undefined)
      throw new Error(
        `${DATA} ${damage}. Check the disk, and restore the whole directory from a backup. Or, to go on without that file, create an empty file ${join(directory, RESET)} and start again. Then: ${LOSSES}`,
      );
    await discardState(directory, host);
  }
  await mkdir(join(directory, 'state'), { recursive: true, mode: 0o700 });
}

async function damageOf(directory: string, format: number | undefined): Promise<string | undefined> {
  const path = join(directory, DATA);
  const size = await sizeOf(path);
  if ((size ?? 0) < MIN_BYTES && !(await hasRun(directory, format))) {
    // A first start crashed before LMDB had written its first pages, if it began them at all.
    if (size !== undefined) await rm(path);
    return undefined;
  }
  if (size) return damageOfLmdbFile(path);
  return `is ${size === 0 ? 'empty' : 'missing'}, though evalcol has run on this directory`;
}

/** Requests are logged, and `admin.json` is written, only after the state store has been opened. */
async function hasRun(directory: string, format = 0): Promise<boolean> {
  if (format >= FIRST_FORMAT_WITH_STORE) return true;
  const logs = await readdir(join(directory, 'intake'));
  return logs.some((name) => name.endsWith('.log')) || (await sizeOf(join(directory, 'admin.json'))) !== undefined;
}

async function discardState(directory: string, { clock, log }: Host): Promise<void> {
  const [state, kept] = [join(directory, 'state'), join(directory, 'set-aside', `state-${Math.floor(clock.date())}`)];
  const isKept = Boolean(await sizeOf(join(directory, DATA)));
  if (isKept) {
    await mkdir(join(directory, 'set-aside'), { recursive: true, mode: 0o700 });
    await rename(state, kept);
  }
  const where = isKept ? `. The damaged one is in ${kept}` : '';
  log.error({}, `The state store starts empty, as the file ${RESET} asked. ${LOSSES}${where}`);
}
