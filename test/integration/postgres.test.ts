import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { createTestDatabase, startSnapshot } from '../../src/index.js';
import { ROOT, readLines, temporaryDirectory } from '../support/files.js';
import { freePort, sql, startPostgres } from '../support/postgres.js';
import { evaluateFiles, execute, startProcess } from '../support/process.js';
import { startTestService } from '../support/service.js';
import { agent, traceId } from '../support/spans.js';
import { attempt, checkPublishedSuites, hasAgentDiff, shopSuite } from '../support/suites.js';

const EXAMPLE = join(ROOT, 'examples/refund-database');
const AUDIT = readFileSync(join(ROOT, 'config/audit.sql'), 'utf8');
const SHOP = readFileSync(join(EXAMPLE, 'shop.sql'), 'utf8');

const server = await startPostgres();
afterAll(server.stop);

const asRun = (url, trace, statements) =>
  sql(url, `BEGIN; SET LOCAL evalcol.trace_id = '${traceId(trace)}'; ${statements}; COMMIT`);
const outcomes = (scores) => scores.map(({ status, passed, comment }) => (passed ? true : `${status}: ${comment}`));
const matching = (...patterns) => patterns.map((each) => (each === true ? each : expect.stringMatching(each)));

async function audited(database, ...specs) {
  const rows = specs.map((state, index) => ({ trace_id: traceId(index + 1), expected: { state } }));
  return outcomes(
    (await evaluateFiles({ processors: { state_diff: { audit: { database } } } }, { 'rows.jsonl': rows })).scores,
  );
}

test('a bigint column and a number in jsonb are compared by every digit', async () => {
  const [id, other] = ['1790000000000000001', '1790000000000000002'];
  const database = await server.create(
    `CREATE TABLE posts (id bigint PRIMARY KEY, doc jsonb); INSERT INTO posts VALUES (${id}, '{"id":${id}}')`,
  );
  const config = `processors:
  state_check:
    database: ${database}
    query: SELECT * FROM posts WHERE id = {{ metadata.id }} AND doc = {{ metadata }}
    assertions: [{ where: { id: { eq: ${id}, lt: ${other} }, doc.id: ${id} }, expected_count: 1 }]`;
  const rows = [id, other].map((each) => `{"input":"x","metadata":{"id":${each}}}\n`).join('');
  expect(outcomes((await evaluateFiles(config, { 'rows.jsonl': rows })).scores)).toEqual(matching(true, /^scored/));
});

test('of 50 refunds at once, the correct ones pass, and the missing and the duplicated ones fail', async () => {
  const directory = temporaryDirectory();
  cpSync(join(EXAMPLE, 'evalcol.yaml'), join(directory, 'evalcol.yaml'));
  const env = {
    DATABASE_URL: await server.create(AUDIT, SHOP),
    OTLP_ADDRESS: '127.0.0.1:0',
    ADMIN_ADDRESS: '127.0.0.1:0',
  };
  const service = await startProcess(directory, env);
  const ran = await execute(process.execPath, [join(EXAMPLE, 'agent.js')], {
    env: { ...env, OTEL_EXPORTER_OTLP_ENDPOINT: service.urls.http },
  });
  expect(ran).toMatchObject({ code: 0, stderr: '' });
  const scores = () => readLines(join(directory, 'scores.jsonl'));
  await vi.waitFor(() => expect(scores()).toHaveLength(50), 60_000);

  const written = await sql(env.DATABASE_URL, "SELECT trace_id FROM evalcol_audit WHERE table_name = 'refunds'");
  const tally = {};
  for (const { trace_id, passed, comment } of scores()) {
    const key = `${written.filter((each) => each.trace_id === trace_id).length} ${passed || comment.split(';')[0]}`;
    tally[key] = (tally[key] ?? 0) + 1;
  }
  expect(tally).toEqual({
    '1 true': 40,
    '0 assertion 1 (one refund, as asked for): expected exactly 1, found 0': 5,
    '2 assertion 1 (one refund, as asked for): expected exactly 1, found 2': 5,
  });
  expect(service.output.log.join() + service.output.stdout).not.toContain('hunter2');
});

test('the audit trigger handles keys, schemas, partitions and TRUNCATE, and its writes are netted', async () => {
  const url = await server.create(
    AUDIT,
    AUDIT,
    `CREATE SCHEMA "Sales"; CREATE TABLE "Sales"."Lines" (a bigint, b text, n numeric, at timestamptz, bytes bytea, PRIMARY KEY (a, b) INCLUDE (n));
     CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (9);
     CREATE TABLE log (line text); CREATE TABLE tags (tag text); CREATE TABLE unwatched (id int PRIMARY KEY);
     SELECT evalcol_watch('"Sales"."Lines"'), evalcol_watch('parts'), evalcol_watch('log'), evalcol_watch('tags', '{tag}');
     INSERT INTO tags VALUES ('a'), ('b'); CREATE ROLE agent; GRANT INSERT ON parts TO agent`,
  );
  const lines = '"Sales"."Lines"';
  await asRun(
    url,
    1,
    `SET timezone = 'Asia/Tokyo'; INSERT INTO ${lines} VALUES (9007199254740992, 'x', 1, '2026-01-01Z', 'abc'), (9007199254740993, 'x', 1, NULL, NULL);
    UPDATE ${lines} SET n = 19.990; DELETE FROM ${lines} WHERE at IS NULL`,
  );
  await asRun(url, 2, `UPDATE ${lines} SET n = 5`);
  await asRun(url, 3, 'SET ROLE agent; INSERT INTO parts VALUES (1)');
  await asRun(url, 4, 'TRUNCATE tags');
  await asRun(url, 5, "INSERT INTO log VALUES ('x')");
  await asRun(url, 6, 'INSERT INTO unwatched VALUES (1)');
  await asRun(url, 7, 'TRUNCATE low');
  await asRun(url, 8, 'INSERT INTO parts VALUES (2), (3); TRUNCATE parts');
  const only = (diff_type, entity, more) => ({
    assertions: [{ diff_type, entity, ...more }],
    nothing_else_changed: true,
  });
  const where = { a: '9007199254740992', n: 19.99, at: '2026-01-01T00:00:00+00:00', bytes: '<binary_data>' };
  expect(
    await audited(
      url,
      only('added', 'Sales.Lines', { where, expected_count: 1 }),
      only('changed', 'Sales.Lines', { expected_changes: { n: { from: 19.99, to: 5 } } }),
      only('added', 'parts'),
      only('removed', 'tags', { expected_count: 2 }),
      only('added', 'log'),
      only('unchanged', 'unwatched'),
      only('removed', 'parts'),
      only('unchanged', 'parts'),
    ),
  ).toEqual([
    true,
    true,
    true,
    true,
    'skipped: table log has no primary key',
    'skipped: table unwatched is not audited',
    true,
    true,
  ]);
});

test('a database that is down, or has no audit table, causes an error that hides its password', async () => {
  const untouched = [{ diff_type: 'unchanged', entity: 'refunds' }];
  const results = [
    ...(await audited(`postgres://owner:hunter2@127.0.0.1:${await freePort()}/shop`, untouched)),
    ...(await audited(await server.create(), untouched)),
    ...(await audited('postgres://owner:hunter2#@127.0.0.1:x/shop', untouched)),
  ];
  expect(results).toEqual(
    matching(/^error: cannot connect.*ECONNREFUSED/, /^error: .*"evalcol_audit" does not exist/, /^error: /),
  );
  expect(results.join()).not.toContain('hunter2');
});

test('a query can only read, is stopped in time, and quotes no value when it fails', async () => {
  const database = await server.create(
    AUDIT,
    SHOP,
    "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'",
  );
  const queries = [
    'SELECT * FROM orders WHERE id = {{ input }} AND total > {{ 11 }} AND id = ANY ({{ tags }})',
    'SELECT wipe()',
    'WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone',
    'SELECT pg_sleep(60)',
    'SELECT * FROM refunds WHERE id = {{ input }}',
    'SELECT * FROM refunds, orders',
  ];
  const processors = Object.fromEntries(
    queries.map((query, at) => [`state_check/${at}`, { database, query, timeout: '3s' }]),
  );
  const { scores } = await evaluateFiles({ processors }, { 'rows.jsonl': [{ input: 'A-1', tags: ['A-1'] }] });
  expect(outcomes(scores.sort((a, b) => a.name - b.name))).toEqual(
    matching(
      true,
      /^error: .*read-only/,
      /^error: the query failed/,
      /^error: .*timeout/i,
      /^error: .*integer: "…"$/,
      /^error: .*one name/,
    ),
  );
  expect(await sql(database, 'SELECT count(*)::int FROM orders')).toEqual([{ count: 50 }]);
});

test('a connection that the server has closed is replaced', async () => {
  const database = await server.create();
  const service = await startTestService({
    processors: { state_check: { database, query: 'SELECT 1', concurrency: 1 } },
  });
  for (const trace of [1, 2]) {
    await service.play([agent(1, { trace })]);
    await service.drained();
    const ended = await sql(
      database,
      "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'evalcol' AND datname = current_database()",
    );
    expect(ended).toHaveLength(1);
  }
  expect(outcomes(service.scores())).toEqual([true, true]);
});

test('a snapshot is consistent, though writes continue', async () => {
  const database = await server.create(
    'CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO a VALUES (1, 0); INSERT INTO b VALUES (1, 0)',
    'CREATE VIEW slow AS SELECT id, n FROM a, pg_sleep(0.3)',
  );
  let isWriting = true;
  const writing = (async () => {
    while (isWriting) await sql(database, 'BEGIN; UPDATE a SET n = n + 1; UPDATE b SET n = n + 1; COMMIT');
  })();
  const snapshot = await startSnapshot({ database, tables: { slow: ['id'], b: null } });
  const { updates } = await snapshot.finish();
  isWriting = false;
  await writing;
  expect(updates).toEqual(['slow', 'b'].map((__table__) => ({ ...updates[0], __table__ })));
});

test("a suite's test gets a database on the server, which is gone afterwards", async () => {
  const schema = `SELECT pg_catalog.set_config('search_path', '', false);
    CREATE TABLE public.orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, paid boolean, total numeric, notes jsonb, touched date);
    CREATE TABLE public.tags (id serial PRIMARY KEY, order_id int REFERENCES public.orders, tag text)`;
  const {
    tests: [tag, pay],
    tables,
    directory,
  } = shopSuite({ 'schema.sql': schema });
  const options = { server: server.url, schema: join(directory, 'schema.sql') };
  expect([
    (
      await attempt(
        tag,
        options,
        sql,
        "INSERT INTO orders (paid) VALUES (true); INSERT INTO tags (order_id, tag) VALUES (1, 'urgent')",
      )
    ).passed,
    (await attempt(pay, { server: server.url, tables }, sql, 'UPDATE orders SET paid = true')).passed,
  ]).toEqual([true, true]);

  const { database, name, drop } = await createTestDatabase(tag, options);
  await drop();
  await expect(sql(database, 'SELECT 1')).rejects.toThrow(`"${name}" does not exist`);
});

test.skipIf(!hasAgentDiff)("Agent Diff's suites pass in Postgres when the right rows are written, and only then", () =>
  checkPublishedSuites({ server: server.url }, sql),
);
