import { describe, expect, test, vi } from 'vitest';
import { damage, flipped } from '../support/faults/damage.js';
import { deliveredScores } from '../support/faults/mocks.js';
import { judgeAt, startServer, verdict } from '../support/servers.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, refundRun, traceId } from '../support/spans.js';

const run = (trace) => [
  ...refundRun(trace, `Answer ${trace}`).slice(0, 3),
  agent(1, { trace, input: 'Refund A-1.', output: `Answer ${trace}`, attributes: { 'session.id': 'chat' } }),
];
const BUDGET = { processors: { budget: { limit_usd: 0.025, window: '1d' } } };
const scoreOf = (service, trace, name) =>
  service.scores().find((score) => score.trace_id === traceId(trace) && score.name === name);

describe.each(['while running', 'at start'])('damage found %s', (when) => {
  /** Damages stored records, and returns the service that is to find them. */
  async function harmed(service, pattern, options) {
    if (when === 'at start') await service.stop();
    expect(await damage(service.storage, pattern, options)).not.toEqual([]);
    return when === 'at start' ? service.restart() : service;
  }

  test("to a digit of a budget's total changes nothing", async () => {
    let service = await startTestService(BUDGET);
    await service.play(run(1));
    service = await harmed(service, /^account\//, { change: (bytes) => flipped(bytes, 8 * bytes.indexOf('9000000')) });
    await service.play(run(2));
    expect(scoreOf(service, 2, 'budget')).toMatchObject({ value: 0.018, passed: true });
    expect(service.count('damaged_records', { table: 'account', outcome: 'restored' })).toBe(1);
  });

  test("to both copies of a budget's total lets its runs fail but not pass, until the window ends", async () => {
    let service = await startTestService(BUDGET);
    await service.play(run(1));
    service = await harmed(service, /^account\//);
    expect(await service.allowance('budget', 'all')).toMatchObject({ remaining_usd: null, damaged: true });
    expect(service.logged(/budget budget.*lower bound/)).toHaveLength(1);
    service = await service.restart();
    for (const trace of [2, 3, 4]) await service.play(run(trace));
    expect([2, 3, 4].map((trace) => scoreOf(service, trace, 'budget'))).toMatchObject([
      { status: 'skipped', comment: expect.stringContaining('damaged') },
      { status: 'skipped' },
      { passed: false, comment: expect.stringContaining('at least') },
    ]);
    service.clock.start += 86_400_000;
    expect(await service.allowance('budget', 'all')).toMatchObject({ remaining_usd: 0.025 });
  });

  test("to an open trace's bill does not charge it twice", async () => {
    let service = await startTestService(BUDGET);
    await service.send(run(1).slice(0, 3));
    await service.wait(SECOND);
    service = await harmed(service, /^charged\//);
    await service.play(run(1).slice(3));
    expect(await service.allowance('budget', 'all')).toMatchObject({ spent_usd: 0.009, damaged: true });
  });

  test("to a judge's cap stops its calls until the window ends", async () => {
    const judge = await startServer(() => verdict(true));
    let service = await startTestService({
      judges: { main: judgeAt(judge, { cap: { limit_usd: 1, window: '1d' } }) },
      processors: { llm_judge: { criteria: 'Is good.' } },
    });
    const judged = async (trace) => {
      await service.play(run(trace));
      await service.drained();
      return scoreOf(service, trace, 'llm_judge');
    };
    await judged(1);
    service = await harmed(service, /^cap\//);
    expect(await judged(2)).toMatchObject({ status: 'skipped', comment: expect.stringContaining('damaged') });
    service = await service.restart();
    expect([(await judged(3)).status, judge.requests.length]).toEqual(['skipped', 1]);
    service.clock.start += 86_400_000;
    expect(await judged(4)).toMatchObject({ passed: true });
  });

  test('to a queued score does not block those behind it, and it is not counted as delivered', async () => {
    let status = 503;
    const backend = await startServer(() => ({ status }));
    let service = await startTestService({ exporters: { otlp: { endpoint: backend.url, encoding: 'json' } } });
    for (const trace of [1, 2, 3]) await service.play(run(trace));
    service = await harmed(service, /^outbox\//, { limit: 1, change: (bytes) => flipped(bytes, 80) });
    status = 200;
    backend.requests.length = 0;
    await service.delivered();
    expect(deliveredScores(backend).map(({ trace_id }) => trace_id)).toEqual([2, 3].map(traceId));
    expect(['delivered', 'dropped'].map((outcome) => service.count('exports', { outcome }))).toEqual([2, 1]);
    expect(service.count('dropped', { item: 'record', reason: 'damaged' })).toBe(1);
    expect(service.logged(/queued records of exporter otlp.*about 1/)).toHaveLength(1);
  });

  test('to a dead letter leaves the others to be retried', async () => {
    const backend = await startServer(() => ({ status: 400 }));
    let service = await startTestService({ exporters: { otlp: { endpoint: backend.url } } });
    for (const trace of [1, 2]) await service.play(run(trace));
    service = await harmed(service, /^dead\//, { limit: 1 });
    expect(await service.outbox.list('otlp')).toContainEqual(expect.objectContaining({ rejected: 1 }));
    expect(await service.outbox.clear('retry')).toBe(1);
  });

  test('to spilled spans leaves their trace incomplete', async () => {
    let service = await startTestService();
    await service.send(run(1).slice(0, 2));
    await service.wait(MINUTE);
    service = await harmed(service, /^parked\//);
    await service.play(run(1).slice(2));
    expect(service.rows()).toMatchObject([{ flags: expect.arrayContaining(['incomplete']) }]);
    expect(scoreOf(service, 1, 'no_errors').status).toBe('skipped');
  });

  test.each([
    ['a turn', /^turn\//, { status: 'skipped' }],
    ["a session's record", /^session\//, { status: 'skipped' }],
    ['the list of active sessions', /^active\//, { value: 2 }],
  ])('to %s leaves the session to be scored once, on what is known', async (_, pattern, expected) => {
    let service = await startTestService({
      processors: { 'expression/calls': { level: 'session', expression: 'size(tool_calls)' } },
      service: { sessions: { idle: '2m' } },
    });
    for (const trace of [1, 2]) await service.play(run(trace));
    service = await harmed(service, pattern, { limit: 1 });
    for (const _ of [1, 2]) await service.wait(3 * MINUTE);
    expect(service.scores()).toMatchObject([expected]);
  });
});

test.each([
  ['job', /^lane\//, [1, 2]],
  ['waiting row', /^waiting\//, [2]],
])('a damaged %s leaves no row waiting for ever', async (_, pattern, judged) => {
  let isUp = false;
  const judge = await startServer(() => (isUp ? verdict(true) : { status: 503 }));
  let service = await startTestService({
    judges: { main: judgeAt(judge) },
    processors: { llm_judge: { criteria: 'Is good.' } },
  });
  await service.play(run(1), run(2));
  await vi.waitUntil(() => judge.requests.length > 0, 30_000);
  await service.shutDown();
  expect(await damage(service.storage, pattern, { limit: 1 })).toHaveLength(1);
  isUp = true;
  service = await service.restart();
  await service.drained();
  expect(
    service
      .scores()
      .map(({ trace_id, passed }) => [Number(trace_id), passed])
      .sort(),
  ).toEqual(judged.map((trace) => [trace, true]));
  expect([service.status().pendingRows, service.count('damaged_records')]).toEqual([0, 1]);
});
