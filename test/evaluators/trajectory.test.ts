import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { pairUp } from '../../src/evaluators/trajectory/pairing.js';
import { graphTrajectoryMatch, makeRow, trajectoryMatch } from '../../src/index.js';
import { runOf } from '../support/pipeline.js';
import { evaluateFiles } from '../support/process.js';
import { agent, asks, llm, says, tool, toolResult, user } from '../support/spans.js';

const calling = (...calls) => calls.map(([name, given]) => asks([null, name, given]));
const match = (messages, reference, settings) =>
  trajectoryMatch({ messages, expected: { messages: reference } }, settings);

test('the pairing is as large as an exhaustive search finds', () => {
  const best = ([row, ...rest], used = []) =>
    row
      ? Math.max(
          best(rest, used),
          ...row.flatMap((fits, at) => (fits && !used.includes(at) ? [1 + best(rest, [...used, at])] : [])),
        )
      : 0;
  const grids = fc.array(fc.array(fc.boolean(), { minLength: 5, maxLength: 5 }), { maxLength: 6 });
  fc.assert(
    fc.property(grids, (grid) => {
      const pairs = pairUp(grid.length, 5, (left, right) => grid[left][right]).flatMap((left, right) =>
        left === undefined ? [] : [[left, right]],
      );
      expect(pairs.filter(([left, right]) => grid[left][right])).toHaveLength(best(grid));
      expect(new Set(pairs.map(([left]) => left)).size).toBe(pairs.length);
    }),
    { numRuns: 500 },
  );
});

test('a call that matches two reference calls is paired so that both are matched', () => {
  const reference = calling(['search', {}], ['search', { q: 'x' }]);
  expect(
    match(calling(['search', { q: 'x' }], ['search', { q: 'y' }]), reference, { mode: 'unordered', args: 'superset' })
      .passed,
  ).toBe(true);
});

test.each([
  ['keys in another order', '{"a":1,"b":0}', '{"b":-0,"a":1.0}', {}, true],
  ['empty text and no arguments', '', '{}', {}, true],
  ['a list and an object', '{"a":[]}', '{"a":{}}', {}, false],
  ['one and true', '{"a":1}', '{"a":true}', {}, false],
  ['broken JSON that is ignored', '{"a":', '{}', { args: 'ignore' }, true],
  ['broken JSON that is not', '{"a":', '{}', { args: 'superset' }, false],
  ['a path through a list', '{"a":[1,2]}', '{"a":[1,3]}', { overrides: { f: ['a.0'] } }, true],
  ['an empty list of paths', '{"a":1}', '{"a":2}', { overrides: { f: [] } }, true],
  [
    'an expression',
    '{"q":"PARIS"}',
    '{"q":"paris"}',
    { overrides: { f: { expression: 'actual.q.lowerAscii() == expected.q' } } },
    true,
  ],
  [
    "a function, which gets the agent's side first",
    '{"n":2}',
    '{"n":1}',
    { mode: 'subset', overrides: { f: (a, b) => a.n > b.n } },
    true,
  ],
])('arguments with %s', (_, actual, wanted, settings, passed) => {
  expect(match(calling(['f', actual]), calling(['f', wanted]), settings).passed).toBe(passed);
});

test.each([
  ['unordered', [['a'], ['c']], "the reference's call 2 (b) is missing; call 2 (c) is extra"],
  ['superset', [['a'], ['b', { id: 'private', n: 1 }]], 'call 2 (b) differs from the reference in id'],
  ['subset', [['a'], ['a']], 'call 2 (a) is extra'],
  ['strict', [['a']], "message 2 (assistant, calling b) is missing; the reference's call 2 (b) is missing"],
])('a %s failure names the call', (mode, calls, comment) => {
  expect(match(calling(...calls), calling(['a'], ['b', { id: 1, n: 1 }]), { mode })).toMatchObject({
    value: false,
    comment,
  });
});

test('partial credit is the fraction of calls that were paired', () => {
  const settings = { mode: 'superset', partial_credit: true };
  expect(match(calling(['a']), calling(['a'], ['b'], ['c'], ['d']), settings)).toMatchObject({
    type: 'numeric',
    value: 0.25,
    passed: false,
  });
});

test('no reference is a skip, and a misspelt mode is refused', () => {
  expect(trajectoryMatch({ messages: [] }, { mode: 'superset' }).status).toBe('skipped');
  expect(() => match([], [], { overrides: { f: 'ignor' } })).toThrow('expected exact, ignore');
});

describe('on a trace', () => {
  const system = { role: 'system', content: 'Be brief.' };
  const history = [
    system,
    user('Earlier'),
    asks(['old', 'old_tool']),
    toolResult('old', 'ok'),
    says('Done'),
    user('Now'),
  ];
  const both = asks(['c1', 'slow'], ['c2', 'fast']);
  const items = [
    llm(2, { prompt: history, reply: both }),
    tool(3, 'slow', { at: [310, 490], output: 'ok' }),
    tool(4, 'fast', { at: [300, 320], output: 'ok' }),
    llm(5, { prompt: [...history, both, toolResult('c1', 'ok'), toolResult('c2', 'ok')], reply: says('Fine') }),
    agent(1, { input: 'Now', output: 'Fine' }),
  ];

  test("only this turn counts, without the reference's system prompt, and overlapping calls are in the order requested", async () => {
    const reference = [
      system,
      user(''),
      asks([null, 'fast'], [null, 'slow']),
      toolResult('', ''),
      toolResult('', ''),
      says(''),
    ];
    const processors = {
      trajectory_match: { reference },
      action_correctness: { expected_actions: ['slow', 'fast'], action_match: 'exact' },
    };
    expect((await runOf(items, processors)).scores).toMatchObject([{ passed: true }, { passed: true }]);
  });

  test.each([
    ['superset', [['slow']], true],
    ['superset', [['absent']], null],
    ['subset', [['slow'], ['fast']], null],
    ['subset', [['slow']], false],
  ])('with spans missing, %s of %j gives only what is certain', async (mode, calls, passed) => {
    const { scores } = await runOf(items.slice(0, 2), { trajectory_match: { mode, reference: calling(...calls) } });
    expect(scores).toMatchObject([{ passed }]);
  });

  test.each([
    ['ignore', 'scored'],
    ['exact', 'skipped'],
  ])('arguments that were not recorded, under %s, are %s', async (args, status) => {
    const settings = { mode: 'superset', args, reference: calling(['f', { a: 1 }]) };
    expect(
      (await runOf([tool(2, 'f'), agent(1, { input: 'Go' })], { trajectory_match: settings })).scores,
    ).toMatchObject([{ status }]);
  });
});

test("an override in the user's module may be async, and one that throws is an error", async () => {
  const others = {
    'near.ts': 'export const near = async (a: { n: number }, b: { n: number }) => Math.abs(a.n.valueOf() - b.n) < 1;',
  };
  const settings = { reference: calling(['f', { n: 5 }]), overrides: { f: { module: 'near.ts', function: 'near' } } };
  const rows = [{ n: 5.5 }, { n: 7 }, {}].map((given) => ({ messages: calling(['f', given]) }));
  const { scores } = await evaluateFiles(
    { processors: { trajectory_match: settings } },
    { 'a.jsonl': rows },
    { others },
  );
  expect(scores).toMatchObject([{ passed: true }, { passed: false }, { status: 'error' }]);
});

describe('graph steps', () => {
  const reference = [['__start__', 'agent', 'tools', '__interrupt__'], ['tools']];

  test.each([
    [[['__start__', 'tools', '__interrupt__'], ['tools']], 'turn 1, step 2: agent is missing'],
    [[reference[0], ['plan', 'tools']], 'turn 2, step 1: plan is extra'],
    [[reference[0], ['Tools']], 'turn 2, step 1: Tools ran where tools was expected'],
    [[reference[0]], 'turn 2 (tools) is missing'],
  ])('%j fails with the node that differs', (steps, comment) => {
    expect(graphTrajectoryMatch({ steps }, { reference })).toMatchObject({ value: false, comment });
  });

  test('a run that was no graph is skipped', () => {
    expect(graphTrajectoryMatch({ output: 'Hi' }, { reference }).status).toBe('skipped');
    expect(graphTrajectoryMatch.evaluate(makeRow({ trace_id: 'a' }), { reference })).toHaveProperty('skipped');
  });
});
