import { expect, test, vi } from 'vitest';
import { badSpans, goodRun, latest } from '../support/revisions.js';
import { judgeAt, startServer, verdict } from '../support/servers.js';
import { MINUTE, startTestService } from '../support/service.js';
import { agent } from '../support/spans.js';

const COST = { level: 'session', max_usd: 2 };
const inSession = (id) => ({ attributes: { 'session.id': id } });
const start = (processors, sections) =>
  startTestService({ processors, service: { sessions: { idle: '2m' } }, ...sections });
const standing = (service) =>
  Object.fromEntries(latest(service.scores()).map(({ row_id, passed, status }) => [row_id, passed ?? status]));
const counted = (service, outcome, evaluator = 'cost') => service.count('evaluations', { evaluator, outcome });

async function turn(service, spans) {
  await service.play(spans);
  await service.wait(3 * MINUTE);
}

test('a turn that a filter now drops leaves its session, whose pass is withdrawn', async () => {
  const service = await start({ filter: { keep: 'cost_usd < 1' }, cost: COST });
  await turn(service, goodRun(1, inSession('s')));
  await turn(service, badSpans());
  expect(service.scores()).toMatchObject([
    { revision: 1, passed: true },
    { id: service.scores()[0].id, revision: 2, status: 'skipped', session_id: 's', trace_id: null },
  ]);
  expect(counted(service, 'passed')).toBe(0);
});

test('a turn whose real root names another session moves there, after a restart too', async () => {
  const first = await start({ 'expression/calls': { level: 'session', expression: 'llm_calls' } });
  const callee = goodRun(1, { parent: 9, remoteParent: true, ...inSession('callee') });
  await turn(first, [...callee, ...goodRun(2, inSession('callee'))]);
  await first.wait(10 * MINUTE);
  expect(first.scores().at(-1)).toMatchObject({ row_id: 'callee', value: 2 });
  const service = await first.restart();
  await turn(service, [
    agent(9, { parent: null, at: [0, 20_000], input: 'Hi', output: 'Hello', ...inSession('caller') }),
  ]);
  expect(Object.fromEntries(latest(service.scores()).map(({ row_id, value }) => [row_id, value]))).toEqual({
    callee: 1,
    caller: 1,
  });
});

test('a pass is withdrawn when the condition no longer selects the session, and others get no record', async () => {
  const service = await start({ cost: { ...COST, when: 'cost_usd < 1 && session_id == "s"' } });
  await turn(service, [...goodRun(1, inSession('s')), ...goodRun(2, inSession('other'))]);
  await turn(service, [...badSpans(1), ...badSpans(2)]);
  expect(standing(service)).toEqual({ s: 'skipped' });
});

test('a session counts once, by its latest verdict, and each revision is sent', async () => {
  const service = await start({ cost: COST });
  await turn(service, goodRun(1, inSession('s')));
  await turn(service, goodRun(2, inSession('s')));
  await turn(service, badSpans());
  expect(service.scores().map(({ passed }) => passed)).toEqual([true, true, false]);
  expect([counted(service, 'passed'), counted(service, 'failed')]).toEqual([0, 1]);
});

test("a judge's verdict on a session is withdrawn too", async () => {
  const judge = await startServer(() => verdict(true));
  const service = await start(
    { llm_judge: { criteria: 'Is good.', level: 'session', when: 'cost_usd < 1' } },
    { judges: { default: judgeAt(judge) } },
  );
  await turn(service, goodRun(1, inSession('s')));
  await vi.waitFor(async () => {
    await service.wait(1000);
    expect(standing(service)).toEqual({ s: true });
  });
  await turn(service, badSpans());
  expect(standing(service)).toEqual({ s: 'skipped' });
});
