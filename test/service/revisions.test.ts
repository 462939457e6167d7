import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { adminOf } from '../support/admin.js';
import { crash } from '../support/crash.js';
import { readLines } from '../support/files.js';
import { badSpans, CHECKS, goodRun, latest, verdicts } from '../support/revisions.js';
import { judgeAt, promptOf, startServer, verdict } from '../support/servers.js';
import { BASE_CONFIG, MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, chain, llm, logRecord, says, span, spanId, tool, traceId, user } from '../support/spans.js';

const PASSED = { no_errors: true, cost: true, tool_call: true, budget: true };
const FAILED = { no_errors: true, cost: false, tool_call: false, budget: false };
const SKIPPED = { no_errors: 'skipped', cost: 'skipped', tool_call: 'skipped', budget: 'skipped' };

const configWith = (assembly = {}, sections = {}) => ({ processors: CHECKS, service: { assembly }, ...sections });
const start = (assembly, sections) => startTestService(configWith(assembly, sections));
const ofTrace = (service, trace) => service.scores().filter(({ trace_id }) => trace_id === traceId(trace));
const spent = async (service) => (await service.allowance('budget', traceId(1))).spent_usd;

/** Sends late items, and waits out the longest spacing of revisions. */
async function late(service, items) {
  await service.send(items);
  await service.wait(48 * SECOND);
}

describe('a late span', () => {
  test('sends the scores that it changes again, under their ids, and the row', async () => {
    const service = await start();
    await service.play(goodRun());
    const first = service.scores();
    expect(verdicts(first)).toEqual(PASSED);
    await service.play(badSpans());
    expect(service.scores().slice(4)).toMatchObject(
      first.slice(1).map(({ id, timestamp }) => ({ id, timestamp, revision: 2, passed: false })),
    );
    expect(service.rows()).toMatchObject([{ cost_usd: 0.003 }, { cost_usd: 3.003, flags: [], revision: 2 }]);
    expect(await spent(service)).toBe(3.003);
  });

  test('that changes no score makes no score, and a resend makes nothing', async () => {
    const service = await start();
    await service.play(goodRun());
    await late(service, goodRun());
    expect([service.rows().length, service.count('dropped', { reason: 'duplicate' })]).toEqual([1, 2]);
    await late(service, [span(7)]);
    await late(service, [span(7), ...goodRun()]);
    expect([service.rows().length, service.scores().length, service.status().openTraces]).toEqual([2, 4, 0]);
  });

  test('is a log record too, unless that is a resend', async () => {
    const service = await start({}, { processors: { pii: {} } });
    const question = logRecord(1, 'gen_ai.user.message', { content: 'Hi' });
    const answer = logRecord(1, 'gen_ai.choice', { index: 0, message: { content: 'Ask jo@example.com' } }, { at: 5 });
    await service.send([question]);
    await service.play([span(1, {}, { 'gen_ai.operation.name': 'chat' })]);
    await late(service, [question]);
    expect(service.rows()).toHaveLength(1);
    await late(service, [question, answer]);
    expect(service.rows()[1].messages).toEqual([user('Hi'), says('Ask jo@example.com')]);
    expect(verdicts(service.scores())).toEqual({ pii: false });
  });

  test.each([
    ['before it arrives', 0],
    ['while its trace is reopened', 1],
    ['after the revision', 2],
  ])('revises once with a crash %s', async (_, crashAt) => {
    let service = await start();
    await service.play(goodRun());
    const steps = [() => service.send(badSpans()), () => service.wait(6 * SECOND), () => late(service, badSpans())];
    for (const [index, step] of steps.entries()) {
      if (index === crashAt) service = await crash(service, configWith());
      await step();
    }
    expect([verdicts(service.scores()), service.scores().length, await spent(service)]).toEqual([FAILED, 7, 3.003]);
  });

  test('is joined to spans that were spilled, and to a result that was scored ahead', async () => {
    const service = await startTestService({
      processors: { cost: CHECKS.cost },
      service: { limits: { span_memory: '8KiB' } },
    });
    const [call, root] = goodRun();
    await service.send([call]);
    await service.wait(MINUTE);
    await service.send([root, ...goodRun(2)]);
    await service.wait(SECOND);
    await service.wait(5 * SECOND);
    expect(service.count('scored_ahead', { outcome: 'used' })).toBe(1);
    await late(service, [...badSpans(1), ...badSpans(2)]);
    expect(latest(service.rows())).toMatchObject([1, 2].map(() => ({ cost_usd: 3.003, flags: [] })));
    expect(latest(service.scores())).toMatchObject([{ passed: false }, { passed: false }]);
  });

  test('starts a new trace once `remember` has passed since the first close', async () => {
    const service = await start({ remember: '2m' });
    await service.play(goodRun());
    await service.wait(MINUTE);
    await late(service, [span(7)]);
    await service.wait(20 * SECOND);
    await service.send(badSpans());
    await service.wait(5 * MINUTE);
    expect(service.rows().map(({ revision, cost_usd }) => [revision, cost_usd])).toEqual([
      [undefined, 0.003],
      [2, 0.003],
      [undefined, 3],
    ]);
  });

  test('after a shutdown gives the verdict of a service that never stopped', async () => {
    const first = await start();
    await first.send(goodRun());
    const second = await first.restart();
    expect(second.scores()).toHaveLength(4);
    await second.send(badSpans());
    await second.stop();
    expect(verdicts(second.scores())).toEqual(FAILED);
  });
});

describe('a pass is withdrawn', () => {
  const exporters = (when) => ({ ...BASE_CONFIG.exporters, jsonl: { path: 'scores.jsonl', when } });
  test.each([
    ['its evaluator', { processors: { no_errors: { when: 'llm_calls < 2' } } }],
    ['a filter', { processors: { no_errors: {}, filter: { drop: 'llm_calls > 1' } } }],
    ['its exporter', { processors: { no_errors: {} }, exporters: exporters('llm_calls < 2') }],
  ])('once, when %s no longer selects the row', async (_, sections) => {
    const service = await start({}, sections);
    await service.play(goodRun());
    await late(service, badSpans());
    await late(service, [span(7)]);
    const [{ id, timestamp }, ...later] = service.scores();
    expect(later).toMatchObject([{ id, timestamp, revision: 2, status: 'skipped', value: null, passed: null }]);
  });

  test('and an exporter that selects the row only now gets every score', async () => {
    const service = await start({}, { exporters: exporters('llm_calls > 1') });
    await service.play(goodRun());
    await late(service, badSpans());
    expect(verdicts(service.scores())).toEqual(FAILED);
  });

  test('on the console, where only_failures also shows a failure that is over', async () => {
    const processors = { tool_call: { expected_tool_calls: [{ name: 'drop_table' }] } };
    const service = await start({}, { processors, exporters: { console: { only_failures: true } } });
    await service.play(goodRun());
    await late(service, badSpans());
    expect(service.printed()).toMatch(/FAIL +tool_call.*\(revision 2\).*pass +tool_call/s);
  });
});

test('counts, pass rates and the history follow a revision', async () => {
  const processors = { ...CHECKS, alert: { score: 'cost', threshold: 0.6, min_count: 2 } };
  const exporters = { ...BASE_CONFIG.exporters, 'jsonl/alerts': { path: 'alerts.jsonl', records: 'alerts' } };
  const service = await start({}, { processors, exporters });
  const { get, list, explain } = await adminOf(service);
  await service.play(goodRun(1), goodRun(2));
  await late(service, badSpans(1));
  await late(service, [span(7)]);

  const { evaluators, spend } = await get('/api/overview');
  expect(evaluators.map(({ name, passed, failed }) => [name, passed, failed])).toEqual([
    ['no_errors', 2, 0],
    ['cost', 1, 1],
    ['tool_call', 1, 1],
    ['budget', 1, 1],
  ]);
  expect(spend).toMatchObject([{ calls: 3, cost_usd: 3.006 }]);
  const names = ['traces', 'rows_received', 'rows_done', 'budget_calls', 'revisions'];
  expect(names.map((name) => service.count(name))).toEqual([2, 2, 2, 3, 2]);
  const quality = readLines(join(service.directory, 'alerts.jsonl')).filter(({ kind }) => kind === 'quality');
  expect(quality).toMatchObject([{ status: 'firing', pass_rate: 0.5, count: 2 }]);
  expect([await list(), await list('failing=cost')]).toEqual([[1, 2], [1]]);
  const story = await explain(1);
  expect(story.evaluators.map(({ outcome }) => outcome)).toEqual(['passed', 'failed', 'failed', 'failed']);
  expect(story.row.cost_usd).toBe(3.003);
});

test('a trace whose log records closed before its spans came is charged once', async () => {
  const service = await start();
  await service.send([logRecord(2, 'gen_ai.user.message', { content: 'Hi' })]);
  for (const minutes of [6, 6]) await service.wait(minutes * MINUTE);
  await late(service, goodRun());
  expect([await spent(service), verdicts(service.scores())]).toEqual([0.003, PASSED]);
});

test('a session is scored again with the revised turn in place of the first', async () => {
  const service = await start({}, { processors: { cost: { level: 'session', max_usd: 2 } } });
  await service.play(goodRun(1, { attributes: { 'session.id': 's' } }));
  await service.wait(11 * MINUTE);
  await late(service, badSpans());
  await service.wait(11 * MINUTE);
  expect(service.scores()).toMatchObject([
    { revision: 1, value: 0.003, passed: true },
    { revision: 2, value: 3.003, passed: false },
  ]);
});

describe('a judge', () => {
  const judged = (server, judge) => ({
    judges: { main: judgeAt(server, judge) },
    processors: { no_errors: {}, llm_judge: { criteria: 'Is good.' } },
  });
  const [call] = goodRun();
  const callee = agent(1, { parent: 99, remoteParent: true, input: 'Hi', output: 'Hello' });
  const caller = agent(99, { parent: null, input: 'Hi', output: 'Go away', at: [0, 20_000] });

  test.each(['1d', '1s', '0s'])(
    'with cache: %s is asked again only for a new prompt, restart or not',
    async (cache) => {
      const server = await startServer((request) => verdict(!promptOf(request).includes('Go away')));
      const first = await start({}, judged(server, { cache }));
      await first.play([call, callee]);
      await first.drained();
      const service = await first.restart();
      await late(service, [span(7)]);
      await service.drained();
      expect([server.requests.length, service.scores().length]).toEqual([1, 2]);
      await late(service, [caller]);
      await service.drained();
      expect([server.requests.length, verdicts(service.scores())]).toEqual([2, { no_errors: true, llm_judge: false }]);
    },
  );

  test('that answers an old revision last is not heard', async () => {
    let answerOld = null;
    const server = await startServer((request) =>
      promptOf(request).includes('Go away') ? verdict(false) : new Promise((resolve) => (answerOld = resolve)),
    );
    const service = await start({}, judged(server, { timeout: '10m' }));
    await service.play([call, callee]);
    await vi.waitUntil(() => answerOld, 30_000);
    await late(service, [caller]);
    await expect.poll(service.scores, { timeout: 30_000 }).toHaveLength(2);
    answerOld(verdict(true));
    await service.drained();
    expect(service.scores()).toMatchObject([{ name: 'no_errors' }, { passed: false, revision: 2 }]);
    expect(service.count('evaluations', { evaluator: 'llm_judge' })).toBe(1);
    expect(service.count('rows_received')).toBe(service.count('rows_done'));
  });
});

describe('revisions', () => {
  test('of a trace that keeps growing come further and further apart', async () => {
    const service = await start();
    await service.play(goodRun());
    const times = [];
    for (let second = 1; second <= 50; second++) {
      await service.send([span(100 + second, { at: [1, 2] })]);
      await service.wait(SECOND);
      if (service.rows().length > times.length + 1) times.push(second);
    }
    expect(times).toEqual([6, 12, 24, 48]);
  });

  test('end at max_revisions with no pass, and later calls are still charged', async () => {
    const service = await start({ max_revisions: 1 });
    await service.play(goodRun());
    await late(service, [span(7)]);
    expect(verdicts(service.scores())).toEqual(PASSED);
    await late(service, [span(8)]);
    await late(service, badSpans());
    expect(verdicts(service.scores())).toEqual(SKIPPED);
    expect(service.rows().map(({ flags }) => flags)).toEqual([[], [], ['revision_limit', 'incomplete']]);
    expect([await spent(service), service.count('dropped', { reason: 'late' })]).toEqual([3.003, 2]);
  });
});

describe('where the earlier spans are gone', () => {
  const NO_ROOM = { max_kept_size: '0' };

  test('a late span fails what it can and withdraws the other passes, and a resend does neither', async () => {
    const service = await start(NO_ROOM);
    const { explain, list } = await adminOf(service);
    await service.play(goodRun());
    await late(service, goodRun().slice(0, 1));
    expect(service.scores()).toHaveLength(4);
    await late(service, badSpans());
    await late(service, [span(7)]);
    expect([verdicts(service.scores()), service.scores().length]).toEqual([{ ...FAILED, no_errors: 'skipped' }, 8]);
    expect(service.rows().at(-1).flags).toContain('spans_expired');
    expect([await spent(service), service.count('model_spend_usd')]).toEqual([3.003, 3.003]);
    expect(['passed', 'failed', 'skipped'].map((outcome) => service.count('evaluations', { outcome }))).toEqual([
      0, 3, 1,
    ]);
    expect((await explain(1)).evaluators.map(({ outcome }) => outcome)).toEqual([
      'skipped',
      'failed',
      'failed',
      'failed',
    ]);
    expect(await list('failing=tool_call')).toEqual([1]);
  });

  test('a late log record withdraws the passes', async () => {
    const service = await start(NO_ROOM);
    await service.play(goodRun());
    await late(service, [logRecord(2, 'gen_ai.user.message', { content: 'More' })]);
    expect([verdicts(service.scores()), await spent(service)]).toEqual([SKIPPED, 0.003]);
  });

  test.each([
    ['with', NO_ROOM],
    ['as without', {}],
  ])("a late call takes only its own part of a parent's total, %s that loss", async (_, assembly) => {
    const service = await start(assembly);
    const total = { 'llm.model_name': 'test-model', 'llm.token_count.prompt': 5000, 'llm.token_count.completion': 500 };
    await service.play(goodRun(1, { attributes: total }));
    expect(await spent(service)).toBe(0.015);
    await late(service, [llm(3, { tokens: [1000, 100] })]);
    expect(await spent(service)).toBe(0.015);
  });

  test('is the oldest traces, once the quota is full', async () => {
    const service = await start({ max_kept_size: '100KiB' });
    for (let trace = 1; trace <= 12; trace++) await service.play(goodRun(trace, { output: 'a '.repeat(15_000) }));
    const log = join(service.directory, '.evalcol/intake');
    const bytes = readdirSync(log).reduce((sum, name) => sum + statSync(join(log, name)).size, 0);
    expect(bytes).toBeLessThan(250_000);
    await late(service, [span(7, { trace: 1 }), span(7, { trace: 12 })]);
    expect([verdicts(ofTrace(service, 1)), verdicts(ofTrace(service, 12))]).toEqual([SKIPPED, PASSED]);
  });
});

describe('a span whose parent has not arrived', () => {
  const withOrphan = (trace = 1) => [...goodRun(trace), tool(3, 'search', { trace, parent: 50, input: {} })];

  test('lets nothing pass until the parent comes', async () => {
    const service = await start();
    await service.play(withOrphan(1), withOrphan(2));
    expect(verdicts(ofTrace(service, 1))).toEqual(SKIPPED);
    expect(service.rows()[0].flags).toEqual(['missing_parent', 'incomplete']);
    await late(service, [chain(50), ...badSpans(1, { parent: 50 }), chain(50, { trace: 2 })]);
    expect([verdicts(ofTrace(service, 1)), verdicts(ofTrace(service, 2))]).toEqual([FAILED, PASSED]);
    await service.wait(6 * MINUTE);
    expect(service.rows()).toHaveLength(4);
  });

  test('is scored after rootless_quiet, across a restart and however short `remember` is', async () => {
    const first = await start({ remember: '10s' });
    await first.play(withOrphan());
    await first.wait(4 * MINUTE);
    const service = await first.restart();
    expect(verdicts(service.scores())).toEqual(SKIPPED);
    await service.wait(6 * MINUTE);
    expect([verdicts(service.scores()), service.rows().at(-1).flags]).toEqual([PASSED, []]);
  });

  test('is not waited for once its kind never had one, until one does', async () => {
    const first = await start();
    await first.play(withOrphan(1), withOrphan(2), withOrphan(3));
    await first.wait(5 * MINUTE);
    const service = await first.restart();
    await service.play(withOrphan(4), [...goodRun(5), tool(3, 'other', { trace: 5, parent: 50, input: {} })]);
    expect([verdicts(ofTrace(service, 4)), verdicts(ofTrace(service, 5))]).toEqual([PASSED, SKIPPED]);
    await late(service, [chain(50, { trace: 4 })]);
    await service.play(withOrphan(6));
    expect(verdicts(ofTrace(service, 6))).toEqual(SKIPPED);
  });

  test('is no reason to wait if it is above the root that root_when chose', async () => {
    const service = await start({ root_when: 'name == "job"' });
    await service.play(goodRun(1, { name: 'job', parent: 40 }), [span(40, { parent: 41 })]);
    expect(verdicts(service.scores())).toEqual(PASSED);
  });

  test("and is remote is revised to the whole run when the caller's spans come", async () => {
    const service = await start();
    await service.play(goodRun(1, { parent: 98, remoteParent: true, service: 'callee' }));
    const [{ timestamp }] = service.scores();
    await late(service, [tool(98, 'ask', { parent: 99, input: {}, at: [-10, 10_010] })]);
    expect(verdicts(service.scores())).toEqual(SKIPPED);
    const root = agent(99, { parent: null, service: 'caller', input: 'Go', output: 'Gone', at: [-5000, 20_000] });
    await late(service, [root, ...badSpans(1, { parent: 99 })]);
    expect(service.rows().at(-1)).toMatchObject({ span_id: spanId(99), service: 'caller', output: 'Gone', flags: [] });
    expect(verdicts(service.scores())).toEqual(FAILED);
    expect(new Set(service.scores().map((score) => score.timestamp))).toEqual(new Set([timestamp]));
  });
});
