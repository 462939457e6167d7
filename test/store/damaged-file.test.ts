import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { damageOfLmdbFile } from '../../src/store/lmdb-file.js';
import { openStorage } from '../../src/store/storage.js';
import { flipped, unpacked, withRawState } from '../support/faults/damage.js';
import { dice } from '../support/faults/scale.js';
import { ROOT, temporaryDirectory } from '../support/files.js';
import { testHost } from '../support/host.js';

const dataOf = (directory) => join(directory, 'state', 'data.mdb');

async function keysIn(directory, host = testHost()) {
  const { state, close } = await openStorage(directory, host);
  const keys = [];
  for await (const { key } of state.scan('')) keys.push(key);
  await close();
  return keys;
}

/** A directory with 200 keys, small and large, from several commits. Its write-ahead log is empty. */
async function used() {
  const directory = temporaryDirectory();
  const { state, close } = await openStorage(directory, testHost());
  for (let commit = 0; commit < 5; commit++)
    await state.commit(
      Array.from({ length: 40 }, (_, n) => ({ key: `a/${n}/${commit}`, value: Buffer.alloc(n % 10 ? 200 : 9000) })),
    );
  await close();
  return directory;
}

const fixture = (format) => join(unpacked(join(ROOT, `test/fixtures/storage/format-${format}.tar.gz`)), '.evalcol');
const overwrite = (path, change) => writeFileSync(path, change(readFileSync(path)));
const pageSizeOf = (bytes) => bytes.readUInt32LE(48);

const FAULTS = [
  ['cut to half', (path) => truncateSync(path, statSync(path).size / 2), /data.mdb is cut short/],
  ['cut within its meta pages', (path) => truncateSync(path, 100), /data.mdb is cut short/],
  ['cut to nothing', (path) => truncateSync(path, 0), /data.mdb is empty/],
  ['deleted', (path) => rmSync(path), /data.mdb is missing/],
  ['deleted with its folder', (path) => rmSync(join(path, '..'), { recursive: true }), /data.mdb is missing/],
  ['zeroed in its first page', (path) => overwrite(path, (all) => all.fill(0, 0, 512)), /damaged meta page/],
  ['zeroed in its second', (path) => overwrite(path, (all) => all.fill(0, 512, 2 * pageSizeOf(all))), /damaged meta/],
  ['zeroed after those', (path) => overwrite(path, (all) => all.fill(0, 2 * pageSizeOf(all))), /damaged page/],
];

describe.each([
  ['this format', used],
  ['format 2', () => fixture(2)],
])('in a directory of %s', (_, make) => {
  test.each(FAULTS)('a data.mdb that is %s is refused, until a person asks to go on', async (_, harm, cause) => {
    const directory = await make();
    harm(dataOf(directory));
    await expect(keysIn(directory)).rejects.toThrow(cause);
    await expect(keysIn(directory)).rejects.toThrow(/restore the whole directory from a backup.*reset-state/);

    writeFileSync(join(directory, 'reset-state'), '');
    const [host, logs] = [testHost(), readdirSync(join(directory, 'intake'))];
    expect(await keysIn(directory, host)).toEqual([]);
    expect(host.logged()).toEqual([expect.stringContaining('budgets and caps start from zero')]);
    expect([existsSync(join(directory, 'reset-state')), readdirSync(join(directory, 'intake'))]).toEqual([false, logs]);
  });
});

test('a reset-state file does not discard a store that is whole', async () => {
  const directory = await used();
  writeFileSync(join(directory, 'reset-state'), '');
  expect(await keysIn(directory)).toHaveLength(200);
});

test('a directory of format 2 that has run is refused without data.mdb, though its log is empty', async () => {
  const directory = temporaryDirectory();
  for (const [name, text] of Object.entries({ VERSION: '2\n', 'admin.json': '{}' }))
    writeFileSync(join(directory, name), text);
  await expect(keysIn(directory)).rejects.toThrow('data.mdb is missing');
});

test('a flip of any bit of the meta pages is refused, or loses nothing', { timeout: 300_000 }, async () => {
  const directory = await used();
  const bytes = readFileSync(dataOf(directory));
  let refused = 0;
  for (const page of [0, pageSizeOf(bytes)])
    for (let bit = 0; bit < 8 * 168; bit++) {
      writeFileSync(dataOf(directory), flipped(bytes, 8 * page + bit));
      if (damageOfLmdbFile(dataOf(directory))) refused++;
      else
        expect([bit, await withRawState(directory, (database) => [...database.getKeys()].length)]).toEqual([bit, 200]);
    }
  expect(refused).toBeGreaterThan(500);
});

test('a damaged lock file is named, with what to do', async () => {
  const directory = await used();
  truncateSync(join(directory, 'lock.mdb'), 4096);
  await expect(keysIn(directory)).rejects.toThrow(/lock.mdb is cut short.*delete it/);
  rmSync(join(directory, 'lock.mdb'));
  expect(await keysIn(directory)).toHaveLength(200);
});

describe('these open', () => {
  test.each([
    [undefined, undefined],
    [undefined, 0],
    [undefined, 4096],
    ['2\n', undefined],
    ['2\n', 0],
  ])('a first start that crashed with a VERSION of %j and a data.mdb of %j bytes', async (version, bytes) => {
    const directory = temporaryDirectory();
    for (const folder of ['intake', 'state']) mkdirSync(join(directory, folder));
    if (version) writeFileSync(join(directory, 'VERSION'), version);
    if (bytes !== undefined) writeFileSync(dataOf(directory), Buffer.alloc(bytes));
    expect([await keysIn(directory), await keysIn(directory)]).toEqual([[], []]);
  });

  test('a copy of the directory', async () => {
    const copy = temporaryDirectory();
    cpSync(await used(), copy, { recursive: true });
    expect(await keysIn(copy)).toHaveLength(200);
  });

  test.each([false, true])("a backup by LMDB's own copy, with compaction %j", async (isCompact) => {
    const [directory, backup] = [await used(), temporaryDirectory()];
    await withRawState(directory, (database) => database.backup(backup, isCompact));
    cpSync(join(backup, 'data.mdb'), dataOf(directory));
    for (let commits = 0; commits < 3; commits++) {
      expect(await keysIn(directory)).toHaveLength(200 + commits);
      await withRawState(directory, (database) => database.putSync(`b/${commits}`, Buffer.from('0')));
    }
  });

  test.each([1, 2])('the fixture of format %i, with no record taken for damaged', async (format) => {
    const [directory, host] = [fixture(format), testHost()];
    const keys = await withRawState(directory, (database) => [...database.getKeys()]);
    expect([await keysIn(directory, host), host.logged()]).toEqual([keys, []]);
  });

  test('a store after each of many random commits', { timeout: 120_000 }, async () => {
    const [directory, { below, pick }] = [temporaryDirectory(), dice('commits')];
    const { state, close } = await openStorage(directory, testHost());
    const write = () => ({
      key: `a/${below(300)}`,
      value: pick([0, 1]) ? Buffer.alloc(pick([0, 50, 2000, 70_000])) : undefined,
    });
    const clear = Array.from({ length: 300 }, (_, n) => ({ key: `a/${n}` }));
    for (let commit = 0; commit < 300; commit++) {
      await state.commit([...Array.from({ length: below(200) }, write), ...(below(10) === 0 ? clear : [])]);
      expect(damageOfLmdbFile(dataOf(directory))).toBeUndefined();
    }
    await close();
  });
});
