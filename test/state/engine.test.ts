import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { checkDiff, stateDiff } from '../../src/index.js';
import { netChange } from '../../src/state-diff/net-change.js';
import { compilePythonPattern } from '../../src/state-diff/python-pattern.js';
import { mistakesInExample } from '../support/config.js';

const added = (row, __table__ = 't') => ({ __table__, ...row });
const changed = (before, after, __table__ = 't') => ({ __table__, before, after: { ...before, ...after } });
const adds = (where, more) => ({ diff_type: 'added', entity: 't', where, ...more });
const holds = (predicate, v) => checkDiff([adds({ v: predicate })], { inserts: [added({ v })] }).passed;

test.each([
  [{ neq: 1 }, 2, 1],
  [{ is_null: true }, null, 0],
  [{ not_null: true }, '', undefined],
  [{ gte: 1, lt: 3 }, 2, 3],
  [{ or: [1, { gt: 5 }] }, 6, 2],
  [{ and: [{ contains: 'a' }, { contains: 'b' }] }, 'ba', 'a'],
  [{ gt: '2026-01-01T12:00:00Z' }, '2026-01-01 08:00:01-04', '2026-01-01T13:00:00+02:00'],
  [{ lte: '2026-01-01' }, '2026-01-01T00:00:00', '2026-01-01T00:00:01'],
  [{ lt: 'b' }, 'a', 1],
  [{ gt: '2024-01-01' }, new Date('2025-01-01'), 'never'],
  [{ gt: 1 }, 2, '2'],
  [1, 1, true],
  [{ contains: 'é' }, { name: 'café' }, { name: 'cafe' }],
])('%j holds for %j and not for %j', (predicate, right, wrong) => {
  expect([holds(predicate, right), holds(predicate, wrong)]).toEqual([true, false]);
});

test('`and` and `or` join whole conditions too', () => {
  const where = { or: [{ a: 1 }, { and: [{ b: 1 }, { c: 1 }] }] };
  const inserts = [{ a: 1 }, { b: 1 }, { b: 1, c: 1 }].map((row) => added(row));
  expect(checkDiff([adds(where, { expected_count: 2 })], { inserts }).passed).toBe(true);
});

test('a property of Object.prototype is not a column', () => {
  expect(checkDiff([adds({ constructor: null, 'v.length': null })], { inserts: [added({ v: 'abc' })] }).passed).toBe(
    true,
  );
});

// Each verdict is that of Python's `re.search`.
describe.each([
  ['^done$', 'done\n', 'done\n\n'],
  [String.raw`done\Z`, 'done', 'done\n'],
  ['(?m)^b$', 'a\nb\nc', 'a\rb'],
  ['a.b', 'a\rb', 'a\nb'],
  ['(?is)A.B', 'a\nb', 'ab'],
  [String.raw`^\w+\s\d$`, 'café\u00a0٣', 'ca-fé 3'],
  [String.raw`\bcafé\b`, 'un café noir', 'cafés'],
  [String.raw`[\w\-]+\'s \#1\]`, "é-a's #1]", "!'s #1]"],
  ['^a{,2}{x}$', 'aa{x}', 'aaa{x}'],
  ['[]$.]x', ']x', 'ax'],
  [String.raw`^[^\W_]+$`, 'é1', 'é_'],
  [String.raw`(?P<n>\u00e9+)!`, 'éé!', 'e!'],
  [String.raw`^(?P<c>.)(?P=c)\1$`, '😀😀😀', 'aab'],
])('the pattern %s', (source, right, wrong) => {
  test.each([
    ['alone', source],
    ['with a lookahead', `${source}(?!zzz)`],
  ])('means what it does in Python, %s', (_, regex) => {
    expect([holds({ regex }, right), holds({ regex }, wrong)]).toEqual([true, false]);
  });
});

test('only a pattern that RE2 cannot run may backtrack', () => {
  expect(['(?i)(a+)+$', '(?=a)', '(?<!a)b'].map((each) => compilePythonPattern(each).backtracks)).toEqual([
    false,
    true,
    true,
  ]);
});

test('`unchanged` fails on any matching change, but not on one to an ignored column', () => {
  const spec = {
    assertions: [{ diff_type: 'unchanged', entity: 't', where: { id: 1 } }],
    ignore_fields: { t: ['seen'] },
  };
  const diffs = [
    { updates: [changed({ id: 1 }, { seen: 1 }), changed({ id: 2 }, { a: 1 })], deletes: [added({ id: 1 }, 'u')] },
    { updates: [changed({ id: 1 }, { a: 1 })] },
    { inserts: [added({ id: 1 })] },
    { deletes: [added({ id: 1 })] },
  ];
  expect(diffs.map((diff) => checkDiff(spec, diff).passed)).toEqual([true, false, false, false]);
});

test.each([
  [{ fn: 'sum', field: 'n', op: 'eq', value: 0.3, entity: 't' }, true],
  [{ fn: 'sum', field: 'n', op: 'eq', value: 0.3 }, false],
  [{ fn: 'avg', field: 'n', op: 'between', value: [0.15, 0.15], entity: 't' }, true],
  [{ fn: 'max', field: 'n', op: 'between', value: { min: 0, max: 4 } }, false],
  [{ fn: 'min', field: 'n', op: 'gt', value: 0.1, where: { n: { ne: 0.1 } } }, true],
  [{ fn: 'count', field: 'n', op: 'eq', value: 3 }, true],
  [{ fn: 'count', op: 'eq', value: 4 }, true],
  [{ fn: 'max', field: 'n', op: 'eq', value: 9, diff_type: 'changed' }, true],
  [{ fn: 'avg', field: 'absent', op: 'lt', value: 1 }, false],
  [{ fn: 'sum', field: 'misspelt', op: 'lt', value: 1 }, false],
  [{ fn: 'sum', field: 'word', op: 'ne', value: 1 }, false],
])('the aggregate %j is %s', (aggregate, passed) => {
  const inserts = [added({ n: 0.1 }), added({ n: 0.2 }), added({ n: null, word: 'a' }), added({ n: 5 }, 'u')];
  expect(checkDiff({ aggregates: [aggregate] }, { inserts, updates: [changed({ n: 1 }, { n: 9 })] }).passed).toBe(
    passed,
  );
});

test('"nothing else changed" notices other rows, tables and columns', () => {
  const changes = (column) => ({ diff_type: 'changed', entity: 't', expected_changes: { [column]: {} } });
  const spec = {
    assertions: [adds({ id: 1 }), changes('a'), changes('b')],
    strict: false,
    nothing_else_changed: true,
    ignore_fields: { global: ['seen'] },
  };
  const diff = { inserts: [added({ id: 1 })], updates: [changed({}, { a: 1, b: 1 }), changed({}, { seen: 1 }, 'u')] };
  expect(checkDiff(spec, diff)).toMatchObject({ passed: true, score: { passed: 4, total: 4, percent: 100 } });
  const more = {
    inserts: [...diff.inserts, added({ id: 2 })],
    updates: [changed({}, { a: 1, b: 1, c: 1 })],
    deletes: [added({}, 'u'), added({}, 'u')],
  };
  expect(checkDiff(spec, more).failures).toEqual([
    'nothing_else_changed: no assertion accounts for 1 row(s) added in t, 1 row(s) changed in t, 2 row(s) removed in u',
  ]);
});

test('the comment names each assertion that failed, and no value', () => {
  const assertions = [
    adds({ order: 'A-1', amount: 5 }, { expected_count: 1 }),
    { diff_type: 'changed', entity: 't', expected_changes: { status: { to: 'done' } }, description: 'closed' },
    adds({}),
    adds({}, { expected_count: 0 }),
  ];
  const state_diff = {
    inserts: [added({ order: 'A-1', amount: 777 })],
    updates: [changed({}, { status: 'done', email: 'a@b.co' })],
  };
  expect(stateDiff({ state_diff }, { assertions })).toMatchObject({
    value: 0.25,
    passed: false,
    comment:
      'assertion 1 (added t): expected exactly 1, found 0. The nearest other row differs in amount; assertion 2 (closed): email also changed, which strict forbids; assertion 4 (added t): expected none, found 1',
  });
});

describe('a value from the row', () => {
  const order = { from_row: 'tool_calls.first().arguments.order' };
  const score = (given, inserts, assertion = adds({ order }, { expected_count: 1 })) =>
    stateDiff(
      { tool_calls: given ? [{ name: 'refund', arguments: given }] : [], state_diff: { inserts } },
      { assertions: [assertion] },
    );

  test('is compared with the column', () => {
    expect(['A', 'B'].map((each) => score({ order: 'A' }, [added({ order: each })]).passed)).toEqual([true, false]);
  });

  test('is never read as a predicate', () => {
    expect(score({ order: { ne: 'x' } }, [added({ order: 'A' })]).passed).toBe(false);
  });

  test('can be a count', () => {
    const assertion = adds({}, { expected_count: { from_row: 'size(tool_calls)' } });
    expect([[added({})], []].map((inserts) => score({}, inserts, assertion).passed)).toEqual([true, false]);
  });

  test('skips when it is missing, unless the assertion fails whatever it is', () => {
    expect(score(undefined, [added({ order: null })])).toMatchObject({
      status: 'skipped',
      comment: expect.stringMatching(/needs a value/),
    });
    expect(score(undefined, [added({ order: 'A' })], adds({ order }, { expected_count: 0 })).status).toBe('skipped');
    expect(score(undefined, [])).toMatchObject({ value: 0, passed: false });
  });

  test('is an error when its operator cannot use it', () => {
    expect(() => score({ order: 5 }, [], adds({ order: { not_in: order } }))).toThrow(/expected a list/);
  });
});

test("the row's assertions replace those of the config, and keep its ignore lists", () => {
  const state = [{ diff_type: 'changed', entity: 't', expected_changes: { a: 1 } }];
  const row = { state_diff: { updates: [changed({}, { a: 1, seen: 1 })] }, expected: { state } };
  expect(stateDiff(row, { assertions: [adds({})], ignore_fields: { global: ['seen'] } }).passed).toBe(true);
  expect(stateDiff(row).passed).toBe(false);
});

test.each([
  [{}, /expected the lists/],
  [{ inserts: [], deleted: [added({})] }, /"deleted" is none of/],
  [{ inserts: [{ table: 't' }] }, /inserts.0 has no __table__/],
  [{ updates: [added({ after: {} })] }, /needs a before/],
])('the diff %j is refused, and never read as no change', (diff, message) => {
  expect(() => checkDiff([adds({}, { expected_count: 0 })], diff)).toThrow(message);
});

test.each([
  [adds({ a: { equal: 1 } }), /where.a.equal: unknown operator "equal"/],
  [adds({ a: { regex: '(a' } }), /where.a.regex: not a valid pattern/],
  [adds({ a: { regex: '(?=a)[' } }), /not a valid pattern/],
  [adds({ a: { regex: { from_row: 'output' } } }), /cannot come from the row/],
  [adds({ a: { in: [] } }), /must not be empty/],
  [adds({ a: { eq: { b: { from_row: 'output' } } } }), /whole value from the row/],
  [adds({ a: [1, 2] }), /write \{ in:/],
  [adds({ a: { contains: 5 } }), /expected text/],
  [adds({ a: { from_row: 'outptu' } }), /Did you mean "output"/],
  [adds({}, { expected_count: {} }), /expected_count/],
  [adds({}, { expected_count: { min: 2, max: 1 } }), /min is over max/],
  [adds({}, { expected_changes: { a: {} } }), /only "changed"/],
  [adds({}, { count: 1 }), /unknown key "count"/],
  [{ diff_type: 'inserted', entity: 't' }, /diff_type: unknown value/],
])('%j is refused with the config', (assertion, message) => {
  expect(mistakesInExample({ processors: { state_diff: { assertions: [assertion] } } })).toEqual([
    expect.stringMatching(message),
  ]);
});

test('any series of writes nets to the difference between its first and last state', () => {
  const id = fc.integer({ min: 1, max: 4 });
  const steps = fc.array(fc.tuple(id, fc.option(fc.record({ id, v: fc.nat(2) }), { freq: 4 })));
  const sorted = (diff) => Object.values(diff).map((rows) => rows.map((row) => JSON.stringify(row)).sort());
  fc.assert(
    fc.property(steps, (each) => {
      const first = new Map([1, 2].map((key) => [key, { id: key, v: 0 }]));
      const table = new Map(first);
      const writes = each.flatMap(([key, after]) => {
        const before = table.get(key);
        if (after && after.id !== key && table.has(after.id)) return [];
        table.delete(key);
        if (after) table.set(after.id, after);
        return [{ table: 't', key: ['id'], before, after: after ?? undefined }];
      });
      const only = (these, those) =>
        [...these.values()].filter((row) => !those.has(row.id)).map((row) => ({ ...row, __table__: 't' }));
      const updates = [...first.values()].flatMap((row) =>
        (table.get(row.id)?.v ?? 0) === 0 ? [] : changed(row, table.get(row.id)),
      );
      expect(sorted(netChange(writes))).toEqual(
        sorted({ inserts: only(table, first), updates, deletes: only(first, table) }),
      );
    }),
  );
});

test("what another run wrote between two of this run's writes is not this run's", () => {
  const write = (before, after) => ({
    table: 't',
    key: ['id'],
    before: { id: 1, ...before },
    after: { id: 1, ...after },
  });
  const { updates } = netChange([write({ a: 0, b: 0 }, { a: 1, b: 0 }), write({ a: 1, b: 7 }, { a: 2, b: 7 })]);
  expect(updates).toEqual([changed({ id: 1, a: 0, b: 0 }, { a: 2 })]);
});

test('a key that is not unique hides no row', () => {
  const insert = (amount) => ({ table: 't', key: ['order'], after: { order: 'A', amount } });
  expect(() => netChange([insert(5000), insert(20)])).toThrow(/same key/);
});

test("the config's aggregates hold for a row that brings its own assertions", () => {
  const row = { state_diff: { inserts: [added({ n: 5000 })] }, expected: { state: [adds({})] } };
  expect(stateDiff(row, { aggregates: [{ fn: 'sum', field: 'n', op: 'lte', value: 100 }] }).value).toBe(0.5);
});
