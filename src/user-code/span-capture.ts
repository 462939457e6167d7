import { AsyncLocalStorage } from 'node:async_hooks';
import { createRequire } from 'node:module';
import { context, type HrTime, ROOT_CONTEXT, TraceFlags, trace } from '@opentelemetry/api';
import { NodeTracerProvider, type ReadableSpan, type SpanProcessor } from '@opentelemetry/sdk-trace-node';
import { asList, asText, dig } from '../lib/json.js';
import { Attributes, type AttributeValue } from '../model/attributes.js';
import type { Span } from '../model/span.js';

/** The spans that one call of the user's code has started in this process. */
export type CapturedSpans = Set<ReadableSpan>;

const current = new AsyncLocalStorage<CapturedSpans>();
const knownProviders = new WeakSet<object>();
const captureProcessor: SpanProcessor = {
  onStart: (span) => void current.getStore()?.add(span),
  onEnd() {},
  forceFlush: async () => {},
  shutdown: async () => {},
};

/** Adds our span processor to the global tracer provider. If there is none, registers one that exports nothing. */
function install(): void {
  const global = trace.getTracerProvider();
  const provider = 'getDelegate' in global ? (global.getDelegate as () => object)() : global;
  if (knownProviders.has(provider)) return;
  knownProviders.add(provider);
  // Since version 2 the SDK has no public way to add a processor to a provider that exists.
  const processors = asList(dig(provider, '_activeSpanProcessor', '_spanProcessors')) as SpanProcessor[] | undefined;
  if (processors) processors.push(captureProcessor);
  else if ('addSpanProcessor' in provider)
    (provider.addSpanProcessor as (each: SpanProcessor) => void)(captureProcessor);
  else register();
}

/**
 * The agent may have loaded its own copy of `@opentelemetry/api`. Tracers from that copy use its proxy provider, which
 * does not see a registration through our copy, so each proxy is pointed at the new provider.
 */
function register(): void {
  const proxies = Object.entries(createRequire(import.meta.url).cache)
    .filter(([path]) => /@opentelemetry[\\/]api[\\/]build[\\/]src[\\/]index\.js$/.test(path))
    .map(([, loaded]) => (dig(loaded, 'exports', 'trace') as typeof trace).getTracerProvider());
  const provider = new NodeTracerProvider({ spanProcessors: [captureProcessor] });
  provider.register();
  knownProviders.add(provider);
  for (const each of proxies) if ('setDelegate' in each) (each.setDelegate as (real: object) => void)(provider);
}

/** Runs `work` under the span that `traceparent` names, and adds each span that it starts to `captured`. */
export function captureSpans<Result>(traceparent: string, captured: CapturedSpans, work: () => Result): Result {
  install();
  const [, traceId = '', spanId = ''] = traceparent.split('-');
  const parent = trace.setSpanContext(ROOT_CONTEXT, {
    traceId,
    spanId,
    traceFlags: TraceFlags.SAMPLED,
    isRemote: true,
  });
  return current.run(captured, () => context.with(parent, work));
}

const nanoseconds = ([seconds, nanos]: HrTime) => BigInt(seconds) * 1_000_000_000n + BigInt(Math.round(nanos));

function attributesOf(values: object = {}): Attributes {
  const defined = Object.entries(values).filter(([, value]) => value !== undefined);
  return Attributes.from(Object.fromEntries(defined) as Record<string, AttributeValue>);
}

/**
 * Returns the spans that have ended. The SDK's start times are whole milliseconds, so each span is shifted by a few
 * nanoseconds to keep the order in which they started.
 */
export function spansIn(captured: CapturedSpans): Span[] {
  return [...captured]
    .filter(({ ended }) => ended)
    .map(toSpan)
    .map((span, order) => ({ ...span, start: span.start + BigInt(order), end: span.end + BigInt(order) }));
}

function toSpan(span: ReadableSpan): Span {
  // Version 1 of the SDK has other names for the parent and the scope.
  const scope = span.instrumentationScope ?? dig(span, 'instrumentationLibrary');
  return {
    traceId: span.spanContext().traceId,
    spanId: span.spanContext().spanId,
    parentSpanId: span.parentSpanContext?.spanId ?? asText(dig(span, 'parentSpanId')) ?? '',
    name: span.name,
    kind: span.kind + 1,
    start: nanoseconds(span.startTime),
    end: nanoseconds(span.endTime),
    attributes: attributesOf(span.attributes),
    droppedAttributes: span.droppedAttributesCount,
    events: span.events.map(({ name, time, attributes }) => ({
      name,
      time: nanoseconds(time),
      attributes: attributesOf(attributes),
    })),
    links: [],
    traceState: '',
    statusCode: span.status.code,
    statusMessage: span.status.message ?? '',
    flags: 0,
    origin: {
      resource: attributesOf(span.resource.attributes),
      scope: scope.name,
      scopeVersion: scope.version ?? '',
      scopeAttributes: Attributes.none,
    },
  };
}
