import { existsSync, readFileSync, rmSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { Inconclusive, startSnapshot } from '../../src/index.js';
import { mistakesInExample } from '../support/config.js';
import { readLines, temporaryDirectory } from '../support/files.js';
import { evalcol, evaluateFiles, startProcess, writeConfig } from '../support/process.js';
import { HANG_UP, startServer } from '../support/servers.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, refundRun, traceId } from '../support/spans.js';
import { sqliteWith, writeTo } from '../support/sqlite.js';

const SHOP = `CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id TEXT);
  CREATE TABLE orders (id TEXT PRIMARY KEY, paid BOOLEAN); INSERT INTO orders VALUES ('A-1', 1), ('5', 0);`;
const REFUND = "INSERT INTO refunds (order_id) VALUES ('A-1')";
const ONE_REFUND = [
  {
    diff_type: 'added',
    entity: 'refunds',
    where: { order_id: { from_row: 'tool_calls[0].arguments.order_id' } },
    expected_count: 1,
  },
];
const outcomes = (scores) =>
  scores.map(({ status, passed, comment }) => (status === 'scored' ? passed : `${status}: ${comment}`));

describe('a diff that comes with the span', () => {
  const reporting = (trace, text) =>
    agent(1, {
      trace,
      attributes: { 'evalcol.state_diff': JSON.stringify({ inserts: [{ __table__: 'notes', text }] }) },
    });
  const noting = (regex) => ({
    state_diff: { assertions: [{ diff_type: 'added', entity: 'notes', where: { text: { regex } } }], timeout: '5s' },
  });

  test('is scored at once, and a run without one is skipped', async () => {
    const service = await startTestService({ processors: noting('(?i)^done') });
    await service.play([reporting(1, 'Done.')], [reporting(2, 'no')], [agent(1, { trace: 3 })]);
    expect(outcomes(service.scores())).toEqual([true, false, 'skipped: the row has no state_diff']);
  });

  test('cannot hang the service with a pattern that backtracks', async () => {
    const service = await startTestService({ processors: noting('^(?=a)(a+)+$') });
    await service.play([reporting(1, 'aaa')]);
    await service.drained();
    await service.play([reporting(2, `${'a'.repeat(60)}!`)]);
    await vi.waitFor(async () => {
      await service.wait(SECOND);
      expect(outcomes(service.scores())).toEqual([true, expect.stringMatching(/^error: .*timeout/)]);
    }, 20_000);
  });
});

describe('snapshots in the library', () => {
  test('give whole rows by key, with their types', async () => {
    const database =
      sqliteWith(`CREATE TABLE "a ""b" (x BLOB, y INTEGER, flag BOOLEAN, doc JSON, bytes BLOB, note TEXT, PRIMARY KEY (x, y));
      INSERT INTO "a ""b" VALUES (x'01', 9007199254740992, 0, '{"n":1}', x'aa', 'é'), (x'01', 9007199254740993, 0, NULL, NULL, ''), (x'02', 1, 1, '[]', NULL, '');`);
    const snapshot = await startSnapshot({ database });
    writeTo(
      database,
      `UPDATE "a ""b" SET flag = 1, bytes = x'bb' WHERE note = 'é'; DELETE FROM "a ""b" WHERE y = 9007199254740993;
      INSERT INTO "a ""b" (x, y, note) VALUES (x'03', 1, CAST(x'ff' AS TEXT))`,
    );
    const row = {
      x: '<binary_data>',
      y: 9007199254740992n,
      flag: false,
      doc: { n: 1 },
      bytes: '<binary_data>',
      note: 'é',
    };
    expect(await snapshot.finish()).toEqual({
      inserts: [{ ...row, __table__: 'a "b', y: 1, flag: null, doc: null, bytes: null, note: '\ufffd' }],
      updates: [{ __table__: 'a "b', before: row, after: { ...row, flag: true, bytes: '<binary_data> (changed)' } }],
      deletes: [{ ...row, __table__: 'a "b', y: 9007199254740993n, doc: null, bytes: null, note: '' }],
    });
  });

  test('are inconclusive for a run that created a table', async () => {
    const database = sqliteWith(SHOP);
    const snapshot = await startSnapshot({ database });
    writeTo(database, 'CREATE TABLE copy (id TEXT PRIMARY KEY)');
    await expect(snapshot.finish()).rejects.toThrow(/created or dropped a table/);
  });

  test('that overlap are both inconclusive, and the next one is not', async () => {
    const database = sqliteWith(SHOP);
    const [first, second] = [await startSnapshot({ database }), await startSnapshot({ database })];
    await expect(first.finish()).rejects.toThrow(/overlapped/);
    await expect(second.finish()).rejects.toThrow(Inconclusive);
    expect(await (await startSnapshot({ database })).finish()).toEqual({ inserts: [], updates: [], deletes: [] });
  });

  test.each([
    [{}, Inconclusive, /table log has no primary key/],
    [{ tables: { log: ['line'] } }, Inconclusive, /two rows of table log have the same key/],
    [{ tables: ['orders'], max_rows: 1 }, Inconclusive, /over 1 rows/],
    [{ tables: ['order'] }, Error, /there is no table order/],
    [{ tables: { orders: ['key'] } }, Error, /no column key/],
  ])('with %j are refused', async (settings, kind, message) => {
    const database = sqliteWith(`${SHOP} CREATE TABLE log (line); INSERT INTO log VALUES (1), (1)`);
    const error = await startSnapshot({ database, ...settings }).catch((each) => each);
    expect([error.constructor, error.message]).toEqual([kind, expect.stringMatching(message)]);
  });
});

describe('snapshots in the service', () => {
  test('are started and finished on the admin port, and score the trace of that id', async () => {
    const [directory, database] = [temporaryDirectory(), sqliteWith(SHOP)];
    const processors = { state_diff: { snapshots: { database }, assertions: ONE_REFUND } };
    writeConfig(directory, { processors, service: { assembly: { quiet: '100ms' } } });
    const service = await startProcess(directory);
    const call = async (trace, action) => {
      const reply = await fetch(`${service.admin}/snapshots/${traceId(trace)}/${action}`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
      });
      return [reply.status, await reply.json()];
    };

    expect(await call(1, 'start')).toEqual([200, { state_diff: { status: 'started' } }]);
    writeTo(database, REFUND);
    await service.send(refundRun(1));
    expect(await call(1, 'finish')).toEqual([
      200,
      { state_diff: { status: 'finished', inserts: 1, updates: 0, deletes: 0 } },
    ]);
    for (const [trace, action] of [
      [2, 'start'],
      [2, 'finish'],
      [3, 'start'],
      [4, 'start'],
      [3, 'finish'],
      [4, 'finish'],
    ])
      await call(trace, action);
    expect([(await call(1, 'start'))[0], (await call(5, 'finish'))[0]]).toEqual([409, 409]);
    await service.send([2, 3, 4, 5].flatMap((trace) => refundRun(trace)));

    const scores = () => readLines(`${directory}/scores.jsonl`).sort((a, b) => a.trace_id.localeCompare(b.trace_id));
    await vi.waitFor(() => expect(scores()).toHaveLength(5), 30_000);
    const overlapped = expect.stringMatching(/^skipped: .*overlapped/);
    expect(outcomes(scores())).toEqual([
      true,
      false,
      overlapped,
      overlapped,
      expect.stringMatching(/^skipped: no snapshot/),
    ]);
    rmSync(database);
    expect(await call(6, 'start')).toEqual([
      502,
      { state_diff: { status: 'error', reason: expect.stringMatching(/no such SQLite file/) } },
    ]);
  });

  test('that are never finished are abandoned, and do not affect later ones', async () => {
    const database = sqliteWith(SHOP);
    const service = await startTestService({
      processors: { state_diff: { snapshots: { database }, assertions: ONE_REFUND } },
    });
    const observer = service.observers.get('state_diff');
    await observer.start(traceId(1));
    await service.wait(10 * MINUTE);
    expect(await observer.finish(traceId(1))).toMatchObject({
      status: 'skipped',
      reason: expect.stringMatching(/max_age/),
    });
    await observer.start(traceId(2));
    expect(await observer.finish(traceId(2))).toMatchObject({ status: 'finished' });
  });

  test('are inconclusive for a table that they leave out', async () => {
    const snapshots = { database: sqliteWith(SHOP), tables: ['orders'] };
    expect(mistakesInExample({ processors: { state_diff: { snapshots, assertions: ONE_REFUND } } })).toEqual([
      expect.stringMatching(/about "refunds"/),
    ]);
    const service = await startTestService({ processors: { state_diff: { snapshots } } });
    await service.observers.get('state_diff').start(traceId(1));
    await service.observers.get('state_diff').finish(traceId(1));
    const state = [{ diff_type: 'unchanged', entity: 'refunds' }];
    await service.play([agent(1, { attributes: { 'evalcol.expected': JSON.stringify({ state }) } })]);
    await service.drained();
    expect(outcomes(service.scores())).toEqual(['skipped: table refunds is not in the snapshots']);
  });
});

test('an audit table in SQLite gives each trace its own writes', async () => {
  const entry = (trace, id, key = '["id"]') =>
    `('${traceId(trace)}', 'refunds', '${key}', NULL, '{"id":${id},"order_id":"A-1"}')`;
  const database =
    sqliteWith(`CREATE TABLE evalcol_audit (id INTEGER PRIMARY KEY, trace_id, table_name, key_columns, old_row, new_row);
    INSERT INTO evalcol_audit (trace_id, table_name, key_columns, old_row, new_row)
    VALUES ${[entry(1, 1), entry(2, 2), entry(2, 3), entry(4, 4, '[]'), entry(5, 5), entry(5, 6), entry(5, 7)]}`);
  const rows = [1, 2, 3, 4, 5].map((trace) => ({
    trace_id: traceId(trace),
    tool_calls: [{ name: 'f', arguments: { order_id: 'A-1' } }],
  }));
  const processors = { state_diff: { audit: { database, tables: ['refunds'], max_rows: 2 }, assertions: ONE_REFUND } };
  const { scores } = await evaluateFiles({ processors }, { 'rows.jsonl': [...rows, { input: 'x' }] });
  expect(outcomes(scores)).toEqual([
    true,
    false,
    false,
    'skipped: table refunds has no primary key',
    'skipped: the run made over 2 writes (max_rows)',
    'skipped: the row has no trace id',
  ]);
});

describe('a check of present state', () => {
  const check = async (settings, orders) => {
    const rows = orders.map((order) => ({ input: 'x', metadata: { order } }));
    return outcomes((await evaluateFiles({ processors: { state_check: settings } }, { 'rows.jsonl': rows })).scores);
  };
  const query = "SELECT * FROM orders WHERE id = {{ metadata.order }}; -- it's by id";
  const assertions = [{ where: { paid: true }, expected_count: 1 }];

  test('binds values from the row, which are never SQL', async () => {
    const database = sqliteWith(SHOP);
    const before = readFileSync(database);
    expect(
      await check({ database, query, assertions }, ['A-1', '5', "' OR paid; DROP TABLE orders; --", undefined]),
    ).toEqual([true, false, false, 'skipped: the row lacks a value for {{ metadata.order }}']);
    expect(await check({ database, query }, [5, true, '\ud800'])).toEqual([true, false, false]);
    expect(readFileSync(database)).toEqual(before);
  });

  test('is an error when the database is not there or the query would write, and a skip past the row limit', async () => {
    const none = [{ expected_count: 0 }];
    const absent = `${temporaryDirectory()}/absent.db`;
    const database = sqliteWith(SHOP);
    const results = await Promise.all([
      check({ database: absent, query, assertions: none }, ['A']),
      check({ database, query: 'WITH x AS (SELECT 1) DELETE FROM orders RETURNING id', assertions: none }, ['A']),
      check({ database, query: 'SELECT * FROM orders', max_rows: 1 }, ['A']),
    ]);
    expect(results.flat()).toEqual(
      [/^error: cannot connect/, /^error: the query failed/, /^skipped: .*max_rows/].map((each) =>
        expect.stringMatching(each),
      ),
    );
    expect(existsSync(absent)).toBe(false);
  });

  test('is an error for a misspelt or repeated column, and quotes no value', async () => {
    const database = sqliteWith(SHOP);
    const results = await Promise.all([
      check({ database, query, assertions: [{ where: { payed: true }, expected_count: 0 }] }, ['A-1']),
      check({ database, query: 'SELECT * FROM orders, refunds' }, ['A-1']),
      check({ database, query: "SELECT json_extract('{}', {{ metadata.order }})" }, ['private']),
    ]);
    expect(results.flat()).toEqual([
      'error: the result has no column payed',
      expect.stringMatching(/^error: .*one name/),
      'error: the query failed: bad JSON path',
    ]);
  });

  test('escapes values in a URL, and takes only a 404 for "nothing there"', async () => {
    const answers = {
      'A-1': { body: { data: { paid: true } } },
      B: { body: { data: [{ paid: false }] } },
      down: { status: 503 },
      html: { body: '<p>' },
      cut: HANG_UP,
      odd: { body: {} },
    };
    const server = await startServer(({ url }) => answers[url.split(/[/?]/)[2]] ?? { status: 404 });
    const settings = {
      url: `${server.url}/orders/{{ metadata.order }}?key=hunter2`,
      headers: { 'x-key': 'k' },
      rows_at: 'data',
      assertions,
    };
    const results = await check(settings, [...Object.keys(answers), '../admin?x=#', '..']);
    const error = (text) => expect.stringMatching(`^error: .*${text}`);
    expect(results).toEqual([
      true,
      false,
      error('503'),
      error('not JSON'),
      error('no reply'),
      error('at data'),
      false,
      error('"\\.\\."'),
    ]);
    expect(server.requests.at(-1)).toMatchObject({
      method: 'GET',
      url: '/orders/..%2Fadmin%3Fx%3D%23?key=hunter2',
      headers: { 'x-key': 'k' },
    });
    expect(results.join()).not.toContain('hunter2');
  });

  test.each([
    [{ url: 'https://{{ user_id }}.example.com/' }, /never in the host/],
    [{ url: 'https://example.com{{ user_id }}' }, /never in the host/],
    [{ database: 'a.db', query: "SELECT 1 WHERE a = '{{ user_id }}'" }, /cannot stand in quotes/],
    [{ database: 'a.db', query: 'SELECT 1; DELETE FROM a' }, /one SELECT/],
    [{ database: 'a.db', query: 'SELECT 1 WHERE a = $1' }, /in its place/],
    [{ database: 'a.db', query: 'SELECT {{ usr_id }}' }, /Did you mean "user_id"/],
    [{ database: 'mysql://root:hunter2@db/shop', query: 'SELECT 1' }, /postgres:\/\/ URL/],
    [{ query: 'SELECT 1' }, /give a database and a query/],
  ])('%j is refused with the config', (state_check, message) => {
    expect(mistakesInExample({ processors: { state_check } })).toEqual([expect.stringMatching(message)]);
  });

  test('is tried by validate --connect', async () => {
    const [cwd, database] = [temporaryDirectory(), sqliteWith(SHOP)];
    const processors = {
      state_check: { database, query },
      'state_check/typo': { database, query: 'SELECT * FROM order_s' },
      state_diff: { snapshots: { database, tables: ['nope'] } },
    };
    writeConfig(cwd, { processors });
    const { code, stdout } = await evalcol(['validate', '--connect'], { cwd });
    expect([code, stdout]).toEqual([
      2,
      expect.stringMatching(/state_check: connected\n.*no such table: order_s\n.*there is no table nope/),
    ]);
  });
});
