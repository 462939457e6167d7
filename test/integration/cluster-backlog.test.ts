import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { fleetOf } from '../support/cluster.js';
import { configured, eventually, start } from '../support/faults/child.js';
import { readLines } from '../support/files.js';
import { startNats } from '../support/nats.js';
import { ANY_PORT } from '../support/service.js';
import { agent, llm, span } from '../support/spans.js';

const range = (first, count) => Array.from({ length: count }, (_, index) => first + index);
const root = (trace) => agent(1, { trace, input: 'Hi', output: 'Done.' });
const call = (trace) => llm(2, { trace, tokens: [1000, 100] });
const flagsOf = (fleet) =>
  Object.fromEntries(fleet.lines('rows.jsonl').map(({ id, flags }) => [Number.parseInt(id, 16), flags.join()]));

test('a request that one replica could not read counts against the open traces of every replica', async () => {
  const receivers = { otlp: { protocols: { http: ANY_PORT }, max_request_size: '64KiB' } };
  const fleet = fleetOf(await startNats(), { receivers, service: { assembly: { quiet: '1s' } } });
  const [first] = [await fleet.add(), await fleet.add()];
  await fleet.balanced();
  const traces = range(1, 16);
  await first.send(traces.map(call));
  await expect(first.send([span(9, {}, { text: 'x'.repeat(100_000) })])).rejects.toThrow(/^413/);
  await first.send(traces.map(root));
  await eventually(() => expect(Object.values(flagsOf(fleet))).toEqual(traces.map(() => 'refused,incomplete')));
});

test('what was refused while NATS was down keeps its traces from passing, unless it comes again', async () => {
  const server = await startNats();
  const fleet = fleetOf(server, { service: { assembly: { quiet: '5s' } } });
  const replica = await fleet.add();
  await fleet.balanced();
  await server.kill();
  await expect(replica.send([call(1), call(2)])).rejects.toThrow(/^503/);
  await server.start();
  await fleet.balanced();
  await eventually(() => replica.send([root(1), root(2), call(2), root(3)]));
  await eventually(() => expect(flagsOf(fleet)).toEqual({ 1: 'refused,incomplete', 2: '', 3: '' }));
});

test('a backlog waits in NATS and not in memory, and every trace of it is scored whole', async () => {
  const server = await startNats();
  const directory = configured({
    processors: { throttle: { per_second: 5 }, no_errors: {} },
    service: {
      assembly: { quiet: '2s' },
      limits: { span_memory: '16KiB', result_memory: '0' },
      cluster: { nats: { servers: [server.url] }, partitions: 1 },
    },
  });
  const replica = await start(directory, { preload: 'traps.js' });
  await eventually(async () => expect((await replica.get('/readyz')).partitions).toEqual([0]));
  let [sent, lag, mostOpen] = [0, 0, 0];
  while (lag < 20) {
    await replica.send([...range(sent + 1, 10).map(call), ...range(sent + 1, 10).map(root)]);
    sent += 10;
    await sleep(100);
    lag = (await replica.metrics())('lag_seconds');
  }
  process.kill(replica.pid, 'SIGUSR2');
  await eventually(async () => {
    const read = await replica.metrics();
    mostOpen = Math.max(mostOpen, read('open_traces'));
    expect(read('traces_total')).toBe(sent);
  });
  await replica.idle();
  console.info({ sent, mostOpen });
  expect(mostOpen).toBeLessThan(sent / 2);
  expect(readLines(join(directory, 'rows.jsonl')).map(({ flags }) => flags)).toEqual(Array(sent).fill([]));
});
