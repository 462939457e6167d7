import { once } from 'node:events';
import { connect } from 'node:http2';
import { Client, credentials, Metadata } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../support/files.js';
import { decodeMessage, encode, request } from '../support/otlp.js';
import { ANY_PORT, SECOND, startTestService } from '../support/service.js';
import { agent, logRecord, refundRun, span } from '../support/spans.js';
import { writeCertificate } from '../support/tls.js';

const SERVICES = { traces: 'trace.v1.TraceService', logs: 'logs.v1.LogsService', metrics: 'metrics.v1.MetricsService' };
const asBytes = (bytes) => bytes;
const bodyOf = (items) => encode(request(items), 'protobuf');

async function startGrpc({ receiver, sections, directory, ca, channel } = {}) {
  const receivers = { otlp: { protocols: { grpc: ANY_PORT }, ...receiver } };
  const service = await startTestService({ receivers, ...sections }, { directory });
  const client = new Client(
    `localhost:${new URL(service.urls.otlp.grpc).port}`,
    ca ? credentials.createSsl(ca) : credentials.createInsecure(),
    { 'grpc.enable_http_proxy': 0, 'grpc.service_config_disable_resolution': 1, ...channel },
  );
  onTestFinished(() => client.close());
  const call = (body, signal = 'traces', headers = {}) =>
    new Promise((resolve) => {
      const path = `/opentelemetry.proto.collector.${SERVICES[signal]}/Export`;
      client.makeUnaryRequest(path, asBytes, asBytes, body, Metadata.fromHttp2Headers(headers), (error, reply) =>
        resolve(error ?? decodeMessage('ExportResponse', reply)),
      );
    });
  return { ...service, call };
}

/** Begins calls that send all but the last byte of `body`, and resolves once the server has seen them all. */
async function beginUploads({ urls }, count, body = bodyOf(refundRun())) {
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(body.length, 1);
  const uploads = [];
  while (uploads.length < count) {
    const session = connect(urls.otlp.grpc).on('error', () => {});
    onTestFinished(() => session.destroy());
    await once(session, 'remoteSettings');
    for (let left = Math.min(session.remoteSettings.maxConcurrentStreams, count - uploads.length); left > 0; left--) {
      const path = `/opentelemetry.proto.collector.${SERVICES.traces}/Export`;
      const stream = session.request({ ':method': 'POST', ':path': path, 'content-type': 'application/grpc' });
      stream.on('error', () => {}).write(Buffer.concat([prefix, body.subarray(0, -1)]));
      const status = new Promise((resolve) => {
        const read = (headers) => headers['grpc-status'] && resolve(Number(headers['grpc-status']));
        stream.on('response', read).on('trailers', read).resume();
      });
      uploads.push({ status, finish: () => stream.end(body.subarray(-1)), abandon: () => stream.close(8) });
    }
    // A ping may overtake what was written before it, but not what was sent before an earlier ping's answer.
    for (const _ of [1, 2]) await new Promise((resolve) => session.ping(resolve));
  }
  return uploads;
}

test('spans and log records become a row, gzipped or not, and metrics are answered with success', async () => {
  const service = await startGrpc({ channel: { 'grpc.default_compression_algorithm': 2 } });
  const chat = span(1, {}, { 'gen_ai.operation.name': 'chat' });
  expect(await service.call(bodyOf([chat]))).toEqual({});
  expect(await service.call(bodyOf([logRecord(1, 'gen_ai.user.message', { content: 'Hi' })]), 'logs')).toEqual({});
  expect(await service.call(Buffer.from([10, 0]), 'metrics')).toEqual({});
  await service.wait(6 * SECOND);
  expect(service.rows()).toMatchObject([{ input: 'Hi' }]);
  expect(Object.keys(service.urls.otlp)).toEqual(['grpc']);
});

test("a 10 MB span, over the library's default limit, is accepted", async () => {
  const service = await startGrpc();
  expect(await service.call(bodyOf([agent(1, { input: 'Hi', attributes: { image: 'A'.repeat(1e7) } })]))).toEqual({});
  expect(service.count('received')).toBe(1);
});

test('bad data is a permanent error, and one bad span is a partial success', async () => {
  const { call } = await startGrpc({ receiver: { max_request_size: '8KiB' } });
  expect(await call(bodyOf(refundRun()).subarray(0, 99))).toMatchObject({
    code: 3,
    details: expect.stringContaining('cut off'),
  });
  expect(await call(bodyOf([span(1), span(0)]))).toMatchObject({ partialSuccess: { rejected: '1' } });
  const tooLarge = await call(bodyOf([span(1, {}, { text: 'x'.repeat(9000) })]));
  expect([tooLarge.code, tooLarge.metadata.get('grpc-status-details-bin')]).toEqual([8, []]);
});

test('overload is UNAVAILABLE, with the retry delay where each SDK looks for it', async () => {
  const { call } = await startGrpc({ sections: { service: { storage: { max_size: '1KiB' } } } });
  await call(bodyOf(refundRun()));
  const { code, metadata } = await call(bodyOf(refundRun(2)));
  const oneSecond = Buffer.from([10, 2, 8, 1]);
  expect([code, metadata.get('google.rpc.retryinfo-bin')]).toEqual([14, [oneSecond]]);
  const [status] = metadata.get('grpc-status-details-bin');
  expect(decodeMessage('RpcStatus', status)).toMatchObject({ code: 14 });
  expect(status.includes(oneSecond)).toBe(true);
});

test('TLS and the bearer token apply as they do over HTTP', async () => {
  const directory = temporaryDirectory();
  const ca = writeCertificate(directory);
  const grpc = { ...ANY_PORT, tls: { cert_file: 'cert.pem', key_file: 'key.pem' } };
  const { call } = await startGrpc({ directory, ca, receiver: { protocols: { grpc }, auth: { bearer_token: 'key' } } });
  expect(await call(bodyOf(refundRun()))).toMatchObject({ code: 16 });
  expect(await call(bodyOf(refundRun()), 'traces', { authorization: 'Bearer key' })).toEqual({});
});

test('a call without the token is refused before its message has come', async () => {
  const locked = await startGrpc({ receiver: { auth: { bearer_token: 'key' } } });
  const [upload] = await beginUploads(locked, 1);
  expect(await upload.status).toBe(16);
});

test('calls under way share one memory limit, which a call that ends or is abandoned gives back', async () => {
  const service = await startGrpc({ receiver: { max_request_size: '16MiB' } });
  const large = bodyOf([span(1, {}, { text: 'x'.repeat(12 * 2 ** 20) })]);
  const uploads = await beginUploads(service, 3, large);
  const refused = await Promise.race(uploads.map((upload) => upload.status.then((code) => ({ upload, code }))));
  expect([refused.code, service.count('requests', { outcome: 'busy' })]).toEqual([14, 1]);
  const [finished, abandoned] = uploads.filter((upload) => upload !== refused.upload);
  abandoned.abandon();
  finished.finish();
  expect(await finished.status).toBe(0);
  expect(await Promise.all([service.call(large), service.call(large)])).toEqual([{}, {}]);
});

test('stalled small calls keep no other call waiting', async () => {
  const service = await startGrpc();
  const uploads = await beginUploads(service, 200, bodyOf([span(1)]));
  expect(await service.call(bodyOf(refundRun(2)))).toEqual({});
  for (const { finish } of uploads) finish();
  expect(new Set(await Promise.all(uploads.map(({ status }) => status)))).toEqual(new Set([0]));
});

test.each([0, 2])(
  'a call that is too large, with compression %i, keeps the open traces from passing',
  async (algorithm) => {
    const channel = { 'grpc.default_compression_algorithm': algorithm };
    const service = await startGrpc({ receiver: { max_request_size: '8KiB' }, channel });
    await service.call(bodyOf(refundRun()));
    const reply = await service.call(bodyOf([span(5, {}, { text: 'x'.repeat(900_000) })]));
    expect(reply).toMatchObject({ code: 8, details: expect.stringContaining('max_request_size') });
    await service.wait(6 * SECOND);
    expect(service.rows()).toMatchObject([{ flags: ['refused', 'incomplete'] }]);
  },
);

test('another method is UNIMPLEMENTED', async () => {
  const { call } = await startGrpc();
  expect(await call(bodyOf(refundRun()), 'profiles')).toMatchObject({ code: 12 });
});
