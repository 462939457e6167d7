import { expect, test, vi } from 'vitest';
import { adminOf } from '../support/admin.js';
import { configOf } from '../support/config.js';
import { temporaryDirectory } from '../support/files.js';
import { evalcol, startProcess, writeConfig } from '../support/process.js';
import { judgeAt, startServer, verdict } from '../support/servers.js';
import { BASE_CONFIG, MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, llm, refundRun, tool, traceId } from '../support/spans.js';

const stories = ({ evaluators }) =>
  Object.fromEntries(evaluators.map(({ name, outcome, why }) => [name, `${outcome}: ${why}`]));
const numbers = (count) => Array.from({ length: count }, (_, index) => index + 1);

async function start(sections) {
  const service = await startTestService(sections);
  return { service, ...(await adminOf(service)) };
}

test('says why a trace is open, why it closed, and that a late span revised it', async () => {
  const { service, explain } = await start();
  expect((await explain(1)).error).toMatch(/No span at all has come/);
  await service.send(refundRun().slice(0, 3));
  expect(await explain(1)).toMatchObject({
    state: 'open',
    span_count: 3,
    why: expect.stringMatching(/root span has not come.*5m/),
    spans: { length: 3 },
  });
  await service.play(refundRun().slice(3));
  await service.send([tool(9, 'straggler')]);
  await service.wait(2 * SECOND);
  expect(await explain(1)).toMatchObject({ state: 'open', why: expect.stringMatching(/about to be revised/) });
  await service.wait(4 * SECOND);
  const story = await explain(1);
  expect(story).toMatchObject({ state: 'finished', span_count: 5, row: { output: 'Refunded.', cost_usd: 0.009 } });
  expect(story.why).toMatch(/late spans had reopened it/);
  expect(story.notes).toEqual([expect.stringMatching(/^This is revision 2/)]);
  expect(story.spans.map(({ kind }) => kind)).toEqual(['agent', 'llm', 'tool', 'llm', 'tool']);
  expect(story.deliveries.map(({ status }) => status)).toEqual(['delivered', 'delivered']);
  expect(await (await adminOf(await service.restart())).explain(1)).toEqual(story);
});

test('says whether a when, a missing field, sampling or a filter left a row out', async () => {
  const { service, explain } = await start({
    processors: {
      'no_errors/other': { when: 'service == "billing"' },
      'no_errors/tenant': { when: 'attributes["tenant.id"] == "a"' },
      'no_errors/user': { when: 'user_id == "a"' },
      'no_errors/rare': { sample: 0 },
      cost: { max_usd: 0.001 },
      filter: { drop: 'llm_calls > 1' },
      pii: {},
    },
  });
  await service.play(refundRun());
  const story = await explain(1);
  expect(stories(story)).toEqual({
    other: 'left_out: `when: service == "billing"` is false',
    tenant: expect.stringContaining('needs attributes["tenant.id"], which'),
    user: expect.stringContaining('needs user_id, which'),
    rare: expect.stringContaining('not in the sample'),
    cost: 'failed: $0.009 is over $0.001',
    pii: 'left_out: filter dropped the row: `drop: llm_calls > 1` is true',
  });
  expect(story.deliveries.map(({ status }) => status)).toEqual(['nothing_to_send', 'nothing_to_send']);
});

test('holds only masked text, though one pipeline has no redact', async () => {
  const { service, explain, get } = await start({
    processors: { no_errors: {}, redact: {} },
    service: {
      pipelines: {
        raw: { receivers: ['otlp'], processors: ['no_errors'], exporters: ['jsonl'] },
        masked: { receivers: ['otlp'], processors: ['redact'], exporters: ['jsonl/rows'] },
      },
    },
  });
  const mail = 'ann@example.com';
  await service.send([agent(1, { name: mail, service: mail, input: mail, output: mail, error: `no ${mail}` })]);
  const open = await explain(1);
  await service.wait(6 * SECOND);
  const finished = await explain(1);
  expect([open.spans[0].name, finished.row.input]).toEqual(['[email]', '[email]']);
  expect(JSON.stringify([open, finished, await get('/api/traces')])).not.toContain(mail);
});

test('follows a slow score from pending to failed, and the rows add up throughout', async () => {
  let answer = (_reply) => {};
  const answered = new Promise((resolve) => {
    answer = resolve;
  });
  const judge = await startServer(() => answered);
  const { service, explain, list, metrics } = await start({
    judges: { main: judgeAt(judge) },
    processors: { no_errors: {}, 'llm_judge/kind': { judge: 'main', criteria: 'It is kind.' }, pii: {} },
  });
  const counts = async () => (await metrics()).match(/(?<=^evalcol_rows_(received|done|pending)\S* )\d+/gm).map(Number);
  await service.play(refundRun(1), [agent(1, { trace: 2, attributes: { 'openinference.span.kind': undefined } })]);
  expect(stories(await explain(1)).kind).toMatch(/^pending/);
  expect(await counts()).toEqual([2, 0, 1, 0, 1]);
  answer(verdict(false, 'Curt.'));
  await service.drained();
  expect(stories(await explain(1))).toMatchObject({ kind: 'failed: Curt.' });
  expect((await explain(1)).evaluators.map(({ outcome }) => outcome)).toEqual(['passed', 'failed', 'passed']);
  expect([await list('failing=kind'), await list('failing=pii')]).toEqual([[1], []]);
  expect(await counts()).toEqual([2, 1, 1, 0, 0]);
});

test("gives a turn its session's score", async () => {
  const { service, explain } = await start({ processors: { no_errors: { level: 'session' } } });
  await service.play([agent(1, { input: 'Hi', output: 'Hello', attributes: { 'session.id': 's' } })]);
  expect(stories(await explain(1)).no_errors).toMatch(/^pending.*idle/);
  await service.wait(11 * MINUTE);
  const story = await explain(1);
  expect([story.evaluators[0].outcome, story.deliveries[0].status]).toEqual(['passed', 'delivered']);
});

test('distinguishes waiting, rejected and delivered records', async () => {
  let status = 503;
  const hook = await startServer(() => ({ status, body: {} }));
  const { service, explain, get } = await start({
    processors: { 'budget/run': { key: 'trace_id', limit_usd: 0.001 } },
    exporters: { webhook: { endpoint: hook.url } },
  });
  await service.play(refundRun());
  const story = await explain(1);
  expect([story.deliveries[0].status, story.alerts.length]).toEqual(['waiting', 1]);
  const { exporters, budgets } = await get('/api/overview');
  expect(exporters[0]).toMatchObject({ backlog: 1, oldest_age_ms: expect.any(Number), fault: expect.any(String) });
  expect(budgets[0].keys).toEqual([{ key: traceId(1), spent_usd: 0.009, is_over: true }]);
  status = 400;
  await service.delivered();
  expect((await explain(1)).deliveries[0].status).toBe('rejected');
  status = 200;
  await service.outbox.clear('retry');
  await service.delivered();
  expect((await explain(1)).deliveries[0]).toMatchObject({ status: 'delivered', why: '1 record(s) delivered' });
});

test('under load, keeps the content of failures and of a sample, and pages through all', async () => {
  const { service, explain, get, list } = await start({ service: { history: { content_per_second: 0.02 } } });
  await service.play(
    ...numbers(10).map((trace) => [agent(1, { trace, input: 'Hi', error: trace === 10 ? 'no' : undefined })]),
  );
  const kept = await Promise.all(numbers(10).map(async (trace) => (await explain(trace)).row.input === 'Hi'));
  expect(numbers(10).filter((trace) => kept[trace - 1])).toEqual([1, 2, 10]);
  expect(service.count('dropped', { item: 'history_content', reason: 'over_rate' })).toBe(7);
  const { cursor } = await get('/api/traces?limit=4');
  expect([...(await list('limit=4')), ...(await list(`cursor=${cursor}`))].sort((a, b) => a - b)).toEqual(numbers(10));
  expect([await list('failing=*'), await list('service=other')]).toEqual([[10], []]);
});

test('deletes history by age and by size', async () => {
  const { service, list } = await start({ service: { history: { max_age: '10m', max_size: '16KiB' } } });
  for (const trace of numbers(30)) await service.play([agent(1, { trace, input: 'Hi' })]);
  const left = await list();
  expect([left[0], left.includes(1)]).toEqual([30, false]);
  await service.wait(11 * MINUTE);
  expect(await list()).toEqual([]);
});

test('the overview has pass rates and spend, leaves an unknown cost unknown, and warns of an idle evaluator', async () => {
  const { service, get } = await start({ processors: { no_errors: {}, pii: { when: 'service == "other"' } } });
  const unpriced = JSON.parse(JSON.stringify(refundRun(2)).replaceAll('test-model', 'home-made'));
  await service.play(refundRun(1), unpriced);
  await service.wait(MINUTE);
  const { evaluators, spend, traffic, health } = await get('/api/overview');
  expect(evaluators[0]).toMatchObject({ passed: 2, pass_rate: 1, interval: [expect.closeTo(0.342, 2), 1] });
  expect(spend).toEqual([
    { model: 'test-model', calls: 2, unpriced_calls: 0, cost_usd: 0.009 },
    { model: 'home-made', calls: 2, unpriced_calls: 2, cost_usd: null },
  ]);
  expect([traffic.spans[0], traffic.spans.filter(Boolean), traffic.spans.at(-1)]).toEqual([null, [8], 0]);
  expect(health.warnings[0]).toBe('pii has scored nothing (when_false: 2).');
  await service.wait(20 * MINUTE);
  expect([(await get('/api/overview')).spend, (await get('/api/overview?window=1h')).spend]).toEqual([[], spend]);
});

test("spans of evalcol's own work are not scored", async () => {
  const { service } = await start();
  await service.play([agent(1, { scope: 'evalcol.self' })]);
  expect([service.count('dropped', { item: 'span' }), service.count('traces')]).toEqual([1, 0]);
});

test('the command reaches a service that has a token, which exports its own spans', async () => {
  const cwd = temporaryDirectory();
  const backend = await startServer(() => ({ status: 200, body: {} }));
  const admin = { endpoint: '127.0.0.1:0', token: 'sesame' };
  writeConfig(cwd, {
    service: { admin, assembly: { quiet: '50ms' }, telemetry: { traces: { endpoint: backend.url } } },
  });
  const running = await startProcess(cwd);
  await running.send(refundRun(1, 'Done\u001b[2J'));
  const explain = (...flags) => evalcol(['explain', traceId(1), ...flags], { cwd });
  await vi.waitFor(async () => expect(JSON.parse((await explain('--json')).stdout).state).toBe('finished'), 20_000);
  const { stdout } = await explain();
  expect(stdout).toMatch(/no_errors +passed/);
  expect(stdout + running.output.log).not.toMatch(/sesame|\p{Cc}\[2J/u);
  expect(await running.end('SIGTERM')).toBe(0);
  expect(backend.requests.map(({ url }) => url)).toContain('/v1/traces');
  expect(await explain()).toMatchObject({ code: 2, stderr: expect.stringContaining('No running evalcol') });
});

test('discarding takes every dead letter, and none of them then shows as delivered', async () => {
  const hook = await startServer(() => ({ status: 400 }));
  const { service, explain } = await start({
    processors: { 'budget/run': { key: 'trace_id', limit_usd: 0.001 } },
    exporters: { webhook: { endpoint: hook.url } },
  });
  for (const trace of numbers(6)) {
    await service.play(refundRun(trace));
    await service.delivered();
  }
  expect([await service.outbox.clear('discard'), (await explain(2)).deliveries[0].status]).toEqual([6, 'unknown']);
});

test('reports an evaluator and an exporter that a reload removed', async () => {
  const down = await startServer(() => ({ status: 503 }));
  const { service, explain, get } = await start({
    processors: { no_errors: {}, 'no_errors/talk': { level: 'session' } },
    exporters: { 'otlp/old': { endpoint: down.url } },
  });
  await service.play([agent(1, { input: 'Hi', attributes: { 'session.id': 's' } })]);
  await service.reload(configOf(BASE_CONFIG, { directory: service.directory }));
  const story = await explain(1);
  expect([stories(story).talk, (await get('/api/traces')).traces[0].pending]).toEqual([
    expect.stringMatching(/^left_out: .*taken out/),
    0,
  ]);
  expect(story.deliveries.at(-1)).toMatchObject({ exporter: 'otlp/old', status: 'unknown' });
});

test('the log names an unpriced model as redact leaves it', async () => {
  const { service } = await start({ processors: { redact: { patterns: ['CUST-\\d+'] } } });
  const warn = vi.spyOn(service.log, 'warn');
  await service.play([llm(1, { model: 'ft-CUST-222', tokens: [1, 1] })]);
  expect(warn.mock.calls.map(([, message]) => message)).toContainEqual(expect.stringContaining('["ft-[redacted]"]'));
});
