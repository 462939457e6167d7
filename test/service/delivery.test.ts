import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { builtIn, defineExporter, exporterSettings } from '../../src/index.js';
import { withoutJitter } from '../support/host.js';
import { SECOND, startTestService } from '../support/service.js';
import { refundRun, traceId } from '../support/spans.js';

/** Starts the service with a JSONL exporter, and a `backend` exporter whose send results the test decides. */
async function startWithBackend(settings = {}) {
  const backend = { result: { status: 'retry', reason: 'it is down' }, attempts: 0, delivered: [] };
  const scripted = defineExporter({
    type: 'backend',
    summary: '',
    config: z.strictObject(exporterSettings),
    examples: [],
    create: () => ({
      select: ({ row }) => [row.id],
      async send({ lines }) {
        backend.attempts++;
        if (backend.result instanceof Error) throw backend.result;
        if (backend.result.status === 'delivered') backend.delivered.push(...String(lines).match(/\w+/g));
        return backend.result;
      },
    }),
  });
  const registry = { ...builtIn, exporters: [...builtIn.exporters, scripted] };
  const exporters = { backend: settings, jsonl: { path: 'scores.jsonl' } };
  return { backend, service: await startTestService({ exporters }, { registry }) };
}

async function score(service, ...traces) {
  for (const trace of traces) {
    await service.send(refundRun(trace));
    await service.wait(6 * SECOND);
  }
}

/** Advances the clock by `count` seconds, and returns the seconds at which the backend was tried. */
async function attemptTimes({ service, backend }, count) {
  const times = [];
  for (let second = 1; second <= count; second++) {
    const before = backend.attempts;
    await service.wait(SECOND);
    await new Promise(setImmediate);
    if (backend.attempts > before) times.push(second);
  }
  return times;
}

test('jitter shortens the wait of a failing exporter by up to half', async () => {
  const random = vi.spyOn(Math, 'random').mockReturnValue(1 - Number.EPSILON);
  onTestFinished(() => random.mockRestore());
  const started = await startWithBackend({ retry: { initial_interval: '2s', max_interval: '8s' } });
  await score(started.service, 1);
  expect(await attemptTimes(started, 12)).toEqual([1, 3, 7, 11]);
});

test('a failing exporter is tried after 1 s, then twice as long each time up to 30 s, and logged once', async () => {
  withoutJitter();
  const started = await startWithBackend();
  await score(started.service, 1);
  expect(await attemptTimes(started, 125)).toEqual([1, 3, 7, 15, 31, 61, 91, 121]);
  expect(started.service.logged(/Exporter backend failed.*it is down/)).toHaveLength(1);
});

test('the wait that a backend asks for is obeyed', async () => {
  const started = await startWithBackend();
  started.backend.result = { status: 'retry', reason: 'slow down', afterMs: 10 * SECOND };
  await score(started.service, 1);
  expect(await attemptTimes(started, 20)).toEqual([10, 20]);
});

test('an exporter that throws delays no other, and gets everything in order once it works', async () => {
  const { backend, service } = await startWithBackend();
  backend.result = new Error('ECONNREFUSED');
  await score(service, 1, 2, 3);
  expect([service.scores().length, service.status().backlogs]).toEqual([3, { backend: 3, jsonl: 0 }]);

  backend.result = { status: 'delivered' };
  await service.wait(30 * SECOND);
  await vi.waitFor(() => expect(service.status().backlogs.backend).toBe(0));
  expect(backend.delivered).toEqual([1, 2, 3].map(traceId));
  expect(service.logged(/works again/)).toHaveLength(1);
});

test('a backlog survives a restart, even while its exporter is out of the config', async () => {
  const { backend, service } = await startWithBackend();
  await score(service, 1, 2);
  const without = await service.restart({ exporters: { console: {} } });
  expect(service.logged(/2 undelivered record/)).toHaveLength(1);
  expect(without.logged(/backend is no longer in a pipeline/)).toHaveLength(1);

  backend.result = { status: 'delivered' };
  await (await without.restart({ exporters: { backend: {} } })).settled();
  expect(backend.delivered).toEqual([1, 2].map(traceId));
});

test('a full queue drops its newest records, and counts and logs them', async () => {
  const { backend, service } = await startWithBackend({ queue: { max_size: '70B' } });
  await score(service, 1, 2, 3, 4);
  expect([service.count('dropped', { reason: 'queue_full' }), service.scores().length]).toEqual([2, 4]);
  expect(service.logged(/dropping records.*queue.max_size/)).toHaveLength(1);
  backend.result = { status: 'delivered' };
  await service.stop();
  expect(backend.delivered).toEqual([1, 2].map(traceId));
});

test('rejected records are kept as dead letters with the reason, and do not block the queue', async () => {
  const { backend, service } = await startWithBackend();
  backend.result = { status: 'rejected', reason: 'no such project' };
  await score(service, 1);
  backend.result = { status: 'delivered' };
  await score(service, 2);
  expect([backend.delivered, service.count('exports', { outcome: 'rejected' })]).toEqual([[traceId(2)], 1]);

  const restarted = await service.restart();
  expect(await restarted.outbox.list('backend')).toMatchObject([
    { waiting: 0, rejected: 1, letters: [{ reason: 'no such project', time: '2026-06-01T01:00:06.000Z' }] },
  ]);
  expect(await restarted.outbox.clear('retry')).toBe(1);
  await restarted.settled();
  expect(backend.delivered).toEqual([2, 1].map(traceId));
  expect(await restarted.outbox.list('backend')).toMatchObject([{ waiting: 0, rejected: 0 }]);
});

test('an exporter that hangs holds up shutdown for 10 s at most', async () => {
  const { backend, service } = await startWithBackend();
  backend.result = new Promise(() => {});
  await service.send(refundRun());
  const stopped = vi.fn();
  void service.stop().then(stopped);
  await vi.waitFor(() => {
    service.clock.advance(5 * SECOND);
    expect(stopped).toHaveBeenCalled();
  });
  expect(service.logged(/backend has 1 undelivered/)).toHaveLength(1);
});
