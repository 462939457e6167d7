import { chmod, mkdir, readdir, readFile, realpath, rename, rm, statfs, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Host } from '../component/host.js';
import { messageOf, SetupError } from '../lib/errors.js';
import { CheckedState } from './checked-state.js';
import { DamageReporter } from './damage.js';
import { syncDirectory, syncFile } from './files.js';
import { damageOfLmdbFile } from './lmdb-file.js';
import { LmdbState } from './lmdb-state.js';
import { lock } from './lock.js';
import { SegmentLog } from './segment-log.js';
import { setAside } from './set-aside.js';
import type { State } from './state.js';
import { prepareStateDirectory, RESET, sizeOf } from './state-directory.js';
import type { WriteAheadLog } from './wal.js';

/** A change to anything that `docs/storage.md` describes needs a higher version, and a step in `migrations/`. */
const FORMAT_VERSION = 3;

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

/** Opens the storage directory, creating it if need be: private, locked and versioned. `host` is told of damage. */
export async function openStorage(directory: string, host: Host): Promise<Storage> {
  let unlock: (() => Promise<void>) | undefined;
  try {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    const format = await checkVersion(directory);
    const lockFile = join(await realpath(directory), 'lock.mdb');
    const damage = (await sizeOf(lockFile)) && damageOfLmdbFile(lockFile);
    if (damage)
      throw new Error(`lock.mdb ${damage}. It holds no data: delete it while no evalcol runs on the directory`);
    unlock = await lock(lockFile);
    if (!unlock) throw new StorageInUse('another evalcol process is using it. Stop that one, or give this one its own');
    await mkdir(join(directory, 'intake'), { recursive: true, mode: 0o700 });
    await prepareStateDirectory(directory, format, host);
    const log = await SegmentLog.open(join(directory, 'intake'));
    const state = new CheckedState(new LmdbState(join(directory, 'state')), new DamageReporter(host, directory));
    await syncFile(join(directory, 'state', 'data.mdb'));
    await syncDirectory(join(directory, 'state'));
    // The version is written after the store exists, so that a lost store is told from a first start that crashed. It
    // is raised before anything is committed, so that an older evalcol never reads a half-migrated store.
    if (format !== FORMAT_VERSION) await writeVersion(directory);
    // The file applies to one start. Left in place, it would allow a later loss that nobody has agreed to.
    await rm(join(directory, RESET), { force: true });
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

/** Returns the directory's format, if it has one. This runs before the lock is taken, so a refused directory stays untouched. */
async function checkVersion(directory: string): Promise<number | undefined> {
  const file = join(directory, 'VERSION');
  const contents = await readdir(directory);
  if (contents.includes('VERSION')) {
    const version = Number((await readFile(file, 'utf8')).trim());
    if (Number.isInteger(version) && version >= 1 && version <= FORMAT_VERSION) return version;
    throw new Error(
      version > FORMAT_VERSION
        ? `a newer evalcol wrote it (format ${version}; this one reads ${FORMAT_VERSION}). Upgrade evalcol`
        : 'its VERSION file is not one that evalcol wrote. Choose a directory of its own',
    );
  }
  // A directory that holds other things, or a volume that is not ours, keeps its mode: the data has private subfolders.
  if (contents.length === 0) await chmod(directory, 0o700).catch(() => {});
  return undefined;
}

async function writeVersion(directory: string): Promise<void> {
  const file = join(directory, 'VERSION');
  await writeFile(`${file}.new`, `${FORMAT_VERSION}\n`, { flush: true });
  await rename(`${file}.new`, file);
}
