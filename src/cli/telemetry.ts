import type { Tracer } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, NodeTracerProvider, TraceIdRatioBasedSampler } from '@opentelemetry/sdk-trace-node';
import { OWN_SCOPE } from '../component/self-tracing.js';
import type { ServiceSettings } from '../config/service-settings.js';

const TIMEOUT_MS = 2000;

/** The provider is not registered globally, so that user code and outgoing calls do not inherit its context. */
export function exportOwnSpans({ endpoint, headers, sample }: NonNullable<ServiceSettings['telemetry']['traces']>): {
  readonly tracer: Tracer;
  close(): Promise<void>;
} {
  const exporter = new OTLPTraceExporter({
    url: `${endpoint.replace(/\/+$/, '')}/v1/traces`,
    headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, value.reveal()])),
    timeoutMillis: TIMEOUT_MS,
  });
  const provider = new NodeTracerProvider({
    resource: resourceFromAttributes({ 'service.name': 'evalcol' }),
    sampler: new TraceIdRatioBasedSampler(sample),
    spanProcessors: [new BatchSpanProcessor(exporter)],
  });
  // A backend that is down must not turn a clean stop into a failure.
  return { tracer: provider.getTracer(OWN_SCOPE), close: () => provider.shutdown().catch(() => {}) };
}
