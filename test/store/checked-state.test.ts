import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { CheckedState } from '../../src/store/checked-state.js';
import { DamageReporter } from '../../src/store/damage.js';
import { MemoryState } from '../../src/store/memory-state.js';
import { readJson, update } from '../../src/store/shared.js';
import { putJson } from '../../src/store/state.js';
import { beyondRepair, flipped } from '../support/faults/damage.js';
import { temporaryDirectory } from '../support/files.js';
import { testHost } from '../support/host.js';

async function stored(key, value, storage) {
  const [raw, host] = [new MemoryState(), testHost()];
  const state = new CheckedState(raw, new DamageReporter(host, storage));
  await state.commit([putJson(key, value)]);
  const [bytes] = await raw.get([key]);
  const count = (outcome) => host.counters.total('damaged_records', { outcome });
  return { raw, host, state, bytes, count, put: (value, at = key) => raw.commit([{ key: at, value }]) };
}

test('a flip of any one bit is noticed, in a table that the store has never heard of', async () => {
  const { state, raw, bytes, put, count } = await stored('new/a', { total: 120 });
  for (let bit = 0; bit < 8 * bytes.length; bit++) {
    await put(flipped(bytes, bit));
    expect([await state.get(['new/a']), await raw.get(['new/a'])]).toEqual([[undefined], [undefined]]);
  }
  expect(count('lost')).toBe(8 * bytes.length);
});

test('a total survives a flip of any one bit, and is stored whole again', async () => {
  const { state, raw, bytes, put, count } = await stored('cap/main', { windowStart: 0, nanodollars: 120 });
  for (let bit = 0; bit < 8 * bytes.length; bit++) {
    await put(flipped(bytes, bit));
    expect(await readJson(state, 'cap/main')).toEqual({ windowStart: 0, nanodollars: 120 });
    expect(await raw.get(['cap/main'])).toEqual([bytes]);
  }
  expect([count('restored'), count('lost')]).toEqual([8 * bytes.length, 0]);
});

test.each([
  ['zeroed', (bytes) => Buffer.alloc(bytes.length)],
  ['cut short', (bytes) => bytes.subarray(0, 5)],
  ['emptied', () => Buffer.alloc(0)],
])('a value that is %s does not pass for one of an earlier format', async (_, change) => {
  const { state, bytes, put } = await stored('new/a', { total: 120 });
  await put(change(bytes));
  expect(await state.get(['new/a'])).toEqual([undefined]);
});

test('a value under a damaged key is not taken for that key', async () => {
  const { state, bytes, put } = await stored('new/a', 1);
  await put(bytes, 'new/c');
  expect(await state.get(['new/a', 'new/c'])).toEqual([Buffer.from('1'), undefined]);
});

test('a value of an earlier format is read while it has its form, however deep its JSON', async () => {
  const { state, put } = await stored('unused', 0);
  const read = (key, text) => put(Buffer.from(text), key).then(async () => (await state.get([key]))[0]?.toString());
  const deep = `${'['.repeat(2000)}${']'.repeat(2000)}\n`;
  const waiting = '{"places":[],"decided":[],"queued":[],"done":[]}';
  expect([await read('outbox/a/1', deep), await read('waiting/1', waiting)]).toEqual([deep, waiting]);
  expect(await read('marks/1', '{"time":1,"position":2,"hds":[]}')).toBeUndefined();
  expect(await read('outbox/a/2', '{"id":1}\n{"id";2}\n')).toBeUndefined();
});

test('the damaged bytes are kept in a file, and the log names it and quotes none of them', async () => {
  const directory = temporaryDirectory();
  const { state, host, bytes, put } = await stored('turn/a/0', { row: 'my secret prompt' }, directory);
  await put(flipped(bytes, 0));
  await Promise.all([state.get(['turn/a/0']), state.get(['turn/a/0'])]);
  const [name] = readdirSync(join(directory, 'set-aside'));
  expect(readFileSync(join(directory, 'set-aside', name))).toEqual(flipped(bytes, 0));
  expect(host.logged()).toEqual([expect.stringMatching(new RegExp(`turn/a/0 is damaged.*incomplete.*${name}`))]);
  expect(host.wholeLog()).not.toContain('secret');
});

test('an update of a damaged key starts from its replacement', async () => {
  const { state, bytes, put } = await stored('cap/main', { windowStart: 0, nanodollars: 120 });
  await put(beyondRepair(bytes));
  await update(state, 'cap/main', (ledger) => ({ value: { ...ledger, nanodollars: 5 } }));
  expect(await readJson(state, 'cap/main')).toMatchObject({ isLost: true, nanodollars: 5 });
});

test('a repair does not undo a commit that came meanwhile', async () => {
  const { state, bytes, put } = await stored('new/a', 1, temporaryDirectory());
  await put(flipped(bytes, 0));
  await Promise.all([state.get(['new/a']), state.commit([putJson('new/a', 2)])]);
  expect(await readJson(state, 'new/a')).toBe(2);
});

test('while the store cannot be written, reads go on and the damage is reported once', async () => {
  const { state, raw, bytes, put, count } = await stored('new/a', 1);
  await put(flipped(bytes, 0));
  vi.spyOn(raw, 'compareAndSwap').mockRejectedValue(new Error('no space left'));
  expect([await state.get(['new/a']), await state.get(['new/a']), count('lost')]).toEqual([
    [undefined],
    [undefined],
    1,
  ]);
});

test('a thousand damaged records are all counted, and do not flood the log', async () => {
  const { state, host, bytes, put, count } = await stored('unused', 1);
  for (let index = 0; index < 1000; index++) await put(bytes, `new/${index}`);
  for await (const { key } of state.scan('new/')) expect.unreachable(key);
  expect([count('lost'), host.logged().length]).toEqual([1000, 101]);
});
