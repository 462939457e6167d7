import { expect, test } from 'vitest';
import { DiskQueue } from '../../src/store/disk-queue.js';
import { MemoryState } from '../../src/store/memory-state.js';
import { commitChanges } from '../../src/store/state.js';

const entryOf = (name, value) => ({ name, bytes: value.length, records: value.length });
const namesIn = (entries) => [...entries.keys()].join('');

async function queueOf(values, state = new MemoryState()) {
  const queue = new DiskQueue(state, 'queue/');
  await queue.recover(entryOf);
  const add = ([name, value]) => queue.add(entryOf(name, value), Buffer.from(value));
  await commitChanges(state, Object.entries(values).map(add));
  return { queue, state, add };
}

test('an entry counts only once its change is committed', async () => {
  const { queue, state, add } = await queueOf({ a: 'x' });
  const changes = [add(['b', 'yyy']), queue.remove(queue.front)];
  expect([namesIn(queue.ready), queue.bytes, queue.records]).toEqual(['a', 1, 1]);
  await commitChanges(state, changes);
  expect([namesIn(queue.ready), queue.bytes, queue.records]).toEqual(['b', 3, 3]);
});

test('a value that replaces another keeps its position in the queue', async () => {
  const { queue, state, add } = await queueOf({ a: 'xxx', b: 'y' });
  await commitChanges(state, [add(['a', 'x'])]);
  expect([namesIn(queue.ready), queue.bytes, String(await queue.read([queue.front]))]).toEqual(['ab', 2, 'x']);
});

test('a held entry is not ready until it is released to the back, and has its old position after a restart', async () => {
  const { queue, state } = await queueOf({ a: 'x', b: 'y', c: 'z' });
  const first = queue.front;
  queue.hold(first);
  expect([namesIn(queue.ready), namesIn(queue.held), queue.records]).toEqual(['bc', 'a', 3]);
  expect(namesIn((await queueOf({}, state)).queue.ready)).toBe('abc');
  queue.release(first);
  expect([namesIn(queue.ready), namesIn(queue.held)]).toEqual(['bca', '']);
});
