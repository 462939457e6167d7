import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SegmentLog } from '../../src/store/segment-log.js';
import { temporaryDirectory } from '../support/files.js';
import { record, replayed } from './contract.js';

const reopen = async (directory, from) => replayed(await SegmentLog.open(directory), from);

async function logWith(bodies) {
  const directory = temporaryDirectory();
  const { log } = await reopen(directory);
  const places = await Promise.all(bodies.map((body) => log.append(record(body))));
  await log.close();
  return { directory, places, file: join(directory, readdirSync(directory)[0]) };
}

test('a tail torn at any byte costs only the record that it tears, and the log goes on', async () => {
  const { places, file } = await logWith(['one', 'two']);
  const whole = readFileSync(file);
  for (let length = places[1].position + 1; length < whole.length; length += 9) {
    const torn = await logWith(['one', 'two']);
    truncateSync(torn.file, length);
    const { log, ...found } = await reopen(torn.directory);
    expect(found).toEqual({ bodies: ['one'], damaged: length - places[1].position });
    await log.append(record('three'));
    await log.close();
    expect((await reopen(torn.directory)).bodies).toEqual(['one', 'three']);
  }
});

test('a damaged byte anywhere costs only the record that holds it', async () => {
  const bodies = ['one', 'two', 'three'];
  const { directory, places, file } = await logWith(bodies);
  const whole = readFileSync(file);
  await fc.assert(
    fc.asyncProperty(fc.nat(whole.length - 1), fc.integer({ min: 1, max: 255 }), async (at, flip) => {
      writeFileSync(file, Buffer.from(whole).fill(whole[at] ^ flip, at, at + 1));
      const hit = places.findIndex(({ end }) => at < end);
      const found = (await reopen(directory)).bodies;
      // The mark only helps to find a record, so damage to it alone loses nothing.
      expect(found).toEqual(at - places[hit].position < 4 ? bodies : bodies.toSpliced(hit, 1));
    }),
  );
});

test('a record inside the body of a damaged one is not taken for a record', async () => {
  const { directory, file } = await logWith([readFileSync((await logWith(['inner'])).file), 'after']);
  writeFileSync(file, readFileSync(file).fill(0, 4, 8));
  expect((await reopen(directory)).bodies).toEqual(['after']);
});

test('space comes back once every record in a file is released, and positions go on growing', async () => {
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
