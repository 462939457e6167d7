import { asFields, asList, asNumber, dig, type Fields, isFields, structured } from '../../lib/json.js';
import { hasRunFields, withFieldNames } from '../names.js';
import { type Format, statelessReader } from './format.js';
import { type PlainSpan, readTime, spansResult, syntheticId, toNanoseconds, unitOf } from './plain-span.js';

const SPAN_KEYS = ['attributes', 'span_attributes', 'tags', 'end_time', 'parent_id', 'parent_span_id'];
const CONTENT = /^((in|out)put\.value$|gen_ai\.|llm\.)/;

function idsOf(span: Fields) {
  const context = withFieldNames(structured(span.context ?? span._span_context ?? span.span_context));
  const parent = withFieldNames(structured(span.parent ?? span.parent_span_context));
  return {
    traceId: span.trace_id ?? context.trace_id,
    spanId: span.span_id ?? context.span_id ?? span.id,
    parentId: span.parent_span_id ?? span.parent_id ?? parent.span_id,
  };
}

function isSpan(record: unknown, isRequested: boolean): boolean {
  if (!isFields(record) || (!isRequested && hasRunFields(record))) return false;
  const span = withFieldNames(record);
  const { traceId, spanId } = idsOf(span);
  if (traceId != null && spanId != null) return SPAN_KEYS.some((key) => key in span);
  const keys = asList(span.attributes)?.map((pair) => dig(pair, 'key')) ?? Object.keys(asFields(span.attributes) ?? {});
  return keys.some((key) => CONTENT.test(String(key)));
}

/**
 * Individual spans, as written by the SDKs' console and in-memory exporters, Zipkin, Phoenix's API and SQL stores. An
 * object that wraps a trace's `spans` may hold their trace id.
 */
export const spanList: Format = {
  names: ['spans', 'otel', 'phoenix'],
  matches(record, isRequested) {
    const first = dig(record.spans, 0);
    return first === undefined ? isSpan(record, isRequested) : isSpan(withTraceId(first, record), isRequested);
  },
  createReader: statelessReader((record, place) => {
    const spans = asList(record.spans)?.map((span) => withTraceId(span, record)) ?? [record];
    return [spansResult(spans.map((span, index) => readSpan(withFieldNames(span), `${place} ${index}`)))];
  }),
};

function withTraceId(span: unknown, { trace_id, traceId }: Fields): Fields {
  const own = withFieldNames(span);
  return { ...own, trace_id: idsOf(own).traceId ?? trace_id ?? traceId };
}

function readSpan(span: Fields, seed: string): PlainSpan {
  const { traceId, spanId, parentId } = idsOf(span);
  const status = withFieldNames(structured(span.status));
  const resource = structured(span.resource ?? span.resource_attributes);
  const began = span.start_time_unix_nano ?? span.start_time ?? span.started_at ?? span.timestamp;
  const start = readTime(began);
  const zipkinService = dig(span.local_endpoint, 'serviceName');
  const attributes = span.attributes ?? span.span_attributes ?? span.tags;
  return {
    // A span with neither a parent nor a trace id becomes a trace of its own.
    traceId: traceId ?? (parentId == null ? syntheticId(seed, 32) : undefined),
    spanId: spanId ?? syntheticId(seed, 16),
    parentId,
    name: span.name ?? span.span_name,
    // The JavaScript SDK counts kinds from 0, where OTLP counts from 1.
    kind: typeof span.kind === 'number' && !span.start_time_unix_nano ? span.kind + 1 : (span.kind ?? span.span_kind),
    start,
    end: readTime(span.end_time_unix_nano ?? span.end_time ?? span.ended_at) || endOf(span, began, start),
    attributes: withOpenInferenceKind(attributes, span.span_kind),
    droppedAttributes: span.dropped_attributes_count ?? span.dropped_attributes,
    events: span.events ?? span.span_events,
    status:
      status.code ??
      status.status_code ??
      span.status_code ??
      span.status ??
      (dig(span.tags, 'error') === undefined ? undefined : 'error'),
    statusMessage: status.message ?? status.description ?? span.status_message,
    resource: dig(resource, 'attributes') ?? resource ?? { 'service.name': span.service_name ?? zipkinService },
    scope: structured(span.scope ?? span.instrumentation_scope ?? span.instrumentation_library) ?? {
      name: span.scope_name,
    },
  };
}

/** `duration` has the unit of a numeric start time. If the start is a date, the end stays unknown. */
function endOf({ duration, duration_ms }: Fields, began: unknown, start: bigint): bigint {
  if (duration_ms != null) return start + toNanoseconds(duration_ms, 1_000_000n);
  const count = asNumber(began);
  return duration == null || count === undefined ? 0n : start + toNanoseconds(duration, unitOf(count));
}

/** Phoenix moves the `openinference.span.kind` attribute into the span's kind, so this restores the attribute. */
export function withOpenInferenceKind(attributes: unknown, kind: unknown): unknown {
  const isOpenInference = /^(LLM|CHAIN|TOOL|AGENT|RETRIEVER|RERANKER|EMBEDDING|GUARDRAIL|EVALUATOR)$/.test(
    String(kind),
  );
  return isOpenInference ? { 'openinference.span.kind': kind, ...asFields(structured(attributes)) } : attributes;
}
