import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';

// These tests state what the service relies on in any storage. `prepare` creates an empty storage, and returns a function
// that opens it. Opening it again simulates a restart.

const bytes = (text) => Buffer.from(text);
const LARGE = 3 * 2 ** 20;

async function scanned(state, prefix) {
  const entries = [];
  for await (const { key, value } of state.scan(prefix)) entries.push(`${key}=${value}`);
  return entries;
}

export function sharedStateContract(prepare) {
  test('lets exactly one of many concurrent writers swap a key', async () => {
    const state = await (await prepare())();
    const key = 'cap/a%20judge. é*>';
    const race = async (expected) => {
      const swaps = ['x', 'y', 'z'].map((name) => state.compareAndSwap(key, expected, bytes(`${expected}${name}`)));
      return (await Promise.all(swaps)).filter(Boolean).length;
    };
    expect(await race(undefined)).toBe(1);
    expect(await race((await state.get([key]))[0])).toBe(1);
    expect(await race(Buffer.from((await state.get([key]))[0]))).toBe(1);
    expect([await race(bytes('stale')), await race(undefined)]).toEqual([0, 0]);
  });

  test('keeps a swap across a restart, and returns undefined for a key that it never had', async () => {
    const open = await prepare();
    await (await open()).compareAndSwap('a', undefined, bytes('1'));
    expect(await (await open()).get(['b', 'a'])).toEqual([undefined, bytes('1')]);
  });
}

export function stateContract(prepare) {
  describe('as shared keys', () => sharedStateContract(prepare));

  test('keeps commits across a restart, and scans one table in key order', async () => {
    const open = await prepare();
    const state = await open();
    await state.commit(['b/2', 'a/1', 'b/1', 'b/3', 'c/1'].map((key) => ({ key, value: bytes(key) })));
    await state.commit([{ key: 'b/3' }, { key: 'b/é', value: bytes('') }]);
    const reopened = await open();
    expect(await scanned(reopened, 'b/')).toEqual(['b/1=b/1', 'b/2=b/2', 'b/é=']);
    expect(await reopened.get(['a/1', 'b/3'])).toEqual([bytes('a/1'), undefined]);
  });

  test('applies writes and commits in the order that they were made', async () => {
    const open = await prepare();
    const state = await open();
    const put = (key, text) => ({ key, value: bytes(text) });
    await Promise.all([
      state.commit([put('k/1', 'a'), { key: 'k/1' }, { key: 'k/2' }, put('k/2', 'b'), put('k/3', 'c')]),
      state.commit([put('k/3', 'd')]),
    ]);
    expect([await scanned(state, 'k/'), await scanned(await open(), 'k/')]).toEqual(Array(2).fill(['k/2=b', 'k/3=d']));
  });

  test('keeps a value of several megabytes', async () => {
    const open = await prepare();
    const value = randomBytes(LARGE);
    await (await open()).commit([{ key: 'large', value }]);
    expect((await (await open()).get(['large']))[0].equals(value)).toBe(true);
  });

  test.each([6, 64, 200])('scans all of %i keys, though each is deleted on the way', async (count) => {
    const state = await (await prepare())();
    const keys = Array.from({ length: count }, (_, at) => `a/${1000 + at}`);
    await state.commit(keys.map((key) => ({ key, value: bytes(key) })));
    for (const deletes of [false, true]) {
      const found = [];
      for await (const { key } of state.scan('a/')) {
        found.push(key);
        if (deletes) await state.commit([{ key }]);
      }
      expect(found).toEqual(keys);
    }
  });
}

export const record = (body) => ({
  signal: 'traces',
  format: 'protobuf',
  compression: 'none',
  receiver: 'otlp/é',
  receivedAt: 7,
  body: Buffer.from(body),
});

export async function replayed(log, from = 0) {
  const found = { log, bodies: [], damaged: 0 };
  const onDamage = (count) => {
    found.damaged += count;
  };
  for await (const { body } of log.replay(from, onDamage)) found.bodies.push(String(body));
  return found;
}

export function walContract(prepare) {
  const reopen = async (open, from) => replayed(await open(), from);

  test('records come back in order, from any position, and one by one', async () => {
    const open = await prepare();
    const { log: first } = await reopen(open);
    const locations = await Promise.all(['one', '', 'three'].map((body) => first.append(record(body))));
    expect(locations.slice(1).every(({ position }, index) => position >= locations[index].end)).toBe(true);
    expect((await reopen(open, locations[2].position)).bodies).toEqual(['three']);
    const { log, ...all } = await reopen(open);
    expect(all).toEqual({ bodies: ['one', '', 'three'], damaged: 0 });
    expect(await log.read(locations[2])).toEqual(record('three'));
  });

  test('records of several megabytes come back whole, though they were appended at once', async () => {
    const open = await prepare();
    const { log: first } = await reopen(open);
    const bodies = [LARGE, 10, LARGE].map((size) => randomBytes(size / 2).toString('hex'));
    const locations = await Promise.all(bodies.map((body) => first.append(record(body))));
    const { log, bodies: found } = await reopen(open);
    expect(found.map((each) => bodies.indexOf(each)).sort()).toEqual([0, 1, 2]);
    expect(String((await log.read(locations[2])).body) === bodies[2]).toBe(true);
  });

  test('a release keeps what follows it, frees the rest, and positions keep growing', async () => {
    const open = await prepare();
    const { log: first } = await reopen(open);
    const locations = [await first.append(record('one')), await first.append(record('two'))];
    const { log: second } = await reopen(open);
    await second.release(locations[0].end);
    expect(await second.read(locations[1])).toEqual(record('two'));
    const { log: third, bodies } = await reopen(open, locations[0].end);
    expect(bodies).toEqual(['two']);
    await third.release(locations[1].end);

    const { log, ...rest } = await reopen(open, locations[1].end);
    expect([rest, log.size]).toEqual([{ bodies: [], damaged: 0 }, 0]);
    expect((await log.append(record('three'))).position).toBeGreaterThanOrEqual(locations[1].end);
  });
}
