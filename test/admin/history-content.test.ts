import { expect, test } from 'vitest';
import { encodeContent } from '../../src/history/content.js';
import { makeRow } from '../../src/model/row.js';
import { runOf } from '../../src/model/run.js';

const MIB = 2 ** 20;
const runWith = (fields) => runOf(makeRow({ id: 'a', ...fields }));
const callWith = (result) => ({ id: null, name: 'search', arguments: { skipped: undefined }, result, error: null });

test.each([
  ['plain text', { input: 'x'.repeat(5000) }],
  ['text that takes more bytes than characters', { input: '语"\n'.repeat(5000) }],
  ['many small values', { input: 'x'.repeat(5000), tool_calls: Array(500).fill(callWith([1, null, '', {}, []])) }],
])('content of %s is whole if it just fits, and is clipped with one byte less', (_, fields) => {
  const run = runWith(fields);
  const whole = encodeContent(run, MIB);
  expect(JSON.parse(whole)).toMatchObject({ row: JSON.parse(JSON.stringify(fields)), isClipped: false });
  expect(encodeContent(run, Buffer.byteLength(whole))).toBe(whole);
  expect(JSON.parse(encodeContent(run, Buffer.byteLength(whole) - 1))).toMatchObject({
    row: { input: `${fields.input.slice(0, 4000)}…` },
    isClipped: true,
  });
});

test('texts are clipped further when there are many', () => {
  const { row } = JSON.parse(encodeContent(runWith({ tool_calls: Array(500).fill(callWith('x'.repeat(5000))) }), MIB));
  expect(row.tool_calls.map(({ result }) => result)).toEqual(Array(500).fill(`${'x'.repeat(200)}…`));
});

test('content that cannot fit is dropped, and ten times as much content takes no more reading', () => {
  const readsFor = (calls) => {
    let reads = 0;
    const result = {
      get found() {
        return ++reads > 0;
      },
    };
    expect(encodeContent(runWith({ tool_calls: Array(calls).fill(callWith(result)) }), 10_000)).toBeUndefined();
    return reads;
  };
  expect(readsFor(10_000)).toBe(readsFor(1000));
});
