import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { configured, launch, start } from '../support/faults/child.js';
import { readLines } from '../support/files.js';
import { latest } from '../support/revisions.js';
import { agent, llm, traceId } from '../support/spans.js';

const MAX_STARTS = 8;
const POISON = 3;
const HEALTHY = [1, 2, 4, 5];

const runOf = (trace, text = trace === POISON ? 'poison' : 'healthy') => [
  llm(2, { trace, tokens: [10, 10] }),
  agent(1, { trace, input: 'Hi', output: text, attributes: { 'user.id': text, 'session.id': traceId(trace) } }),
];

const SHORT_WAITS = { assembly: { quiet: '50ms' }, sessions: { idle: '50ms' } };

/** Restarts evalcol as a supervisor would, until a process has quarantined something, is idle, and `isDone` is true. */
async function restartUntilQuarantined(directory, { send, isDone, maxStarts = MAX_STARTS }) {
  const [exits, earlierLogs] = [[], []];
  while (exits.length < maxStarts) {
    const child = launch(directory, { preload: 'traps.js' });
    const running = await child.ready;
    if (running) await send(running).catch(() => {});
    const count = await vi.waitUntil(
      async () => {
        if (child.hasEnded()) return 'ended';
        const read = await running.metrics().catch(() => undefined);
        const isIdle =
          read && ['open_traces', 'stored_bytes', 'rows_pending', 'backlog_records'].every((name) => read(name) === 0);
        return isIdle && read('dropped_total', { reason: 'crashes' }) > 0 && isDone() && read;
      },
      { timeout: 120_000, interval: 100 },
    );
    if (count !== 'ended') return { exits, count, running, log: [...earlierLogs, ...child.log] };
    exits.push(await child.ended);
    earlierLogs.push(...child.log);
  }
  throw new Error(`evalcol crashed at each of ${maxStarts} starts`);
}

const quarantinedIn = (log) => {
  const reports = log.filter((line) => line.includes('is set aside')).join();
  return [...HEALTHY, POISON].filter((trace) => reports.includes(traceId(trace)));
};

const CRASH_SITES = [
  ['an evaluator', { 'trap/last': {} }],
  ['a budget, on arrival', { budget_trap: {}, 'no_errors/last': {} }],
  ['an evaluator that waited for a slow score', { slow: {}, 'trap/last': { when: 'scores.slow.passed' } }],
  ['an evaluator of sessions', { 'trap/last': { level: 'session' } }],
];

test.each(CRASH_SITES)(
  'a trace that crashes the process in %s is quarantined, and the others are scored once',
  async (_, processors) => {
    const directory = configured({ processors, service: SHORT_WAITS });
    const lastScores = () => readLines(join(directory, 'scores.jsonl')).filter(({ name }) => name === 'last');
    const { exits, count, log } = await restartUntilQuarantined(directory, {
      // The traces are sent to each process, because a process may die before it replies.
      send: (running) => running.send([...HEALTHY, POISON].sort().flatMap((trace) => runOf(trace))),
      isDone: () => lastScores().length >= HEALTHY.length,
    });
    expect([...new Set(exits)]).toEqual(['SIGABRT']);
    expect(count('dropped_total', { reason: 'crashes' })).toBe(1);
    expect(quarantinedIn(log)).toEqual([POISON]);
    const scored = lastScores().filter(({ status }) => status === 'scored');
    expect(scored.map(({ row_id }) => row_id).sort()).toEqual(HEALTHY.map(traceId));
  },
);

test('a crashing trace that keeps growing is quarantined too, while others are scored speculatively', async () => {
  const service = { assembly: { quiet: '1s' }, limits: { span_memory: '1MiB' } };
  const directory = configured({ processors: { 'trap/last': {} }, service });
  const lastScores = () => readLines(join(directory, 'scores.jsonl'));
  let starts = 0;
  const { count, log } = await restartUntilQuarantined(directory, {
    // Each process gets a new span of that trace, in a request that is large enough to start speculative scoring.
    send(running) {
      const growth = llm(10 + starts++, { trace: POISON, attributes: { padding: 'x'.repeat(100_000) } });
      return running.send([...[...HEALTHY, POISON].flatMap((trace) => runOf(trace)), growth]);
    },
    isDone: () => lastScores().length >= HEALTHY.length,
  });
  expect(count('dropped_total', { reason: 'crashes' })).toBe(1);
  expect(quarantinedIn(log)).toEqual([POISON]);
  expect(
    lastScores()
      .map(({ row_id }) => row_id)
      .sort(),
  ).toEqual(HEALTHY.map(traceId));
});

test('late spans that crash the process are quarantined, their traces pass no more, and others are charged once', async () => {
  const directory = configured({ processors: { budget_trap: {}, no_errors: {} }, service: SHORT_WAITS });
  const spentIn = async (running) => (await running.get('/budgets/budget_trap?key=all')).spent_usd;
  const first = await start(directory, { preload: 'traps.js' });
  await first.send(HEALTHY.flatMap((trace) => runOf(trace)));
  await first.idle();
  const costOfOne = (await spentIn(first)) / HEALTHY.length;
  await first.end('SIGTERM');

  const lateCall = (trace, user) => [llm(3, { trace, tokens: [10, 10], attributes: { 'user.id': user } })];
  const unsent = [lateCall(1, 'poison'), lateCall(2, 'healthy'), lateCall(4, 'poison'), lateCall(5, 'healthy')];
  const { exits, running, log } = await restartUntilQuarantined(directory, {
    async send(to) {
      for (; unsent.length > 0; unsent.shift()) await to.send(unsent[0]);
    },
    isDone: () => unsent.length === 0,
    // A request that was stored but not acknowledged is sent again, and each copy has its own count of crashes.
    maxStarts: 4 * MAX_STARTS,
  });
  expect([...new Set(exits)]).toEqual(['SIGABRT']);
  expect(quarantinedIn(log)).toEqual([1, 4]);
  expect(costOfOne).toBeGreaterThan(0);
  expect(await spentIn(running)).toBeCloseTo(costOfOne * (HEALTHY.length + 2), 10);
  await running.idle();
  const checks = latest(readLines(join(directory, 'scores.jsonl'))).filter(({ name }) => name === 'no_errors');
  expect(checks.filter(({ passed }) => !passed).map(({ trace_id }) => trace_id)).toEqual([1, 4].map(traceId));
});
