import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { open } from 'lmdb';
import { temporaryDirectory } from '../files.js';

/** Opens the LMDB database of a storage directory as it is, with no checks. Nothing else may have it open for writing. */
export async function withRawState(storage, use) {
  const database = open({ path: join(storage, 'state'), encoding: 'binary', overlappingSync: false });
  try {
    return await use(database);
  } finally {
    await database.close();
  }
}

export function flipped(bytes, ...bits) {
  const copy = Buffer.from(bytes);
  for (const bit of bits) copy[bit >> 3] ^= 1 << (bit & 7);
  return copy;
}

/** Flips a bit in each half of a value, so that no copy of it is left intact. */
export const beyondRepair = (bytes) => flipped(bytes, 0, 8 * (bytes.length >> 1));

/** Damages the values whose keys match, up to `limit` of them, and returns their keys. */
export function damage(storage, pattern, { change = beyondRepair, limit = Infinity } = {}) {
  return withRawState(storage, (database) => {
    const keys = [...database.getKeys()].filter((key) => pattern.test(key)).slice(0, limit);
    for (const key of keys) database.putSync(key, change(database.getBinary(key)));
    return keys;
  });
}

export function unpacked(archive, directory = temporaryDirectory()) {
  execFileSync('tar', ['-xzf', archive, '--no-same-owner'], { cwd: directory });
  return directory;
}
