import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { builtIn, defineEvaluator, defineSlowEvaluator } from '../../src/index.js';
import { openStorage } from '../../src/store/storage.js';
import { adminOf } from '../support/admin.js';
import { SECOND, startTestService } from '../support/service.js';
import { agent, llm, refundRun, span, traceId } from '../support/spans.js';

/** Speculative scoring starts once open traces take a 32nd of this memory. Their spans stay in memory until it is full. */
const TIGHT = { span_memory: '200KiB' };
/** This trace stays open, and takes enough memory to start speculative scoring. */
const BALLAST = span(2, { trace: 999 }, { text: 'x'.repeat(60_000) });

/**
 * `evaluated` gets a trace's number each time that the trace is evaluated. `reads` gets each position that is read from
 * the write-ahead log. `closedPerCommit` gets the number of traces in each commit that closes any.
 */
async function start({ limits = TIGHT, processors = {}, assembly = {}, history = {} } = {}) {
  const evaluated = [];
  const kept = [];
  const reads = [];
  const closedPerCommit = [];
  const probe = defineEvaluator({
    type: 'probe',
    scoreType: 'numeric',
    config: z.strictObject({}),
    evaluate(row) {
      kept.push(row);
      evaluated.push(Number.parseInt(row.id, 16));
      return { value: row.llm_calls };
    },
  });
  const slow = defineSlowEvaluator({
    type: 'slow',
    scoreType: 'boolean',
    config: z.strictObject({ quota: z.number() }),
    slowWork: ({ quota }) => ({ concurrency: 1, quota, close: async () => {}, evaluate: () => new Promise(() => {}) }),
  });
  const open = async (directory) => {
    const storage = await openStorage(directory);
    const read = storage.wal.read.bind(storage.wal);
    storage.wal.read = (location) => reads.push(location.position) && read(location);
    const commit = storage.state.commit.bind(storage.state);
    storage.state.commit = (writes) => {
      for (const { key, value } of writes)
        if (value && key.startsWith('marks/')) closedPerCommit.push(JSON.parse(value).ids.length);
      return commit(writes);
    };
    return storage;
  };
  const service = await startTestService(
    { processors: { probe: {}, ...processors }, service: { limits, assembly, history } },
    { registry: { ...builtIn, processors: [...builtIn.processors, probe, slow] }, open },
  );
  await service.send([BALLAST]);
  const send = async (...traces) => {
    await service.send(traces.flat());
    await service.settled();
  };
  return { service, evaluated, kept, reads, closedPerCommit, send };
}

const MIXED = [
  refundRun(1),
  refundRun(2, 'Écrivez à ada@example.com.'),
  [llm(2, { trace: 3, model: 'unheard-of', tokens: [1, 1], error: 'refused' }), agent(1, { trace: 3 })],
  [span(1, { trace: 4, name: '語 \0 😀' })],
  refundRun(5, 'Drop me.'),
];
const WHOLE_PIPELINE = {
  filter: { drop: 'output == "Drop me."' },
  no_errors: {},
  pii: {},
  redact: {},
  cost: { max_usd: 1 },
  'alert/errors': { score: 'no_errors', threshold: 0.99, min_count: 2, window: '1d' },
};

/** Collects all that a user can see of a service. */
async function outputOf(service) {
  const admin = await adminOf(service);
  const metrics = (await admin.metrics()).split('\n').filter((line) => /^evalcol_.*_(total|count)\b/.test(line));
  return {
    rows: service.rows(),
    scores: service.scores(),
    metrics: metrics.filter((line) => !line.includes('scored_ahead')).sort(),
    logged: service.logged(),
    history: await Promise.all(MIXED.map((_, index) => admin.explain(index + 1))),
  };
}

test('traces that are scored speculatively leave the same rows, scores, metrics, hints and history as those that are not', async () => {
  const outputs = [];
  for (const limits of [TIGHT, {}]) {
    const { service, evaluated, send } = await start({ limits, processors: WHOLE_PIPELINE });
    await send(...MIXED);
    expect(evaluated.length > 0).toBe(limits === TIGHT);
    const whileOpen = await outputOf(service);
    await service.wait(6 * SECOND);
    expect(evaluated).toEqual([...new Set(evaluated)]);
    outputs.push({ whileOpen, closed: await outputOf(service) });
  }
  expect(outputs[0].closed.scores.length).toBeGreaterThan(10);
  expect(outputs[0]).toEqual(outputs[1]);
});

test('a trace that grows after it was scored speculatively is scored again, whole, when it closes', async () => {
  const { service, evaluated, send } = await start();
  await send(refundRun(1), refundRun(2));
  await send([llm(5, { trace: 1, tokens: [1000, 100] })]);
  await send([llm(6, { trace: 1, tokens: [1000, 100] })], refundRun(3));
  await service.wait(6 * SECOND);
  expect(evaluated).toEqual([1, 2, 3, 1]);
  expect(['used', 'redone'].map((outcome) => service.count('scored_ahead', { outcome }))).toEqual([2, 1]);
  expect(service.rows()).toMatchObject([
    { id: traceId(2), cost_usd: 0.009 },
    { id: traceId(1), cost_usd: 0.015 },
    { id: traceId(3), cost_usd: 0.009 },
  ]);
  expect(service.scores().map(({ value }) => value)).toEqual([2, 4, 2]);
});

test('when many traces grow among new ones, each of their requests is read back once', async () => {
  const { service, reads, send } = await start();
  await send(refundRun(1), refundRun(3), refundRun(5));
  await send(refundRun(2), refundRun(4), refundRun(6));
  await send(...[1, 2, 3, 4, 5, 6].flatMap((trace) => [[span(5, { trace })], refundRun(10 + trace)]));
  await service.wait(6 * SECOND);
  expect([service.rows().length, reads.length]).toEqual([12, 2]);
});

test('a span that arrives after speculative scoring is scored with the rest of its trace, though that came in a request which has left memory', async () => {
  const { service, reads, send } = await start({ limits: { span_memory: '400KiB' } });
  await send(refundRun(1), refundRun(2, 'x'.repeat(70_000)));
  await send([llm(5, { trace: 1, tokens: [1000, 100] })]);
  await service.wait(6 * SECOND);
  expect(reads).toHaveLength(1);
  expect(service.rows()).toMatchObject([
    { id: traceId(2), cost_usd: 0.009, output: 'x'.repeat(70_000) },
    { id: traceId(1), cost_usd: 0.012, output: 'Refunded.', flags: [] },
  ]);
});

test("discarded results do not use up the history's rate limit", async () => {
  const { service, send } = await start({ history: { content_per_second: 0.01 } });
  await send(refundRun(1));
  await send([span(5, { trace: 1 })]);
  await service.wait(6 * SECOND);
  expect(await (await adminOf(service)).explain(1)).toMatchObject({ row: { output: 'Refunded.' } });
});

test('traces of small requests are queued, and are scored speculatively in one pass once there are enough', async () => {
  const { service, evaluated } = await start();
  for (const trace of [1, 2]) await service.send([agent(1, { trace })]);
  expect(evaluated).toEqual([]);
  await service.send(refundRun(3));
  await vi.waitUntil(() => evaluated.length > 0);
  expect(evaluated).toEqual([1, 2, 3]);
});

test('a trace that closes while it is queued for speculative scoring is scored once', async () => {
  const { service, evaluated } = await start();
  await service.send([agent(1, { trace: 1 })]);
  await service.wait(6 * SECOND);
  expect([evaluated, service.rows().length]).toEqual([[1], 1]);
  expect(service.count('scored_ahead', { outcome: 'used' })).toBe(0);
});

test.each(['protobuf', 'json'])(
  'a row that an evaluator keeps can still be read after its large %s request has been released',
  async (format) => {
    const { service, kept } = await start({ limits: { span_memory: '1MiB' } });
    const note = 'x'.repeat(200_000);
    await service.send([agent(1, { trace: 1 }), span(2, { trace: 1, parent: 1 }, { 'app.note': note })], format);
    await service.settled();
    await service.wait(6 * SECOND);
    expect(service.count('scored_ahead', { outcome: 'used' })).toBe(1);
    expect(kept[0].spans.at(-1).attributes.get('app.note')).toBe(note);
  },
);

test('a resend does not cause a trace to be scored again', async () => {
  const { service, evaluated, send } = await start();
  await send(refundRun(1));
  await send(refundRun(1));
  await service.wait(6 * SECOND);
  expect([evaluated, service.rows().length]).toEqual([[1], 1]);
});

test('a trace that is cut off at max_age is flagged, though it was scored speculatively', async () => {
  const { service, evaluated, send } = await start({ assembly: { quiet: '5s', max_age: '8s' } });
  await send(refundRun(1).slice(0, 3));
  await service.wait(7 * SECOND);
  await send(refundRun(1).slice(3));
  expect(evaluated).toEqual([1]);
  await service.wait(2 * SECOND);
  expect(service.rows().find(({ id }) => id === traceId(1)).flags).toContain('max_age');
});

test('results wait in no more than limits.result_memory, and the other traces are scored when they close', async () => {
  const { service, evaluated, send } = await start({ limits: { ...TIGHT, result_memory: '1KiB' } });
  for (const trace of [1, 2, 3]) await send(refundRun(trace));
  await service.wait(6 * SECOND);
  expect([evaluated, service.rows().length]).toEqual([[1, 1, 2, 3], 3]);

  const off = await start({ limits: { ...TIGHT, result_memory: '0' } });
  await off.send(refundRun(1));
  expect(off.evaluated).toEqual([]);
});

test.each([
  ['small results share one commit, however many spans their traces had', '', [4]],
  ['large results take several commits', 'x'.repeat(3 * 2 ** 20), [2, 2]],
])('%s', async (_, note, expected) => {
  const { service, evaluated, closedPerCommit, send } = await start({ limits: { span_memory: '32MiB' } });
  const steps = (trace) => Array.from({ length: 2100 }, (_, step) => span(100 + step, { trace, parent: 1 }));
  await send([span(3, { trace: 999 }, { text: 'x'.repeat(9 * 2 ** 20) })]);
  for (const trace of [1, 2, 3, 4])
    await send(steps(trace), [span(1, { trace }, { 'input.value': 'Hello', 'app.note': note })]);
  expect(evaluated).toEqual([1, 2, 3, 4]);
  await service.wait(6 * SECOND);
  expect([closedPerCommit, service.rows().length]).toEqual([expected, 4]);
});

test('a slow evaluator is asked only once the trace is closed, and its queue keeps its limit', async () => {
  const { service, evaluated, send } = await start({ processors: { slow: { quota: 1 } } });
  await send(refundRun(1), refundRun(2));
  expect([evaluated, service.status().lanes]).toEqual([[1, 2], { slow: 0 }]);
  await service.wait(6 * SECOND);
  await vi.waitUntil(() => service.status().lanes.slow === 1);
  expect(service.scores().filter(({ name }) => name === 'slow')).toMatchObject([
    { row_id: traceId(2), status: 'skipped' },
  ]);
  expect(service.count('dropped', { item: 'job', reason: 'queue_full' })).toBe(1);
});

test.each([
  ['a budget', { budget: { limit_usd: 1 } }],
  ['an evaluator of sessions', { no_errors: { level: 'session' } }],
])('nothing is scored speculatively with %s, which depends on when a trace closes', async (_, processors) => {
  const { service, evaluated, send } = await start({ processors });
  await send(refundRun(1));
  expect(evaluated).toEqual([]);
  await service.wait(6 * SECOND);
  expect(evaluated).toEqual([1]);
});

test('a trace that was scored speculatively is written once when the service stops', async () => {
  const { service, evaluated, send } = await start();
  await send(refundRun(1));
  expect(evaluated).toEqual([1]);
  const next = await service.restart();
  await next.wait(6 * SECOND);
  expect(next.rows()).toMatchObject([{ id: traceId(1), cost_usd: 0.009 }]);
});
