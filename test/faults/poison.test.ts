import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { configured, launch } from '../support/faults/child.js';
import { readLines } from '../support/files.js';
import { agent, llm, traceId } from '../support/spans.js';

const MOST_STARTS = 8;
const POISON = 3;
const SOUND = [1, 2, 4, 5];

const runOf = (trace, text = trace === POISON ? 'poison' : 'sound') => [
  llm(2, { trace, tokens: [10, 10] }),
  agent(1, { trace, input: 'Hi', output: text, attributes: { 'user.id': text, 'session.id': traceId(trace) } }),
];

/** Sends the traces, and restarts the process as a supervisor would until one lives to be idle. */
async function outlive(processors) {
  const directory = configured({ processors, service: { assembly: { quiet: '50ms' }, sessions: { idle: '50ms' } } });
  const scores = () => readLines(join(directory, 'scores.jsonl'));
  const endings = [];
  while (endings.length < MOST_STARTS) {
    const life = launch(directory, { preload: 'traps.js' });
    const running = await life.ready;
    // Sent to each process, since one may die before it has answered.
    const spans = [...SOUND, POISON].sort().flatMap((trace) => runOf(trace));
    await running?.send(spans).catch(() => {});
    const count = await vi.waitUntil(
      async () => {
        if (life.hasEnded()) return 'ended';
        const read = await running.metrics().catch(() => undefined);
        const isIdle =
          read && ['open_traces', 'stored_bytes', 'rows_pending', 'backlog_records'].every((name) => read(name) === 0);
        return (
          isIdle &&
          read('dropped_total', { reason: 'crashes' }) > 0 &&
          scores().filter(({ name }) => name === 'last').length >= SOUND.length &&
          read
        );
      },
      { timeout: 120_000, interval: 100 },
    );
    if (count !== 'ended') return { endings, count, log: life.log.join('\n'), scores: scores() };
    endings.push(await life.ended);
  }
  throw new Error(`It crashed at each of ${MOST_STARTS} starts`);
}

const PLACES = [
  ['an evaluator', { 'trap/last': {} }],
  ['a budget, on arrival', { budget_trap: {}, 'no_errors/last': {} }],
  ['an evaluator that waited for a slow score', { slow: {}, 'trap/last': { when: 'scores.slow.passed' } }],
  ['an evaluator of sessions', { 'trap/last': { level: 'session' } }],
];

test.each(PLACES)(
  'a trace that crashes the process in %s is set aside, and the others are scored once',
  async (_, processors) => {
    const { endings, count, log, scores } = await outlive(processors);
    expect([...new Set(endings)]).toEqual(['SIGABRT']);
    expect(count('dropped_total', { reason: 'crashes' })).toBe(1);
    expect(log).toContain(traceId(POISON));
    const last = scores.filter(({ name, status }) => name === 'last' && status === 'scored');
    expect(last.map(({ row_id }) => row_id).sort()).toEqual(SOUND.map(traceId));
  },
);
