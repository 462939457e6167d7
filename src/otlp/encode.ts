import { groupBy } from '../lib/lists.js';
import type { Attributes, AttributeValue } from '../model/attributes.js';
import type { LogRecord, Span, Telemetry } from '../model/span.js';
import { parseJsonRequest } from './json.js';
import { isInt64 } from './request.js';

/**
 * Returns an OTLP/JSON document from which the decoder reads back exactly what went in. It is our storage format, so it
 * cannot come from `otlp-transformer`, whose JSON alters a span's flags and loses NaN and the infinities.
 */
export function toOtlpJson({ spans, logs }: Telemetry) {
  return {
    resourceSpans: resourcesJson(spans, (scope, items) => ({ scopeSpans: [{ scope, spans: items.map(spanJson) }] })),
    resourceLogs: resourcesJson(logs, (scope, items) => ({ scopeLogs: [{ scope, logRecords: items.map(logJson) }] })),
  };
}

export function fromOtlpJson(text: string): readonly Span[] {
  return parseJsonRequest(Buffer.from(text), 'traces').spans;
}

function resourcesJson<Item extends Span | LogRecord>(
  items: readonly Item[],
  wrap: (scope: object, items: readonly Item[]) => object,
): object[] {
  return [...groupBy(items, ({ origin }) => origin)].map(([origin, group]) => ({
    resource: { attributes: attributesJson(origin.resource) },
    ...wrap(
      { name: origin.scope, version: origin.scopeVersion, attributes: attributesJson(origin.scopeAttributes) },
      group,
    ),
  }));
}

function spanJson(span: Span): object {
  return {
    traceId: span.traceId,
    spanId: span.spanId,
    parentSpanId: span.parentSpanId || undefined,
    traceState: span.traceState || undefined,
    name: span.name,
    kind: span.kind,
    startTimeUnixNano: String(span.start),
    endTimeUnixNano: String(span.end),
    attributes: attributesJson(span.attributes),
    droppedAttributesCount: span.droppedAttributes,
    events: span.events.map(({ name, time, attributes }) => ({
      name,
      timeUnixNano: String(time),
      attributes: attributesJson(attributes),
    })),
    links: span.links.map((link) => ({ ...link, attributes: attributesJson(link.attributes) })),
    status: { code: span.statusCode, message: span.statusMessage },
    flags: span.flags,
  };
}

function logJson(record: LogRecord): object {
  return {
    traceId: record.traceId,
    spanId: record.spanId,
    eventName: record.name,
    timeUnixNano: String(record.time),
    body: valueJson(record.body),
    attributes: attributesJson(record.attributes),
  };
}

export function attributesJson(attributes: Attributes): object[] {
  return attributes.keys.map((key, index) => ({ key, value: valueJson(attributes.at(index)) }));
}

function valueJson(value: AttributeValue): object {
  if (value === null) return {};
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'bigint') return isInt64(value) ? { intValue: String(value) } : { stringValue: String(value) };
  if (typeof value === 'number') {
    if (Number.isSafeInteger(value)) return { intValue: value };
    return { doubleValue: Number.isFinite(value) ? value : String(value) };
  }
  if (Array.isArray(value)) return { arrayValue: { values: value.map(valueJson) } };
  return { kvlistValue: { values: Object.entries(value).map(([key, each]) => ({ key, value: valueJson(each) })) } };
}
