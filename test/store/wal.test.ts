import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { SegmentLog } from '../../src/store/segment-log.js';
import { ROOT, temporaryDirectory } from '../support/files.js';
import { record, replayed } from './contract.js';

const reopen = async (directory, from) => replayed(await SegmentLog.open(directory), from);

async function logWith(bodies) {
  const directory = temporaryDirectory();
  const { log } = await reopen(directory);
  const locations = await Promise.all(bodies.map((body) => log.append(record(body))));
  await log.close();
  return { directory, locations, file: join(directory, readdirSync(directory)[0]) };
}

test('a tail torn at any byte loses only the torn record, and later appends work', async () => {
  const { locations } = await logWith(['one', 'two']);
  for (let length = locations[1].position + 1; length < locations[1].end; length += 9) {
    const torn = await logWith(['one', 'two']);
    truncateSync(torn.file, length);
    const { log, ...found } = await reopen(torn.directory);
    expect(found).toEqual({ bodies: ['one'], damaged: length - locations[1].position });
    await log.append(record('three'));
    await log.close();
    expect((await reopen(torn.directory)).bodies).toEqual(['one', 'three']);
  }
});

test('a damaged byte anywhere loses only the record that holds it', async () => {
  const bodies = ['one', 'two', 'three'];
  const { directory, locations, file } = await logWith(bodies);
  const whole = readFileSync(file);
  await fc.assert(
    fc.asyncProperty(fc.nat(locations.at(-1).end - 1), fc.integer({ min: 1, max: 255 }), async (at, flip) => {
      writeFileSync(file, Buffer.from(whole).fill(whole[at] ^ flip, at, at + 1));
      const hit = locations.findIndex(({ end }) => at < end);
      const found = (await reopen(directory)).bodies;
      // The mark only helps to find a record, so damage to it alone loses nothing.
      expect(found).toEqual(at - locations[hit].position < 4 ? bodies : bodies.toSpliced(hit, 1));
    }),
  );
});

test('a record inside the body of a damaged one is not mistaken for a record', async () => {
  const { directory, file } = await logWith([readFileSync((await logWith(['inner'])).file), 'after']);
  writeFileSync(file, readFileSync(file).fill(0, 4, 8));
  expect((await reopen(directory)).bodies).toEqual(['after']);
});

test('space comes back once every record in a file is released, and positions keep growing', async () => {
  const directory = temporaryDirectory();
  const { log } = await reopen(directory);
  const [first, second] = [await log.append(record('one')), await log.append(record('two'))];
  await log.release(first.end);
  expect(await log.read(second)).toEqual(record('two'));
  await log.release(second.end);
  expect([log.size, readdirSync(directory)]).toEqual([0, []]);

  const later = (await reopen(directory, second.end)).log;
  expect((await later.append(record('three'))).position).toBe(second.end);
  await later.close();
});

test('the zeros that pad the last block are not damage, and do not keep a file from being released', async () => {
  const { directory, locations } = await logWith(['one', 'two']);
  const { log, ...found } = await reopen(directory);
  expect([found, log.size]).toEqual([{ bodies: ['one', 'two'], damaged: 0 }, locations[1].end]);
  await log.release(locations[1].end);
  expect([log.size, readdirSync(directory)]).toEqual([0, []]);
});

test('a last block that holds anything but zeros is damage', async () => {
  const { directory, locations, file } = await logWith(['one']);
  const bytes = readFileSync(file);
  writeFileSync(file, bytes.fill(1, bytes.length - 1));
  expect((await reopen(directory)).damaged).toBe(bytes.length - locations[0].end);
});

/** These sizes lie around the size of a block, and around the size of the largest single write. */
const SIZES = [0, 1, 3990, 4096, 5000, 4 * 2 ** 20 - 100, 9 * 2 ** 20, 2];
const FILE_SYSTEMS = [
  ['the disk', temporaryDirectory],
  ['tmpfs, which may not support direct I/O', inMemory],
].slice(0, existsSync('/dev/shm') ? 2 : 1);

function inMemory() {
  const directory = mkdtempSync('/dev/shm/evalcol-');
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

test.each(FILE_SYSTEMS)('records of any size, alone or together, are read back whole from %s', async (_, make) => {
  const directory = make();
  const { log } = await reopen(directory);
  const bodies = SIZES.map((size, index) => String(index).repeat(size));
  for (const body of bodies) {
    const { body: read } = await log.read(await log.append(record(body)));
    expect(read.toString() === body).toBe(true);
  }
  await Promise.all(bodies.map((body) => log.append(record(body))));
  await log.close();
  const found = await reopen(directory);
  expect(found.bodies.map((body) => bodies.indexOf(body))).toEqual([...bodies.keys(), ...bodies.keys()]);
  expect(found.damaged).toBe(0);
});

test('the log is written where Node has no WebAssembly', async () => {
  const directory = temporaryDirectory();
  const script = `
    const { SegmentLog } = await import(${JSON.stringify(pathToFileURL(join(ROOT, 'dist/store/segment-log.js')))});
    const log = await SegmentLog.open('.');
    for (const text of ['one', 'two']) await log.append({ ...${JSON.stringify(record(''))}, body: Buffer.from(text) });`;
  execFileSync(process.execPath, ['--jitless', '--input-type=module', '-e', script], { cwd: directory, stdio: 'pipe' });
  expect((await reopen(directory)).bodies).toEqual(['one', 'two']);
});
