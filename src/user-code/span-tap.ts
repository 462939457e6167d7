import { AsyncLocalStorage } from 'node:async_hooks';
import { createRequire } from 'node:module';
import { context, type HrTime, ROOT_CONTEXT, TraceFlags, trace } from '@opentelemetry/api';
import { NodeTracerProvider, type ReadableSpan, type SpanProcessor } from '@opentelemetry/sdk-trace-node';
import { asList, asText, dig } from '../lib/json.js';
import { Attributes, type AttributeValue } from '../model/attributes.js';
import type { Span } from '../model/span.js';

/** The spans that one call of the user's code has started in this process. */
export type Tapped = Set<ReadableSpan>;

const current = new AsyncLocalStorage<Tapped>();
const tappedProviders = new WeakSet<object>();
const tap: SpanProcessor = {
  onStart: (span) => void current.getStore()?.add(span),
  onEnd() {},
  forceFlush: async () => {},
  shutdown: async () => {},
};

/** Listens in on the process's tracer provider. If it has none, registers one that exports nothing. */
function install(): void {
  const global = trace.getTracerProvider();
  const provider = 'getDelegate' in global ? (global.getDelegate as () => object)() : global;
  if (tappedProviders.has(provider)) return;
  tappedProviders.add(provider);
  // Since version 2 the SDK has no public way to add a processor to a provider that exists.
  const processors = asList(dig(provider, '_activeSpanProcessor', '_spanProcessors')) as SpanProcessor[] | undefined;
  if (processors) processors.push(tap);
  else if ('addSpanProcessor' in provider) (provider.addSpanProcessor as (each: SpanProcessor) => void)(tap);
  else register();
}

/**
 * The agent may have a copy of the API of its own. A tracer that it has already taken from that copy waits for that
 * copy's stand-in provider, which learns nothing of a registration through ours.
 */
function register(): void {
  const standIns = Object.entries(createRequire(import.meta.url).cache)
    .filter(([path]) => /@opentelemetry[\\/]api[\\/]build[\\/]src[\\/]index\.js$/.test(path))
    .map(([, loaded]) => (dig(loaded, 'exports', 'trace') as typeof trace).getTracerProvider());
  const provider = new NodeTracerProvider({ spanProcessors: [tap] });
  provider.register();
  tappedProviders.add(provider);
  for (const each of standIns) if ('setDelegate' in each) (each.setDelegate as (real: object) => void)(provider);
}

/** Runs `work` under the span that `traceparent` names, and notes the spans that it starts. */
export function withTap<Result>(traceparent: string, tapped: Tapped, work: () => Result): Result {
  install();
  const [, traceId = '', spanId = ''] = traceparent.split('-');
  const parent = trace.setSpanContext(ROOT_CONTEXT, {
    traceId,
    spanId,
    traceFlags: TraceFlags.SAMPLED,
    isRemote: true,
  });
  return current.run(tapped, () => context.with(parent, work));
}

const nanoseconds = ([seconds, nanos]: HrTime) => BigInt(seconds) * 1_000_000_000n + BigInt(Math.round(nanos));
const attributesOf = (values: object = {}) =>
  Attributes.from(
    Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as Record<
      string,
      AttributeValue
    >,
  );

/** Those that have ended. The SDK starts spans on whole milliseconds, so ties are broken by the order of their starting. */
export function spansIn(tapped: Tapped): Span[] {
  return [...tapped]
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
