import { concatMap, map, mergeMap, NEVER, scan, timer } from 'rxjs';
import { expect, test, vi } from 'vitest';
import {
  builtIn,
  defineEvaluator,
  defineExporter,
  defineProcessor,
  defineSlowEvaluator,
  exporterSettings,
  z,
} from '../../src/index.js';
import { adminOf } from '../support/admin.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { refundRun, traceId } from '../support/spans.js';

const FIVE = [1, 2, 3, 4, 5];
const config = z.strictObject({});
const numberOf = ({ id }) => Number.parseInt(id, 16);

/** A service in which `no_errors` scores whatever a transform lets through. */
function serviceWith(component) {
  const custom = defineProcessor({ type: 'custom', config, create: () => component });
  const registry = { ...builtIn, processors: [...builtIn.processors, custom] };
  return startTestService({ processors: { custom: {}, no_errors: {} } }, { registry });
}

const oneByOne = mergeMap((runs) => runs.map((run) => [run]));

test.each([
  ['one run at a time', oneByOne],
  ['one run at a time, from a processor with capabilities', { operator: () => oneByOne }],
  [
    'in reverse, each after a wait',
    mergeMap((runs) => timer(1).pipe(concatMap(() => runs.toReversed().map((run) => [run])))),
  ],
  [
    'ever longer lists of the same runs',
    (source) =>
      source.pipe(
        oneByOne,
        scan((all, piece) => [...all, ...piece], []),
      ),
  ],
])('every row is exported once, in order, when a transform emits %s', async (_, component) => {
  const service = await serviceWith(component);
  await service.play(...FIVE.map((trace) => refundRun(trace)));
  expect(service.rows().map(numberOf)).toEqual(FIVE);
  expect(service.scores().map(({ row_id }) => row_id)).toEqual(FIVE.map(traceId));
});

test('a row that a transform leaves out is counted, and explain names the transform', async () => {
  const service = await serviceWith(map((runs) => runs.filter(({ row }) => numberOf(row) !== 2)));
  await service.play(refundRun(1), refundRun(2));
  expect(service.rows().map(numberOf)).toEqual([1]);
  expect(['kept', 'dropped'].map((outcome) => service.count('rows', { processor: 'custom', outcome }))).toEqual([1, 1]);
  expect(JSON.stringify(await (await adminOf(service)).explain(2))).toContain('custom dropped the row');
});

const onThird = (change) => map((runs) => runs.map((run) => (numberOf(run.row) === 3 ? change(run) : run)));

test.each([
  ['throws', onThird(({ row }) => JSON.parse(row.output)), 'SyntaxError at '],
  ["changes the row's id", onThird((run) => ({ ...run, row: { ...run.row, id: 'other' } })), 'the same row ids'],
  ['emits a row in place of a run', onThird(({ row }) => row), 'the same row ids'],
  ['emits nothing in place of a run', onThird(() => undefined), 'the same row ids'],
])(
  'a transform that %s on one row costs only that row, and its text stays out of the log',
  async (_, operator, said) => {
    const service = await serviceWith(operator);
    await service.play(...FIVE.map((trace) => refundRun(trace, 'Private.')));
    expect(service.rows().map(numberOf)).toEqual([1, 2, 4, 5]);
    expect(service.count('dropped', { item: 'row', reason: 'processor_error' })).toBe(1);
    expect(service.count('rows_done', { outcome: 'failed' })).toBe(1);
    const log = JSON.stringify(service.logged());
    expect(log).toContain(`Processor custom failed on row ${traceId(3)}`);
    expect(log).toContain(said);
    expect(log).not.toContain('Private');
    expect(JSON.stringify(await (await adminOf(service)).explain(3))).toContain('custom failed on the row');
  },
);

test('a transform whose stream never completes holds up scoring for a minute, and no longer', async () => {
  let calls = 0;
  const service = await serviceWith((source) => (calls++ === 0 ? NEVER : source));
  await service.send(refundRun(1));
  service.clock.advance(7 * SECOND);
  await vi.waitUntil(() => calls === 1);
  await service.wait(MINUTE);
  await service.play(refundRun(2));
  expect(service.rows().map(numberOf)).toEqual([2]);
  expect(JSON.stringify(service.logged())).toContain('its stream did not complete within 1m');
});

const circular = {};
circular.self = circular;

test.each([
  ['a bare boolean', () => true, 'must return { value }'],
  ['no value', () => ({ passed: true }), 'must return { value }'],
  ['metadata that is not JSON', () => ({ value: false, metadata: circular }), 'circular'],
  ['text for passed', () => ({ value: 1, passed: 'no' }), 'passed must be true or false'],
  ['a comment that is not text', () => ({ value: false, comment: { why: 1 } }), 'must be text'],
  ['an Error object', () => ({ error: new Error('no index') }), 'no index'],
  ['pass in place of passed', () => ({ value: 0, pass: false }), 'Did you mean "passed"?'],
  ['a promise', () => Promise.resolve({ value: true }), 'use defineSlowEvaluator'],
  ['a promise that rejects', () => Promise.reject(new Error('late')), 'use defineSlowEvaluator'],
])('an evaluator that returns %s makes an error score', async (_, evaluate, said) => {
  const registry = {
    ...builtIn,
    processors: [...builtIn.processors, defineEvaluator({ type: 'odd', config, evaluate })],
  };
  const service = await startTestService({ processors: { odd: {} } }, { registry });
  await service.play(refundRun());
  expect(service.scores()).toMatchObject([{ status: 'error', passed: null, comment: expect.stringContaining(said) }]);
});

test("a line of an error's message is never logged as the place where it was thrown", async () => {
  const service = await serviceWith(
    map(() => {
      const error = new Error('bad row\n    at Private:1:1');
      // Reading the stack fixes its text, which then has the old message.
      expect(error.stack).toContain('Private');
      error.message = `while tagging: ${error.message}`;
      throw error;
    }),
  );
  await service.play(refundRun());
  expect(service.logged(/Processor custom failed.*: Error/)).toHaveLength(1);
  expect(service.wholeLog()).not.toContain('Private');
});

test('a row that waits for a slow score is counted as failed once', async () => {
  const slow = defineSlowEvaluator({
    type: 'slow',
    config,
    slowWork: () => ({ evaluate: async () => [{ value: true }] }),
  });
  const broken = defineProcessor({ type: 'broken', config, create: () => map(() => JSON.parse('{')) });
  const registry = { ...builtIn, processors: [...builtIn.processors, slow, broken] };
  const apart = {
    a: { processors: ['slow'], exporters: ['jsonl'] },
    b: { processors: ['broken'], exporters: ['jsonl/rows'] },
  };
  for (const pipelines of [undefined, apart]) {
    const service = await startTestService(
      { processors: { slow: {}, broken: {} }, service: { pipelines } },
      { registry },
    );
    await service.play(refundRun());
    await service.drained();
    expect([service.count('dropped', { item: 'row' }), service.count('rows_done', { outcome: 'failed' })]).toEqual([
      1, 1,
    ]);
  }
});

test('a lane that rejects is counted and logged, and its row goes on', async () => {
  const service = await serviceWith({
    operator: (stage) => map((runs) => runs.filter((run) => stage.once(run, () => void stage.lane.add(run)))),
    lane: {
      concurrency: 1,
      quota: 2 ** 20,
      score: () => Promise.reject(new RangeError('Private')),
      close: async () => {},
    },
  });
  await service.play(refundRun());
  await service.drained();
  expect([service.rows().length, service.count('dropped', { item: 'job', reason: 'processor_error' })]).toEqual([1, 1]);
  expect(service.logged(/lane of custom failed on a row: RangeError at /)).toHaveLength(1);
});

function serviceWithExporter(exporter) {
  const custom = defineExporter({ type: 'custom', config: z.strictObject(exporterSettings), create: () => exporter });
  return startTestService({ exporters: { custom: {} } }, { registry: { ...builtIn, exporters: [custom] } });
}

const select = ({ scores }) => scores;

test.each([[undefined], [{ status: 'ok' }]])('records stay queued when an exporter answers %j', async (result) => {
  const service = await serviceWithExporter({ select, send: async () => result });
  await service.play(refundRun());
  expect(service.status().backlogs).toEqual({ custom: 1 });
  expect(service.logged(/send\(\) must return a status/)).toHaveLength(1);
});

test('a rejection with no reason still makes a dead letter that can be listed', async () => {
  const service = await serviceWithExporter({ select, send: () => ({ status: 'rejected' }) });
  await service.play(refundRun());
  expect(await service.outbox.list()).toMatchObject([{ letters: [{ reason: 'no reason was given', records: 1 }] }]);
});

test.each([
  ['returns nothing', (run) => run.score, /select must return a list/],
  ['is async', async (run) => run.score.length, /must not be async/],
  ['throws', (run) => run.score.length, /TypeError at .*transforms\.test\.ts/],
])('a select that %s is counted and logged', async (_, broken, said) => {
  const service = await serviceWithExporter({ select: broken, send: expect.unreachable });
  await service.play(refundRun());
  expect([service.count('dropped', { item: 'record' }), service.logged(said).length]).toEqual([1, 1]);
});
