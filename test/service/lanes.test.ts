import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { builtIn, defineSlowEvaluator } from '../../src/index.js';
import { directoryWith, readLines } from '../support/files.js';
import { startProcess, writeConfig } from '../support/process.js';
import { BASE_CONFIG, SECOND, startTestService } from '../support/service.js';
import { refundRun, traceId } from '../support/spans.js';

/** Starts a service with a `slow` evaluator type, whose calls stay pending until the test answers them. */
async function startWithLanes(sections) {
  const pending = [];
  const slow = defineSlowEvaluator({
    type: 'slow',
    scoreType: 'boolean',
    config: z.strictObject({ quota: z.number().default(1e9) }),
    slowWork: ({ quota }, { name }) => ({
      concurrency: 2,
      quota,
      close: async () => {},
      evaluate: (row) => new Promise((resolve) => pending.push({ name, row, resolve })),
    }),
  });
  const service = await startTestService(sections, {
    registry: { ...builtIn, processors: [...builtIn.processors, slow] },
  });
  /** Answers the lane's oldest pending call, and waits until its score is committed. */
  const answer = async (to, name, verdict) => {
    const call = await vi.waitUntil(() => pending.find((each) => each.name === name), 10_000);
    pending.splice(pending.indexOf(call), 1);
    const before = to.status().lanes[`slow/${name}`];
    call.resolve([verdict]);
    await vi.waitUntil(() => to.status().lanes[`slow/${name}`] < before, 10_000);
    await to.settled();
    return call.row;
  };
  return { service, pending, answer };
}

async function score(service, ...runs) {
  await service.send(runs.flat());
  await service.wait(6 * SECOND);
}

const namesIn = (scores) => scores.map(({ name }) => name);

test('rows and cheap scores do not wait for a lane, nor one lane for another, and nothing is written twice', async () => {
  const { service, answer } = await startWithLanes({
    processors: { no_errors: {}, 'slow/a': {}, 'slow/b': {}, pii: {} },
  });
  await score(service, refundRun());
  expect([namesIn(service.scores()), service.rows().length]).toEqual([['no_errors', 'pii'], 1]);
  await answer(service, 'b', { value: true });
  await answer(service, 'a', { value: false });
  expect([namesIn(service.scores()), service.rows().length]).toEqual([['no_errors', 'pii', 'b', 'a'], 1]);
  expect(service.count('evaluations')).toBe(4);
});

test('a lane works on no more rows at once than its concurrency', async () => {
  const { service, pending, answer } = await startWithLanes({ processors: { 'slow/a': {} } });
  await score(service, ...[1, 2, 3, 4].map((trace) => refundRun(trace)));
  await answer(service, 'a', { value: true });
  expect(pending.map(({ row }) => row.id)).toEqual([traceId(2), traceId(3)]);
});

test('a when that names slow scores is decided once they are all in, on evaluators, filters and exporters', async () => {
  const both = 'scores.a.passed == false && scores.b.passed == false';
  const { service, answer } = await startWithLanes({
    processors: {
      'slow/a': {},
      'slow/b': {},
      pii: { when: both },
      'slow/c': { when: 'scores.pii.passed' },
      'filter/end': { keep: 'scores.c.passed' },
    },
    exporters: { ...BASE_CONFIG.exporters, 'jsonl/failures': { path: 'failures.jsonl', records: 'rows', when: both } },
    service: {
      pipelines: {
        all: { processors: ['slow/a', 'slow/b', 'pii', 'slow/c'], exporters: ['jsonl', 'jsonl/failures'] },
        kept: { processors: ['slow/a', 'slow/b', 'pii', 'slow/c', 'filter/end'], exporters: ['jsonl/rows'] },
      },
    },
  });
  const written = () => [
    namesIn(service.scores()),
    readLines(join(service.directory, 'failures.jsonl')).length,
    service.rows().length,
  ];
  await score(service, refundRun());
  await answer(service, 'a', { value: false });
  expect(written()).toEqual([['a'], 0, 0]);
  await answer(service, 'b', { value: false });
  expect(written()).toEqual([['a', 'b', 'pii'], 1, 0]);
  await answer(service, 'c', { value: true });
  expect(written()).toEqual([['a', 'b', 'pii', 'c'], 1, 1]);
  expect([service.count('evaluations'), service.count('rows')]).toEqual([4, 1]);
});

test('a lane gets the row as it was at its position in the pipeline, and its score passes through a later redact', async () => {
  const { service, answer } = await startWithLanes({ processors: { 'slow/before': {}, redact: {}, 'slow/after': {} } });
  await score(service, refundRun(1, 'Sent to jo@example.com'));
  const verdict = { value: 'ask al@example.com', comment: 'saw jo@example.com' };
  expect((await answer(service, 'before', verdict)).output).toBe('Sent to jo@example.com');
  expect((await answer(service, 'after', verdict)).output).toBe('Sent to [email]');
  expect(service.scores()).toMatchObject(Array(2).fill({ value: 'ask [email]', comment: 'saw [email]' }));
});

test('what waits on disk behind a redact is redacted', async () => {
  const processors = {
    'expression/echo': { expression: 'output' },
    redact: {},
    'slow/a': {},
    'no_errors/chat': { level: 'session' },
  };
  const { service } = await startWithLanes({ processors, service: { assembly: { max_kept_size: '0' } } });
  await score(
    service,
    refundRun(1, 'Sent to jo@example.com').map((each) => ({
      ...each,
      resource: { attributes: [{ key: 'session.id', value: { stringValue: 's' } }] },
    })),
  );
  const state = join(service.directory, '.evalcol');
  const stored = readdirSync(state, { recursive: true })
    .filter((name) => /\.(mdb|log)$/.test(name))
    .map((name) => readFileSync(join(state, name), 'latin1'))
    .join();
  expect([stored.includes('Sent to [email]'), stored.includes('jo@example.com')]).toEqual([true, false]);
});

test('a full queue skips rows, says so and counts them, and takes rows again once it has room', async () => {
  const { service, answer } = await startWithLanes({ processors: { 'slow/a': { quota: 1 } } });
  await score(service, refundRun(1));
  await score(service, refundRun(2));
  await answer(service, 'a', { value: true });
  await score(service, refundRun(3));
  await answer(service, 'a', { value: true });
  expect(service.scores()).toMatchObject([
    { row_id: traceId(2), status: 'skipped', comment: expect.stringContaining('queue.max_size') },
    { passed: true },
    { passed: true },
  ]);
  expect(service.count('dropped', { item: 'job', reason: 'queue_full' })).toBe(1);
});

test('waiting rows survive a restart, and what they have already exported is not repeated', async () => {
  const { service, pending, answer } = await startWithLanes({ processors: { 'slow/a': {}, 'slow/b': {}, pii: {} } });
  await score(service, refundRun(1));
  await answer(service, 'a', { value: true });
  pending.length = 0;
  const again = await service.restart();
  await score(again, refundRun(2));
  for (const name of ['b', 'b', 'a']) await answer(again, name, { value: true });
  expect(again.scores().map(({ name, row_id }) => `${name} ${Number(row_id)}`)).toEqual([
    'pii 1',
    'a 1',
    'pii 2',
    'b 1',
    'b 2',
    'a 2',
  ]);
  expect(again.rows()).toHaveLength(2);
});

test('rows that waited for an evaluator which has left the config go on without it', async () => {
  const exporters = { jsonl: { path: 'scores.jsonl', when: 'has(scores.a)' } };
  const { service } = await startWithLanes({ processors: { no_errors: {}, 'slow/a': {} }, exporters });
  await score(service, refundRun());
  expect(service.scores()).toEqual([]);
  const again = await service.restart({ processors: { no_errors: {} }, exporters: BASE_CONFIG.exporters });
  await again.drained();
  expect([namesIn(again.scores()), again.count('dropped', { reason: 'no_evaluator' })]).toEqual([['no_errors'], 1]);
});

test('a process killed with rows in a lane scores each of them once, and finishes them at SIGTERM', async () => {
  const directory = directoryWith({
    'check.mjs': 'export default () => new Promise((resolve) => setTimeout(resolve, 30, true));',
  });
  writeConfig(directory, {
    processors: { no_errors: {}, module: { path: 'check.mjs' } },
    service: { assembly: { quiet: '50ms' } },
  });
  const scores = () => readLines(join(directory, 'scores.jsonl'));
  const first = await startProcess(directory);
  await first.send(Array.from({ length: 40 }, (_, index) => refundRun(index + 1)).flat());
  await expect.poll(() => namesIn(scores()), { timeout: 20_000, interval: 10 }).toContain('module');
  await first.end('SIGKILL');
  expect(await (await startProcess(directory)).end('SIGTERM')).toBe(0);
  expect([
    scores().filter(({ passed }) => passed).length,
    new Set(scores().map(({ id }) => id)).size,
    scores().length,
  ]).toEqual([80, 80, 80]);
});

test('a waiting row loses no score when its evaluators are reordered, and passes through a redact that was put first', async () => {
  const { service, pending, answer } = await startWithLanes({ processors: { pii: {}, 'slow/a': {}, 'slow/b': {} } });
  await score(service, refundRun(1, 'Mail jo@example.com'));
  await vi.waitUntil(() => pending.length === 2);
  pending.length = 0;
  const exporters = { ...BASE_CONFIG.exporters, 'jsonl/new': { path: 'new.jsonl', records: 'rows' } };
  const again = await service.restart({ processors: { redact: {}, 'slow/b': {}, pii: {}, 'slow/a': {} }, exporters });
  for (const name of ['b', 'a']) await answer(again, name, { value: true });
  expect(namesIn(again.scores())).toEqual(['pii', 'b', 'a']);
  expect(readLines(join(again.directory, 'new.jsonl'))).toMatchObject([{ output: 'Mail [email]' }]);
});
