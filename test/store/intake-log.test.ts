import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SegmentLog } from '../../src/store/segment-log.js';
import { temporaryDirectory } from '../support/files.js';

const record = (body) => ({
  signal: 'traces',
  format: 'protobuf',
  compression: 'none',
  receiver: 'otlp',
  receivedAt: 7,
  body: Buffer.from(body),
});

async function reopen(directory, from = 0) {
  const log = await SegmentLog.open(directory);
  const found = { log, bodies: [], damaged: 0 };
  const onDamage = (bytes) => {
    found.damaged += bytes;
  };
  for await (const { body } of log.replay(from, onDamage)) found.bodies.push(String(body));
  return found;
}

async function logWith(bodies) {
  const directory = temporaryDirectory();
  const { log } = await reopen(directory);
  const places = await Promise.all(bodies.map((body) => log.append(record(body))));
  await log.close();
  return { directory, places, file: join(directory, readdirSync(directory)[0]) };
}

test('records come back in order, from any position, and one by one', async () => {
  const { directory, places } = await logWith(['one', '', 'three']);
  const { log, ...replayed } = await reopen(directory);
  expect(replayed).toEqual({ bodies: ['one', '', 'three'], damaged: 0 });
  expect((await reopen(directory, places[2].position)).bodies).toEqual(['three']);
  expect(await log.read(places[2])).toEqual(record('three'));
});

test('reads made together each get their own record, whatever their order and however far apart', async () => {
  const bodies = ['zero', 'one', 'two', 'three', 'four'];
  const { directory, places, file } = await logWith(bodies);
  writeFileSync(file, readFileSync(file).fill(0, places[1].end - 1, places[1].end));
  const { log } = await reopen(directory);
  const later = await log.append(record('in the next file'));
  const records = await Promise.all(
    [places[4], later, places[0], places[1], places[2], places[0]].map((place) => log.read(place)),
  );
  expect(records.map((each) => each && String(each.body))).toEqual([
    'four',
    'in the next file',
    'zero',
    undefined,
    'two',
    'zero',
  ]);
  expect(log.size).toBe(later.end);
  await log.close();
});

test('a tail torn at any byte costs only the record that it tears, and the log goes on', async () => {
  const { places, file } = await logWith(['one', 'two']);
  const whole = readFileSync(file);
  for (let length = places[1].position + 1; length < whole.length; length += 9) {
    const torn = await logWith(['one', 'two']);
    truncateSync(torn.file, length);
    const { log, ...replayed } = await reopen(torn.directory);
    expect(replayed).toEqual({ bodies: ['one'], damaged: length - places[1].position });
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
      const replayed = (await reopen(directory)).bodies;
      // The mark only helps to find a record, so damage to it alone loses nothing.
      expect(replayed).toEqual(at - places[hit].position < 4 ? bodies : bodies.toSpliced(hit, 1));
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
