import { OpenAIInstrumentation } from '@arizeai/openinference-instrumentation-openai';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import OpenAI from 'openai';

export const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'support-agent' }),
  // Each message takes several attributes, so the default limit of 128 would truncate long chats.
  spanLimits: { attributeCountLimit: 10_000 },
  // Sends to OTEL_EXPORTER_OTLP_ENDPOINT, else to http://localhost:4318.
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();

// The instrumentation cannot patch an ES module as it loads, so the OpenAI class is passed to it.
new OpenAIInstrumentation({ tracerProvider: provider }).manuallyInstrument(OpenAI);
