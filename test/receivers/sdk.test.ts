import { context, trace } from '@opentelemetry/api';
import { OTLPTraceExporter as GrpcExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { ANY_PORT, SECOND, startTestService } from '../support/service.js';

afterEach(() => vi.unstubAllEnvs());

const receivers = { otlp: { protocols: { http: ANY_PORT, grpc: ANY_PORT } } };

/** Traces one turn. The exporter has default settings: only the environment says where it sends. */
function runAgent(Exporter) {
  const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new Exporter())] });
  const tracer = provider.getTracer('agent');
  const root = tracer.startSpan('turn', { attributes: { 'input.value': 'Hej ☃', 'output.value': 'Hallå' } });
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'test-model',
    'gen_ai.usage.input_tokens': 1000,
    'gen_ai.usage.output_tokens': 100,
  };
  tracer.startSpan('chat', { attributes }, trace.setSpan(context.active(), root)).end();
  root.end();
  return provider.forceFlush().finally(() => provider.shutdown());
}

describe.each([
  ['http/json', JsonExporter, 'http'],
  ['http/protobuf', ProtobufExporter, 'http'],
  ['gRPC', GrpcExporter, 'grpc'],
])("the SDK's %s exporter", (_, Exporter, protocol) => {
  async function start(sections) {
    const service = await startTestService({ receivers, ...sections });
    vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', service.urls.otlp[protocol]);
    vi.stubEnv('no_grpc_proxy', '127.0.0.1');
    return service;
  }

  test.each(['none', 'gzip'])('produces a row, with compression %s', async (compression) => {
    const service = await start();
    vi.stubEnv('OTEL_EXPORTER_OTLP_COMPRESSION', compression);
    await runAgent(Exporter);
    await service.wait(6 * SECOND);
    expect(service.rows()).toMatchObject([{ input: 'Hej ☃', output: 'Hallå', cost_usd: 0.003, flags: [] }]);
  });

  test('can send the bearer token in the way that the hint says', async () => {
    const service = await start({ receivers: { otlp: { ...receivers.otlp, auth: { bearer_token: 'key' } } } });
    await expect(runAgent(Exporter)).rejects.toBeDefined();
    const [, headers] = /OTEL_EXPORTER_OTLP_HEADERS="(.*)"/.exec(service.logged(/bearer token/)[0]);
    vi.stubEnv('OTEL_EXPORTER_OTLP_HEADERS', headers.replace('<token>', 'key'));
    await runAgent(Exporter);
    expect(service.count('received')).toBe(2);
  });
});

test('an exporter that is refused retries, and loses nothing', async () => {
  const service = await startTestService({ service: { limits: { max_open_traces: 1 } } });
  vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', service.url);
  await runAgent(ProtobufExporter);
  const second = runAgent(ProtobufExporter);
  await vi.waitFor(() => expect(service.count('requests', { outcome: 'busy' })).toBe(1));
  await service.wait(6 * SECOND);
  await second;
  await service.wait(6 * SECOND);
  expect(service.rows()).toHaveLength(2);
});
