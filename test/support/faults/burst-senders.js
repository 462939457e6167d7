// A program that plays many agents at once, each with its own real SDK exporter at the default settings. It takes one
// JSON argument, and prints what was sent. Each trace breaks a cost limit of $0.25 only with one $0.30 call. That call
// ends a second before the rest of its trace or a second after, so it is often in another request.

import { setTimeout as sleep } from 'node:timers/promises';
import { context, trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';

const { url, exporters, perSecond, seconds, textBytes } = JSON.parse(process.argv[2]);
const TICK_MS = 100;
const RUN_TICKS = 10;

const SENTENCE = 'Order A-100 arrived broken, so write to jane@example.com about the refund. ';
const text = SENTENCE.repeat(Math.ceil(textBytes / SENTENCE.length));
const messages = (role) => JSON.stringify([{ role, parts: [{ type: 'text', content: text }] }]);
const [asked, answered] = [messages('user'), messages('assistant')];
const call = (inputTokens) => ({
  attributes: {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'test-model',
    'gen_ai.usage.input_tokens': inputTokens,
    'gen_ai.usage.output_tokens': 100,
    'gen_ai.input.messages': asked,
    'gen_ai.output.messages': answered,
  },
});

const spans = { made: 0, delivered: 0, failed: 0 };

function startAgent() {
  const exporter = new OTLPTraceExporter({ url: `${url}/v1/traces` });
  const counting = {
    export: (batch, done) =>
      exporter.export(batch, (result) => {
        spans[result.code === 0 ? 'delivered' : 'failed'] += batch.length;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
  const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(counting)] });
  return { provider, tracer: provider.getTracer('agent') };
}

/** Begins a run, and returns the function that ends it. */
function beginRun(number) {
  const { tracer } = agents[number % exporters];
  const attributes = { 'openinference.span.kind': 'AGENT', 'input.value': text, 'output.value': text };
  const root = tracer.startSpan('turn', { attributes });
  const inside = trace.setSpan(context.active(), root);
  const tool = { attributes: { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': 'lookup_order' } };
  const dearCall = () => tracer.startSpan('chat', call(150_000), inside).end();
  const rest = () => {
    tracer.startSpan('lookup_order', tool, inside).end();
    tracer.startSpan('chat', call(1000), inside).end();
    root.end();
  };
  const [first, second] = Math.floor(number / exporters) % 2 ? [dearCall, rest] : [rest, dearCall];
  spans.made += 4;
  first();
  return second;
}

const agents = Array.from({ length: exporters }, startAgent);
const ticks = (seconds * 1000) / TICK_MS;
const endings = [];
const began = performance.now();
for (let tick = 0, runs = 0; tick < ticks + RUN_TICKS; tick++) {
  await sleep(began + tick * TICK_MS - performance.now());
  const count = tick < ticks ? (perSecond * TICK_MS) / 1000 : 0;
  endings.push(Array.from({ length: count }, () => beginRun(runs++)));
  if (tick >= RUN_TICKS) for (const end of endings.shift()) end();
}
const tookSeconds = (performance.now() - began) / 1000;
await Promise.allSettled(agents.map(({ provider }) => provider.forceFlush()));
await Promise.allSettled(agents.map(({ provider }) => provider.shutdown()));
console.log(JSON.stringify({ ...spans, tookSeconds }));
