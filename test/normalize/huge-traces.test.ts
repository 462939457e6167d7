import fc from 'fast-check';
import { expect, test } from 'vitest';
import { enclosed, enclosing } from '../../src/normalize/time-index.js';
import { encloses } from '../../src/normalize/tree.js';
import { rowOf } from '../support/pipeline.js';
import { agent, asks, EPOCH, llm, says, span, tool } from '../support/spans.js';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const root = agent(1, { input: 'Hi', at: [0, 1e6] });
const tokens = [1000, 100];

test('a thousand model spans, each around the next, are one call', async () => {
  const row = await rowOf(times(1000, (n) => llm(n + 1, { parent: n, at: [n, 5000 - n], tokens })));
  expect(row).toMatchObject({ llm_calls: 1, cost_usd: 0.003 });
});

test('a thousand calls in a row, each recorded as the child of the one before, are a thousand', async () => {
  const row = await rowOf(times(1000, (n) => llm(n + 1, { parent: n, at: [100 * n, 100 * n + 50], tokens })));
  expect(row).toMatchObject({ llm_calls: 1000, cost_usd: 3 });
});

test('parallel calls that look alike, seen by two instrumentations, each count once', async () => {
  const calls = times(400, (n) =>
    llm(n + 2, { scope: `scope ${n % 2}`, at: [n, 1000 + n], tokens, reply: says('Hi') }),
  );
  expect(await rowOf([root, ...calls])).toMatchObject({ llm_calls: 200, cost_usd: 0.6 });
});

test('identical parallel calls, seen by two instrumentations, each count once', async () => {
  const calls = times(400, (n) =>
    llm(n + 2, { scope: `scope ${n % 2}`, at: [n % 2, 1000], tokens, reply: says('Hi') }),
  );
  expect(await rowOf([root, ...calls])).toMatchObject({ llm_calls: 200, cost_usd: 0.6 });
});

test.each([
  ['their ids', (n) => ({ attributes: { 'tool.id': `call ${n}` } })],
  ['their arguments, in any order of keys', (n) => ({ input: { page: n, query: 'a' } })],
])('hundreds of tools that ran in reverse are matched to their requests by %s', async (_, evidence) => {
  const reply = asks(...times(300, (n) => [`call ${n}`, 'search', { query: 'a', page: n }]));
  const runs = times(300, (n) => tool(n + 3, 'search', { at: [900 - n, 1000], output: `result ${n}`, ...evidence(n) }));
  const row = await rowOf([root, llm(2, { reply, tokens }), ...runs]);
  expect(row.tool_calls.map(({ id, result }) => [id, result])).toEqual(times(300, (n) => [`call ${n}`, `result ${n}`]));
});

test('the time index agrees with a scan of every interval', () => {
  const time = fc.bigInt(0n, 40n).map((ms) => ms * 1_000_000n);
  const group = fc.nat(3);
  const members = fc.array(fc.record({ start: time, end: time, group }), { maxLength: 12 });
  fc.assert(
    fc.property(
      members,
      fc.record({ start: time, end: time }),
      fc.array(group, { maxLength: 3 }),
      (all, asked, left) => {
        const counts = (member) => !left.includes(member.group);
        expect([enclosing(all)(asked, counts), enclosed(all)(asked, counts)]).toEqual([
          all.some((member) => counts(member) && encloses(member, asked)),
          all.some((member) => counts(member) && encloses(asked, member)),
        ]);
      },
    ),
    { numRuns: 1000 },
  );
});

test('start times are exact from one minute to another and back', async () => {
  for (const start of [0, 7, 59_999, 60_000, 1050, -1, 86_400_000]) {
    const { start_time } = await rowOf([span(1, { at: [start, start + 1] })]);
    expect(start_time).toBe(new Date(EPOCH + start).toISOString());
  }
});
