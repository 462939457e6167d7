import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { configured, start } from '../support/faults/child.js';
import { IS_LONG, scaled } from '../support/faults/scale.js';
import { readLines } from '../support/files.js';
import { payload, request } from '../support/otlp.js';
import { ANY_PORT } from '../support/service.js';
import { agent, llm, refundRun, span, traceId } from '../support/spans.js';

const MIB = 2 ** 20;
const GRPC = { ok: 0, resourceExhausted: 8, unavailable: 14 };
const asJson = (text) => ({ signal: 'traces', format: 'json', body: text });
const range = (from, count) => Array.from({ length: count }, (_, index) => from + index);

async function startHttpAndGrpc(service) {
  const directory = configured({
    receivers: { otlp: { protocols: { http: ANY_PORT, grpc: ANY_PORT } } },
    processors: { no_errors: {}, pii: {}, budget: { key: 'trace_id', limit_usd: 1 } },
    service,
  });
  const running = await start(directory);
  return {
    ...running,
    async rowsAtExit() {
      expect(await running.end('SIGTERM'), running.log.join('\n')).toBe(0);
      return readLines(join(directory, 'rows.jsonl'));
    },

    /** Sends `bytes` on a new connection, and leaves it open. Resolves to the first chunk of the reply, or to "closed". */
    async rawHttp(...bytes) {
      const socket = connect(new URL(running.urls.http).port, '127.0.0.1').on('error', () => {});
      onTestFinished(() => void socket.destroy());
      for (const each of bytes) socket.write(each);
      return new Promise((resolve) =>
        socket.on('data', (reply) => resolve(String(reply))).on('close', () => resolve('closed')),
      );
    },

    /** Sends a gRPC message that claims to have `length` bytes. The call is left open if the body is shorter. */
    async grpc(body, { length = body.length, isGzip = false } = {}) {
      const session = connectHttp2(running.urls.grpc).on('error', () => {});
      onTestFinished(() => session.destroy());
      const call = session.request({
        ':method': 'POST',
        ':path': '/opentelemetry.proto.collector.trace.v1.TraceService/Export',
        'content-type': 'application/grpc',
        te: 'trailers',
        ...(isGzip && { 'grpc-encoding': 'gzip' }),
      });
      const prefix = Buffer.of(Number(isGzip), 0, 0, 0, 0);
      prefix.writeUInt32BE(length, 1);
      call[length === body.length ? 'end' : 'write'](Buffer.concat([prefix, body]));
      return new Promise((resolve) => {
        const read = ({ 'grpc-status': code, 'grpc-message': message = '' }) =>
          code && resolve({ code: Number(code), message: decodeURIComponent(message) });
        call
          .on('response', read)
          .on('trailers', read)
          .on('error', () => {})
          .on('close', () => resolve('closed'))
          .resume();
      });
    },
  };
}

const headOf = (length) =>
  `POST /v1/traces HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/x-protobuf\r\ncontent-length: ${length}\r\n\r\n`;

test('size: an oversized body is refused before it is fully sent or inflated, and a 20 MB image is accepted', async () => {
  const running = await startHttpAndGrpc();
  expect(await running.rawHttp(headOf(64 * MIB + 1))).toMatch(/^HTTP\/1.1 413.*max_request_size/s);
  const tooLarge = { code: GRPC.resourceExhausted, message: expect.stringContaining('max_request_size') };
  expect(await running.grpc(Buffer.alloc(0), { length: 64 * MIB + 1 })).toEqual(tooLarge);

  const twoGibibytes = Buffer.concat(Array(2048).fill(gzipSync(Buffer.alloc(MIB))));
  const reply = await running.post(asJson(twoGibibytes), { 'content-encoding': 'gzip' });
  expect([reply.status, await reply.text()]).toEqual([413, expect.stringContaining('max_request_size')]);
  expect(await running.grpc(twoGibibytes, { isGzip: true })).toEqual(tooLarge);
  expect((await running.metrics())('process_peak_resident_memory_bytes')).toBeLessThan(512 * MIB);

  await running.send([agent(1, { input: 'Hi', output: 'A cat.', attributes: { image: 'A'.repeat(2e7) } })]);
  expect(await running.rowsAtExit()).toMatchObject([{ output: 'A cat.' }]);
});

test('nesting: 60 levels are accepted, and a deeper value loses only its span, however deep', async () => {
  const running = await startHttpAndGrpc();
  const nestedTo = (depth, trace) =>
    JSON.stringify(
      request([agent(1, { trace, attributes: { deep: 'here' } }), agent(1, { trace: trace + 1 })]),
    ).replace('{"stringValue":"here"}', `${'{"arrayValue":{"values":['.repeat(depth)}{}${']}}'.repeat(depth)}`);
  const replyTo = async (depth, trace) => (await running.post(asJson(nestedTo(depth, trace)))).json();
  const refused = { partialSuccess: { rejectedSpans: '1', errorMessage: expect.stringMatching(/nested/) } };
  expect([await replyTo(60, 1), await replyTo(70, 3), await replyTo(100_000, 5)]).toEqual([{}, refused, refused]);
  expect((await running.rowsAtExit()).map(({ id }) => id)).toEqual([1, 2, 4, 6].map(traceId));
});

const DENSE_BODIES = [
  ['brackets', () => asJson(`{"resourceSpans":${'['.repeat(31 * MIB)}${']'.repeat(31 * MIB)}}`)],
  ['empty objects', () => asJson(`{"resourceSpans":[${'{},'.repeat(21 * MIB)}{}]}`)],
  ['empty messages', () => ({ signal: 'traces', format: 'protobuf', body: Buffer.alloc(64 * MIB, '0a00', 'hex') })],
];

test.each(DENSE_BODIES.slice(0, scaled(1, undefined)))(
  'elements: a body of the maximum size that holds only %s is refused in bounded memory',
  async (_, make) => {
    const running = await startHttpAndGrpc();
    const { status } = await running.post(make());
    const count = await running.metrics();
    console.info({
      status,
      cpuSeconds: count('process_cpu_seconds_total'),
      peakMiB: count('process_peak_resident_memory_bytes') / MIB,
    });
    expect(status).toBe(413);
    expect(count('process_peak_resident_memory_bytes')).toBeLessThan(512 * MIB);
  },
);

const MAX_SPANS = scaled(2000, 20_000);

test(`spans per trace: ${MAX_SPANS} make a row, flat or nested, and any more are reported as rejected`, async () => {
  const running = await startHttpAndGrpc({
    assembly: { quiet: '1h' },
    limits: scaled({ max_spans_per_trace: MAX_SPANS }, {}),
  });
  const parents = [() => 1, (id) => id - 1];
  for (const [index, parentOf] of parents.entries()) {
    const trace = index + 1;
    const calls = range(2, MAX_SPANS / 2).map((id) => span(id, { trace, parent: parentOf(id) }));
    const leaves = range(2 + MAX_SPANS / 2, MAX_SPANS / 2 + 4).map((id) =>
      llm(id, { trace, parent: parentOf(id - MAX_SPANS / 2), tokens: [1, 1] }),
    );
    await running.send([agent(1, { trace }), ...calls, ...leaves.slice(5)]);
    const reply = await running.post(payload(request(leaves.slice(0, 5)), 'json'));
    expect((await reply.json()).partialSuccess).toEqual({
      rejectedSpans: '5',
      errorMessage: expect.stringContaining('max_spans_per_trace'),
    });
  }
  expect((await running.metrics())('dropped_total', { reason: 'trace_limit' })).toBe(10);
  expect(await running.rowsAtExit()).toMatchObject(
    parents.map(() => ({ llm_calls: MAX_SPANS / 2 - 1, flags: expect.arrayContaining(['incomplete']) })),
  );
});

const MAX_OPEN_TRACES = scaled(1000, 500_000);

test(`open traces: past ${MAX_OPEN_TRACES}, a new one gets 503, and an open one can still finish`, async () => {
  const running = await startHttpAndGrpc({
    assembly: { rootless_quiet: '1h' },
    limits: scaled({ max_open_traces: MAX_OPEN_TRACES }, {}),
  });
  for (let first = 1; first <= MAX_OPEN_TRACES; first += 1000)
    await running.send(range(first, 1000).map((trace) => span(2, { trace })));
  const another = refundRun(MAX_OPEN_TRACES + 1);
  await expect(running.send(another)).rejects.toThrow(/^503.*max_open_traces/s);
  expect(await running.grpc(payload(request(another)).body)).toEqual({
    code: GRPC.unavailable,
    message: expect.stringContaining('max_open_traces'),
  });
  await running.send([agent(1, { output: 'Done.' })]);
  console.info({
    open: MAX_OPEN_TRACES,
    peakMiB: (await running.metrics())('process_peak_resident_memory_bytes') / MIB,
  });
  expect(await running.rowsAtExit()).toMatchObject([{ id: traceId(1), output: 'Done.' }]);
});

describe('slow senders', () => {
  const stalled = (running) => [
    running.rawHttp(),
    running.rawHttp('POST /v1/tra'),
    running.rawHttp(headOf(1000), 'abc'),
    running.grpc(Buffer.from('abc'), { length: 1000 }),
  ];

  test('delay neither other senders nor a shutdown', async () => {
    const running = await startHttpAndGrpc();
    for (let sender = 0; sender < 25; sender++) stalled(running);
    await running.send(refundRun(1));
    expect(await running.grpc(payload(request(refundRun(2))).body)).toMatchObject({ code: GRPC.ok });
    expect(await running.rowsAtExit()).toHaveLength(2);
  });

  test('over HTTP share one memory limit, past which they get 503', async () => {
    const running = await startHttpAndGrpc();
    const body = Buffer.alloc(50 * MIB);
    const uploads = range(0, 3).map(() => running.rawHttp(headOf(64 * MIB), body));
    expect(await Promise.race(uploads)).toMatch(/^HTTP\/1.1 503/);
  });

  test.runIf(IS_LONG)('are cut off within three minutes (long version)', async () => {
    const timedOut = expect.stringMatching(/^HTTP\/1.1 408|^closed/);
    const giveUp = new Promise((resolve) => setTimeout(resolve, 180_000, 'still open').unref());
    const ends = stalled(await startHttpAndGrpc()).map((end) => Promise.race([end, giveUp]));
    expect(await Promise.all(ends)).toEqual([timedOut, timedOut, timedOut, 'closed']);
  });
});
