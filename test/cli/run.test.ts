import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { readLines, temporaryDirectory } from '../support/files.js';
import { evalcol, startProcess, writeConfig } from '../support/process.js';
import { refundRun, traceId } from '../support/spans.js';

const eventually = (check) => vi.waitFor(check, { timeout: 30_000 });

function directoryWith(sections) {
  const directory = temporaryDirectory();
  writeConfig(directory, sections);
  return directory;
}

test("a process killed between a trace's two halves gives one whole row after restart", async () => {
  const directory = directoryWith({ service: { assembly: { quiet: '100ms' } } });
  const first = await startProcess(directory);
  await first.send(refundRun().slice(0, 2));
  await first.end('SIGKILL');

  const second = await startProcess(directory);
  await second.send(refundRun().slice(2));
  await eventually(() => expect(readLines(join(directory, 'rows.jsonl'))).not.toEqual([]));
  await second.end('SIGTERM');
  expect(readLines(join(directory, 'rows.jsonl'))).toMatchObject([
    { llm_calls: 2, cost_usd: 0.009, tool_calls: [{ name: 'issue_refund' }], output: 'Refunded.', flags: [] },
  ]);
});

test('under repeated kills, every acknowledged trace is written once and whole', async () => {
  const directory = directoryWith({ service: { assembly: { quiet: '20ms' } } });
  const halves = (trace) => [refundRun(trace).slice(0, 2), refundRun(trace).slice(2)];
  // Four senders, each retrying its unanswered request as an exporter would.
  const queues = [0, 1, 2, 3].map((lane) => Array.from({ length: 100 }, (_, n) => halves(4 * n + lane + 1)).flat());
  for (const requestsBeforeKill of [37, 151, 90, 203, Infinity]) {
    const running = await startProcess(directory);
    let answered = 0;
    await Promise.allSettled(
      queues.map(async (queue) => {
        for (; queue.length > 0; queue.shift()) {
          await running.send(queue[0]);
          if (++answered === requestsBeforeKill) void running.end('SIGKILL');
        }
      }),
    );
    await running.end('SIGTERM');
  }
  const everyTrace = Array.from({ length: 400 }, (_, index) => traceId(index + 1));
  const rows = readLines(join(directory, 'rows.jsonl'));
  expect(rows.map(({ id }) => id).sort()).toEqual(everyTrace);
  expect(rows.filter(({ cost_usd }) => cost_usd !== 0.009)).toEqual([]);
  expect(
    readLines(join(directory, 'scores.jsonl'))
      .map(({ row_id }) => row_id)
      .sort(),
  ).toEqual(everyTrace);
});

test.each(['SIGTERM', 'SIGINT'])(
  '%s scores what has a root and exits 0, with results on stdout and logs on stderr',
  async (signal) => {
    const running = await startProcess(directoryWith({ exporters: { jsonl: { path: '-' } } }));
    await running.send([...refundRun(1), ...refundRun(2).slice(0, 1)]);
    expect(await running.end(signal)).toBe(0);
    expect(JSON.parse(running.output.stdout)).toMatchObject({ trace_id: traceId(1), passed: true });
    expect(running.output.log.map((line) => JSON.parse(line).msg)).toEqual([
      expect.stringMatching(/^Ready/),
      expect.stringMatching(/^First trace/),
      'Stopping',
      expect.stringMatching(/^Stopped. 1 open trace/),
    ]);
  },
);

test('the admin port answers probes and counts, and a full queue does not make the pod unready', async () => {
  const running = await startProcess(directoryWith({ service: { storage: { max_size: '1KiB' } } }));
  await running.send(refundRun().slice(0, 3));
  const [health, readiness, metrics] = await Promise.all(
    ['healthz', 'readyz', 'metrics'].map((path) => fetch(`${running.admin}/${path}`)),
  );
  expect([health.status, readiness.status]).toEqual([200, 200]);
  expect(await readiness.json()).toEqual({ status: 'ready', refusing: expect.stringContaining('max_size') });
  expect((await metrics.text()).split('\n')).toEqual(
    expect.arrayContaining(['evalcol_received_total{item="span"} 3', 'evalcol_open_traces 1']),
  );
});

test('a second process on the same directory exits 2, and the first carries on', async () => {
  const directory = directoryWith();
  const first = await startProcess(directory);
  expect(await evalcol(['run'], { cwd: directory })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('another evalcol process is using it'),
  });
  await first.send(refundRun());
});

test('a config with mistakes exits 2 and prints them without a stack', async () => {
  const { code, stderr } = await evalcol(['run'], { cwd: directoryWith({ processors: { cots: {} } }) });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^evalcol.yaml:1:\d+ .*Did you mean "cost"\?\n$/)]);
});
