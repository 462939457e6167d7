import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { configured, start } from '../support/faults/child.js';
import { deliveredScores } from '../support/faults/mocks.js';
import { scaled } from '../support/faults/scale.js';
import { readLines } from '../support/files.js';
import { payload, request } from '../support/otlp.js';
import { judgeAt, NEVER, startServer } from '../support/servers.js';
import { agent, llm, traceId } from '../support/spans.js';

const MIB = 2 ** 20;
const TRACES_PER_REQUEST = 50;
/** The heap is so small that any unbounded growth would crash the process. */
const SMALL_HEAP = ['--max-old-space-size=128'];

/** Returns a function that builds a request of new traces by patching a copy, so the sender can outrun the service. */
function requestMaker(answerBytes) {
  const placeholder = 0xfeedfacec;
  const traces = Array.from({ length: TRACES_PER_REQUEST }, (_, index) => {
    const [trace, output] = [placeholder * 64 + index, 'word '.repeat(answerBytes / 5)];
    return [
      llm(2, { trace, tokens: [10, 10] }),
      agent(1, { trace, input: 'Hi', output, attributes: { 'session.id': 's' } }),
    ];
  });
  const template = payload(request(traces.flat()));
  const idOffsets = traces.flat().map(({ traceId: id }, index) => {
    const first = template.body.indexOf(id, 'hex');
    return index % 2 ? template.body.indexOf(id, first + 1, 'hex') : first;
  });
  return (number) => {
    const body = Buffer.from(template.body);
    const ids = idsOf(number);
    for (const [index, at] of idOffsets.entries()) body.write(ids[index >> 1], at, 'hex');
    return { ...template, body };
  };
}

const idsOf = (number) =>
  Array.from({ length: TRACES_PER_REQUEST }, (_, index) => traceId(number * TRACES_PER_REQUEST + index + 1));
const sortedIds = (records) => records.map(({ trace_id }) => trace_id).sort();

test('with the backend and the judge down throughout, other work continues, and every drop at a quota is counted', async () => {
  let status = 503;
  const [backend, judge] = await Promise.all([startServer(() => ({ status })), startServer(() => NEVER)]);
  const quota = { max_size: scaled('256KiB', '16MiB') };
  const directory = configured({
    judges: { main: judgeAt(judge, { timeout: '1h', queue: quota }) },
    processors: { no_errors: {}, llm_judge: { criteria: 'Is good.' }, 'no_errors/session': { level: 'session' } },
    exporters: {
      jsonl: { path: 'scores.jsonl' },
      otlp: { endpoint: backend.url, encoding: 'json', queue: quota, retry: { max_interval: '1s' } },
    },
    service: { assembly: { quiet: '50ms' }, sessions: { idle: '1h', max_session_size: '0' } },
  });
  const running = await start(directory, { flags: SMALL_HEAP });
  const [make, requests] = [requestMaker(2000), scaled(30, 3000)];
  for (let number = 0; number < requests; ) {
    const { status: reply } = await running.post(make(number));
    expect([200, 503]).toContain(reply);
    if (reply === 200) number++;
    else await sleep(100);
  }
  const traces = requests * TRACES_PER_REQUEST;
  await running.idle(['open_traces', 'stored_bytes']);
  const count = await running.metrics();
  const exports = (outcome) => count('exports_total', { exporter: 'otlp', outcome });
  const [queued, waiting] = [count('backlog_records', { exporter: 'otlp' }), count('lane_rows')];
  console.info({
    traces,
    queued,
    dropped: exports('dropped'),
    waiting,
    peakMiB: count('process_peak_resident_memory_bytes') / MIB,
  });
  expect(Math.min(queued, waiting, traces - queued, traces - waiting)).toBeGreaterThan(0);
  expect(count('dropped_total', { item: 'record', reason: 'queue_full' })).toBe(traces - queued);
  expect([exports('queued'), exports('dropped'), exports('delivered')]).toEqual([queued, traces - queued, 0]);
  expect(count('dropped_total', { item: 'turn', reason: 'session_limit' })).toBe(traces);
  expect(count('evaluations_total', { evaluator: 'llm_judge' })).toBe(traces - waiting);
  expect([count('rows_received_total'), count('rows_done_total')]).toEqual([traces, traces - waiting]);

  status = 200;
  backend.requests.length = 0;
  await running.idle(['backlog_records']);
  const everyId = Array.from({ length: requests }, (_, number) => idsOf(number)).flat();
  const scores = readLines(join(directory, 'scores.jsonl'));
  expect(sortedIds(scores.filter(({ name }) => name === 'no_errors'))).toEqual(everyId);
  expect(scores.filter(({ status }) => status === 'skipped')).toHaveLength(traces - waiting);
  expect(new Set(sortedIds(deliveredScores(backend))).size).toBe(queued);
});

test('at ten times the rate that can be scored, senders get 503 at max_lag, memory stays bounded, and what got a 200 is scored', async () => {
  // A processor sets the rate, so that it is the same on every machine and the sender can keep up.
  const perSecond = 250;
  const directory = configured({
    processors: { throttle: { per_second: perSecond }, no_errors: {} },
    exporters: { jsonl: { path: 'scores.jsonl' } },
    service: { assembly: { quiet: '50ms' }, limits: scaled({ span_memory: '4MiB', max_lag: '2s' }, { max_lag: '1m' }) },
  });
  const running = await start(directory, { preload: 'traps.js', flags: SMALL_HEAP });
  const make = requestMaker(5000);
  const [accepted, refusals, inFlight] = [[], [], new Set()];
  const offer = async (number) => {
    const reply = await running.post(make(number));
    await reply.arrayBuffer();
    if (reply.status === 200) accepted.push(number);
    else refusals.push(`${reply.status}, retry after ${reply.headers.get('retry-after')}`);
  };
  const began = performance.now();
  let offered = 0;
  for (; offered < scaled(150, 6000) || refusals.length === 0; offered++) {
    await sleep(began + (1000 * offered * TRACES_PER_REQUEST) / (10 * perSecond) - performance.now());
    const sending = offer(offered).then(() => inFlight.delete(sending));
    inFlight.add(sending);
  }
  await Promise.all(inFlight);
  process.kill(running.pid, 'SIGUSR2');

  const count = await running.idle();
  const peakMiB = count('process_peak_resident_memory_bytes') / MIB;
  console.info({ offered, accepted: accepted.length, offeredMiB: (offered * make(0).body.length) / MIB, peakMiB });
  expect(peakMiB).toBeLessThan(512);
  expect([...new Set(refusals)]).toEqual(['503, retry after 1']);
  expect(['accepted', 'busy'].map((outcome) => count('requests_total', { outcome }))).toEqual([
    accepted.length,
    refusals.length,
  ]);
  expect([count('received_total'), count('dropped_total', { item: 'span' })]).toEqual([
    2 * TRACES_PER_REQUEST * accepted.length,
    0,
  ]);
  expect(sortedIds(readLines(join(directory, 'scores.jsonl')))).toEqual(accepted.flatMap(idsOf).sort());
  expect((await running.post(make(offered))).status).toBe(200);
});
