import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { configured, launch, start } from '../support/faults/child.js';
import { readLines } from '../support/files.js';
import { agent, llm, traceId } from '../support/spans.js';

const MOST_STARTS = 8;
const POISON = 3;
const SOUND = [1, 2, 4, 5];

const runOf = (trace, text = trace === POISON ? 'poison' : 'sound') => [
  llm(2, { trace, tokens: [10, 10] }),
  agent(1, { trace, input: 'Hi', output: text, attributes: { 'user.id': text, 'session.id': traceId(trace) } }),
];

const QUICKLY = { assembly: { quiet: '50ms' }, sessions: { idle: '50ms' } };

/** Restarts the process as a supervisor would, until one has set something aside, is idle and `isDone`. */
async function outlive(directory, { send, isDone, mostStarts = MOST_STARTS }) {
  const [endings, earlierLogs] = [[], []];
  while (endings.length < mostStarts) {
    const life = launch(directory, { preload: 'traps.js' });
    const running = await life.ready;
    if (running) await send(running).catch(() => {});
    const count = await vi.waitUntil(
      async () => {
        if (life.hasEnded()) return 'ended';
        const read = await running.metrics().catch(() => undefined);
        const isIdle =
          read && ['open_traces', 'stored_bytes', 'rows_pending', 'backlog_records'].every((name) => read(name) === 0);
        return isIdle && read('dropped_total', { reason: 'crashes' }) > 0 && isDone() && read;
      },
      { timeout: 120_000, interval: 100 },
    );
    if (count !== 'ended') return { endings, count, running, log: [...earlierLogs, ...life.log] };
    endings.push(await life.ended);
    earlierLogs.push(...life.log);
  }
  throw new Error(`It crashed at each of ${mostStarts} starts`);
}

const setAsideIn = (log) => {
  const reports = log.filter((line) => line.includes('is set aside')).join();
  return [...SOUND, POISON].filter((trace) => reports.includes(traceId(trace)));
};

const PLACES = [
  ['an evaluator', { 'trap/last': {} }],
  ['a budget, on arrival', { budget_trap: {}, 'no_errors/last': {} }],
  ['an evaluator that waited for a slow score', { slow: {}, 'trap/last': { when: 'scores.slow.passed' } }],
  ['an evaluator of sessions', { 'trap/last': { level: 'session' } }],
];

test.each(PLACES)(
  'a trace that crashes the process in %s is set aside, and the others are scored once',
  async (_, processors) => {
    const directory = configured({ processors, service: QUICKLY });
    const lastScores = () => readLines(join(directory, 'scores.jsonl')).filter(({ name }) => name === 'last');
    const { endings, count, log } = await outlive(directory, {
      // Sent to each process, since one may die before it has answered.
      send: (running) => running.send([...SOUND, POISON].sort().flatMap((trace) => runOf(trace))),
      isDone: () => lastScores().length >= SOUND.length,
    });
    expect([...new Set(endings)]).toEqual(['SIGABRT']);
    expect(count('dropped_total', { reason: 'crashes' })).toBe(1);
    expect(setAsideIn(log)).toEqual([POISON]);
    const scored = lastScores().filter(({ status }) => status === 'scored');
    expect(scored.map(({ row_id }) => row_id).sort()).toEqual(SOUND.map(traceId));
  },
);

test('a crashing trace that keeps growing is set aside too, while others are scored ahead', async () => {
  const service = { assembly: { quiet: '1s' }, limits: { span_memory: '1MiB' } };
  const directory = configured({ processors: { 'trap/last': {} }, service });
  const lastScores = () => readLines(join(directory, 'scores.jsonl'));
  let starts = 0;
  const { count, log } = await outlive(directory, {
    // Each process gets a new span of it, in a request that is large enough to be scored ahead.
    send(running) {
      const growth = llm(10 + starts++, { trace: POISON, attributes: { padding: 'x'.repeat(100_000) } });
      return running.send([...[...SOUND, POISON].flatMap((trace) => runOf(trace)), growth]);
    },
    isDone: () => lastScores().length >= SOUND.length,
  });
  expect(count('dropped_total', { reason: 'crashes' })).toBe(1);
  expect(setAsideIn(log)).toEqual([POISON]);
  expect(
    lastScores()
      .map(({ row_id }) => row_id)
      .sort(),
  ).toEqual(SOUND.map(traceId));
});

test('late spans that crash the process are set aside, and those of other requests are charged once', async () => {
  const directory = configured({ processors: { budget_trap: {} }, service: QUICKLY });
  const spentIn = async (running) => (await running.get('/budgets/budget_trap?key=all')).spent_usd;
  const first = await start(directory, { preload: 'traps.js' });
  await first.send(SOUND.flatMap((trace) => runOf(trace)));
  await first.idle();
  const costOfOne = (await spentIn(first)) / SOUND.length;
  await first.end('SIGTERM');

  const lateCall = (trace, user) => [llm(3, { trace, tokens: [10, 10], attributes: { 'user.id': user } })];
  const unsent = [lateCall(1, 'poison'), lateCall(2, 'sound'), lateCall(4, 'poison'), lateCall(5, 'sound')];
  const { endings, running, log } = await outlive(directory, {
    async send(to) {
      for (; unsent.length > 0; unsent.shift()) await to.send(unsent[0]);
    },
    isDone: () => unsent.length === 0,
    // A request that was stored and not answered is sent again, and each copy has its chances.
    mostStarts: 4 * MOST_STARTS,
  });
  expect([...new Set(endings)]).toEqual(['SIGABRT']);
  expect(setAsideIn(log)).toEqual([1, 4]);
  expect(costOfOne).toBeGreaterThan(0);
  expect(await spentIn(running)).toBeCloseTo(costOfOne * (SOUND.length + 2), 10);
});
