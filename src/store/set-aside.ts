import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const MOST_FILES = 100;

/** Leaves a file in the storage directory for a person to look at, and gives its path. */
export async function setAside(storage: string, name: string, text: string): Promise<string> {
  const directory = join(storage, 'set-aside');
  await mkdir(directory, { recursive: true, mode: 0o700 });
  if ((await readdir(directory)).length >= MOST_FILES)
    throw new Error(`${directory} already holds ${MOST_FILES} files`);
  await writeFile(join(directory, name), text, { mode: 0o600, flush: true });
  return join(directory, name);
}
