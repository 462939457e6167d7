import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { connect as connectHttp2 } from 'node:http2';
import { request as httpsRequest } from 'node:https';
import { connect } from 'node:net';
import { deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { temporaryDirectory } from '../support/files.js';
import { CONTENT_TYPES, decodeMessage, payload, request } from '../support/otlp.js';
import { ANY_PORT, MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, logRecord, refundRun, span } from '../support/spans.js';
import { writeCertificate } from '../support/tls.js';
import { streamedZstd } from '../support/zstd.js';

const withReceiver = (settings, options) =>
  startTestService({ receivers: { otlp: { protocols: { http: ANY_PORT }, ...settings } } }, options);

describe.each(['protobuf', 'json'])('a %s request', (format) => {
  const sent = payload(request(refundRun()), format);

  /** The reply must be in the request's own format. */
  async function read(response) {
    expect(response.headers.get('content-type')).toContain(CONTENT_TYPES[format]);
    const bytes = Buffer.from(await response.arrayBuffer());
    const type = response.ok ? 'ExportResponse' : 'RpcStatus';
    return { status: response.status, ...(format === 'json' ? JSON.parse(bytes) : decodeMessage(type, bytes)) };
  }

  test('gets 200 and an empty response, even when it is empty itself', async () => {
    const { post } = await startTestService();
    for (const each of [sent, payload({}, format), { ...sent, body: Buffer.alloc(0) }]) {
      expect(await read(await post(each))).toEqual({ status: 200 });
    }
  });

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['zstd', streamedZstd],
  ])('is scored when it comes as %s, and again readable after a restart', async (encoding, pack) => {
    const first = await startTestService();
    const [call, ...rest] = refundRun();
    const half = payload(request([call]), format);
    expect((await first.post({ ...half, body: pack(half.body) }, { 'content-encoding': encoding })).status).toBe(200);
    const second = await first.restart();
    await second.send(rest);
    await second.wait(6 * SECOND);
    expect(second.rows()).toMatchObject([{ llm_calls: 2, flags: [] }]);
  });

  test('with one bad span is a partial success', async () => {
    const service = await startTestService();
    const reply = await read(await service.post(payload(request([...refundRun(), span(0)]), format)));
    const { errorMessage, ...count } = reply.partialSuccess;
    expect(reply.status).toBe(200);
    expect(count).toEqual(format === 'json' ? { rejectedSpans: '1' } : { rejected: '1' });
    expect(errorMessage).toMatch(/span_?id is missing or all zeros/i);
    await service.wait(6 * SECOND);
    expect(service.rows()).toMatchObject([{ llm_calls: 2 }]);
    expect(service.count('dropped', { item: 'span', reason: 'invalid' })).toBe(1);
  });

  test('gets 400 when it is cut off, falsely said to be gzip, or meant for the other path', async () => {
    const { post } = await startTestService();
    const logs = payload(request([logRecord(2, 'gen_ai.choice', 'text')]), format);
    expect([
      await read(await post({ ...sent, body: sent.body.subarray(0, 200) })),
      await read(await post(sent, { 'content-encoding': 'gzip' })),
      await read(await post(logs, {}, '/v1/traces')),
    ]).toMatchObject([
      { status: 400, code: 3, message: expect.stringContaining('cut off') },
      { status: 400, message: expect.stringContaining('not valid gzip') },
      { status: 400, message: expect.stringMatching(/resourceLogs|another path/) },
    ]);
  });

  test('gets 413 naming the setting when it is too large, before or after inflating', async () => {
    const { post } = await withReceiver({ max_request_size: '8KiB' });
    const large = payload(request([span(1, {}, { text: 'x'.repeat(9000) })]), format);
    const refusal = { status: 413, message: expect.stringMatching(/8KiB.*max_request_size/) };
    expect(await read(await post(large))).toMatchObject(refusal);
    const packed = { ...large, body: gzipSync(large.body) };
    expect(await read(await post(packed, { 'content-encoding': 'gzip' }))).toMatchObject(refusal);
  });

  test('gets 503 with a short Retry-After when there is no room', async () => {
    const { post } = await startTestService({ service: { storage: { max_size: '1KiB' } } });
    await post(sent);
    const response = await post(sent);
    expect(response.headers.get('retry-after')).toBe('1');
    expect(await read(response)).toMatchObject({ status: 503, code: 14, message: expect.stringContaining('max_size') });
  });

  test("is accepted at Langfuse's path", async () => {
    const service = await startTestService();
    expect(await read(await service.post(sent, {}, '/api/public/otel/v1/traces'))).toEqual({ status: 200 });
    await service.wait(6 * SECOND);
    expect(service.rows()).toHaveLength(1);
  });
});

test('the default limit takes 64 MiB after inflating, and not a byte more', async () => {
  const { post } = await startTestService();
  const padded = (length) => ({ signal: 'traces', format: 'json', body: gzipSync('{}'.padEnd(length), { level: 1 }) });
  expect((await post(padded(2 ** 26), { 'content-encoding': 'gzip' })).status).toBe(200);
  expect((await post(padded(2 ** 26 + 1), { 'content-encoding': 'gzip' })).status).toBe(413);
});

test('a wrong method, type or encoding is named', async () => {
  const { url, post } = await startTestService();
  const sent = payload(request(refundRun()), 'json');
  const replies = [
    await fetch(`${url}/v1/traces`),
    await post(sent, { 'content-type': 'text/plain' }),
    await post(sent, { 'content-type': ';;' }),
    await fetch(`${url}/v1/traces`, { method: 'POST', body: sent.body }),
    await post(sent, { 'content-encoding': 'br' }),
    await post(sent, {}, '/%zz'),
  ];
  expect(await Promise.all(replies.map(async (each) => [each.status, (await each.json()).message]))).toEqual([
    [405, 'OTLP is sent with POST'],
    [415, expect.stringContaining('Content-Type must be')],
    [415, expect.stringContaining('Content-Type must be')],
    [415, expect.stringContaining('Content-Type must be')],
    [415, expect.stringContaining('Content-Encoding must be')],
    [404, expect.stringContaining('nothing is served')],
  ]);
});

describe('a chunked upload', () => {
  const headers = { 'content-type': 'application/json; charset=utf-8' };

  test('keeps a character that is split between two chunks', async () => {
    const service = await startTestService();
    const { body } = payload(request([agent(1, { input: 'Hi', output: 'Done 🎉' })]), 'json');
    const middle = body.indexOf('🎉') + 2;
    const upload = httpRequest(`${service.url}/v1/traces`, { method: 'POST', headers });
    await new Promise((resolve) => upload.write(body.subarray(0, middle), resolve));
    const [response] = await once(upload.end(body.subarray(middle)), 'response');
    expect(response.resume().statusCode).toBe(200);
    await service.wait(6 * SECOND);
    expect(service.rows()).toMatchObject([{ output: 'Done 🎉' }]);
  });

  test('gets its 413 although it has no length', async () => {
    const { url } = await withReceiver({ max_request_size: '8KiB' });
    const upload = httpRequest(`${url}/v1/traces`, { method: 'POST', headers });
    upload.write(' '.repeat(1e6));
    const [response] = await once(upload.end(), 'response');
    expect(response.resume().statusCode).toBe(413);
  });

  test('that is abandoned is counted, and harms nothing', async () => {
    const service = await startTestService();
    const upload = httpRequest(`${service.url}/v1/traces`, { method: 'POST', headers }).on('error', () => {});
    upload.write('{"resourceSpans":[', () => upload.destroy());
    await vi.waitFor(() => expect(service.count('requests', { outcome: 'malformed' })).toBeGreaterThan(0));
    await service.send(refundRun());
    expect(service.count('received')).toBe(4);
  });
});

test('with a bearer token, only requests that send it are accepted, and it is never logged', async () => {
  const service = await withReceiver({ auth: { bearer_token: 's3cret' } });
  const statusWith = async (authorization) =>
    (await service.post(payload(request(refundRun())), authorization ? { authorization } : {})).status;
  const basic = (password) => `Basic ${Buffer.from(`pk-lf:${password}`).toString('base64')}`;
  for (const wrong of [undefined, 'Bearer s3cre', 's3cret', basic('wrong')]) expect(await statusWith(wrong)).toBe(401);
  expect(service.count('received')).toBe(0);
  for (const right of ['Bearer s3cret', 'bearer s3cret', basic('s3cret')]) expect(await statusWith(right)).toBe(200);
  expect(service.wholeLog()).not.toContain('s3cre');
});

test('TLS is served from the files named', async () => {
  const directory = temporaryDirectory();
  const ca = writeCertificate(directory);
  const tls = { cert_file: 'cert.pem', key_file: 'key.pem' };
  const service = await withReceiver({ protocols: { http: { ...ANY_PORT, tls } } }, { directory });
  const headers = { 'content-type': CONTENT_TYPES.protobuf };
  const upload = httpsRequest(`${service.url}/v1/traces`, { method: 'POST', ca, headers });
  const [response] = await once(upload.end(payload(request(refundRun())).body), 'response');
  expect([response.resume().statusCode, service.count('received')]).toEqual([200, 4]);
});

test('a port that is taken is named, and the storage is released', async () => {
  const { url } = await startTestService();
  const directory = temporaryDirectory();
  const taken = { protocols: { http: { endpoint: new URL(url).host } } };
  await expect(withReceiver(taken, { directory })).rejects.toThrow(/receivers.otlp.protocols.http.*port is in use/);
  await expect(withReceiver({}, { directory })).resolves.toHaveProperty('url');
});

describe('a mistake in the sender gets one hint that names the setting', () => {
  const sent = payload(request(refundRun()));

  test.each([
    ['/', /TRACES_ENDPOINT.*must end in \/v1\/traces/],
    ['/v1/traces/v1/traces', /OTEL_EXPORTER_OTLP_ENDPOINT must not end in \/v1\/traces/],
  ])('posting to %s', async (path, hint) => {
    const service = await startTestService();
    for (let tries = 0; tries < 3; tries++) expect((await service.post(sent, {}, path)).status).toBe(404);
    expect(service.logged(hint)).toHaveLength(1);
    await service.wait(10 * MINUTE);
    await service.post(sent, {}, path);
    expect(service.logged(hint)).toHaveLength(2);
  });

  test('gRPC at the HTTP port', async () => {
    const service = await startTestService();
    for (let tries = 0; tries < 2; tries++) {
      const session = connectHttp2(service.url).on('error', () => {});
      await new Promise((resolve) => session.on('close', resolve));
    }
    expect(service.logged(/gRPC was sent to the HTTP port.*OTEL_EXPORTER_OTLP_PROTOCOL/)).toHaveLength(1);
  });

  test('TLS at the plain port', async () => {
    const service = await startTestService();
    await expect(fetch(service.url.replace('http', 'https'))).rejects.toThrow();
    expect(service.logged(/TLS was sent.*protocols.http.tls/)).toHaveLength(1);
  });

  test('bytes that are not HTTP get 400 and no hint', async () => {
    const service = await startTestService();
    const socket = connect(Number(new URL(service.url).port), '127.0.0.1').end('hello\r\n\r\n');
    expect(String((await once(socket, 'data'))[0])).toMatch(/^HTTP\/1.1 400/);
    expect(service.logged()).toEqual([]);
  });

  test('metrics, which are answered with success', async () => {
    const service = await startTestService();
    for (let tries = 0; tries < 3; tries++) expect((await service.post(sent, {}, '/v1/metrics')).status).toBe(200);
    expect(service.logged()).toEqual([expect.stringContaining('OTEL_METRICS_EXPORTER=none')]);
    expect(service.count('received')).toBe(0);
  });
});
