import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const MAX_FILES = 100;

/** Leaves a file in the storage directory for a person to look at, and returns its path. */
export async function setAside(storage: string, name: string, content: string | Buffer): Promise<string> {
  const directory = join(storage, 'set-aside');
  await mkdir(directory, { recursive: true, mode: 0o700 });
  if ((await readdir(directory)).length >= MAX_FILES) throw new Error(`${directory} already holds ${MAX_FILES} files`);
  await writeFile(join(directory, name), content, { mode: 0o600, flush: true });
  return join(directory, name);
}
