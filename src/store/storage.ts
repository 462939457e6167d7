import { chmod, mkdir, readdir, readFile, realpath, rename, statfs, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, SetupError } from '../lib/errors.js';
import { syncDirectory } from './files.js';
import { LmdbState } from './lmdb-state.js';
import { lock } from './lock.js';
import { SegmentLog } from './segment-log.js';
import { setAside } from './set-aside.js';
import type { State } from './state.js';
import type { WriteAheadLog } from './wal.js';

/** A change to anything that `docs/storage.md` describes needs a higher version, and a step in `migrations/`. */
const FORMAT_VERSION = 2;

export interface Storage {
  readonly wal: WriteAheadLog;
  readonly state: State;
  freeBytes(): Promise<number>;
  /** Leaves a file for a person to look at, and returns its path. */
  setAside(name: string, text: string): Promise<string>;
  close(): Promise<void>;
}

/** The `cause` of what `openStorage` throws when the directory is locked. */
export class StorageInUse extends Error {}

/** Opens the storage directory, creating it if need be: private, locked and versioned. */
export async function openStorage(directory: string): Promise<Storage> {
  let unlock: (() => Promise<void>) | undefined;
  try {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    const isCurrent = await checkVersion(directory);
    unlock = await lock(join(await realpath(directory), 'lock.mdb'));
    if (!unlock) throw new StorageInUse('another evalcol process is using it. Stop that one, or give this one its own');
    // The version is raised before the migrations run, so that an older evalcol never reads a half-migrated store.
    if (!isCurrent) await writeVersion(directory);
    await mkdir(join(directory, 'intake'), { recursive: true, mode: 0o700 });
    await mkdir(join(directory, 'state'), { recursive: true, mode: 0o700 });
    const log = await SegmentLog.open(join(directory, 'intake'));
    const state = new LmdbState(join(directory, 'state'));
    await syncDirectory(join(directory, 'state'));
    await syncDirectory(directory);
    return {
      wal: log,
      state,
      async freeBytes() {
        const { bavail, bsize } = await statfs(directory);
        return bavail * bsize;
      },
      setAside: (name, text) => setAside(directory, name, text),
      async close() {
        await log.close();
        await state.close();
        await unlock?.();
      },
    };
  } catch (error) {
    await unlock?.();
    throw new SetupError(`Cannot use ${directory} (service.storage.directory): ${messageOf(error)}`, { cause: error });
  }
}

/** Whether the directory has the current format. This runs before the lock is taken, so a refused directory stays untouched. */
async function checkVersion(directory: string): Promise<boolean> {
  const file = join(directory, 'VERSION');
  const contents = await readdir(directory);
  if (contents.includes('VERSION')) {
    const version = Number((await readFile(file, 'utf8')).trim());
    if (Number.isInteger(version) && version >= 1 && version <= FORMAT_VERSION) return version === FORMAT_VERSION;
    throw new Error(
      version > FORMAT_VERSION
        ? `a newer evalcol wrote it (format ${version}; this one reads ${FORMAT_VERSION}). Upgrade evalcol`
        : 'its VERSION file is not one that evalcol wrote. Choose a directory of its own',
    );
  }
  // A directory that holds other things, or a volume that is not ours, keeps its mode: the data has private subfolders.
  if (contents.length === 0) await chmod(directory, 0o700).catch(() => {});
  return false;
}

async function writeVersion(directory: string): Promise<void> {
  const file = join(directory, 'VERSION');
  await writeFile(`${file}.new`, `${FORMAT_VERSION}\n`, { flush: true });
  await rename(`${file}.new`, file);
}
