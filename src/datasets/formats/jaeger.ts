import { asFields, asList, dig, type Fields, isFields } from '../../lib/json.js';
import { type Format, statelessReader } from './format.js';
import { type PlainSpan, spansResult, toNanoseconds } from './plain-span.js';

const MICROSECOND = 1000n;

const isSpan = (value: unknown) => isFields(value) && 'spanID' in value && 'traceID' in value;

/** A trace from Jaeger's query API or "Download JSON", or one span with its `process`, as Jaeger stores it. */
export const jaeger: Format = {
  names: ['jaeger'],
  matches: (record) => isSpan(record) || isSpan(dig(record.spans, 0)),
  createReader: statelessReader((record) => [
    spansResult((asList(record.spans) ?? [record]).map((span) => readSpan(asFields(span) ?? {}, record.processes))),
  ]),
};

function byKey(pairs: unknown): Fields {
  return Object.fromEntries((asList(pairs) ?? []).map((pair) => [dig(pair, 'key'), dig(pair, 'value')]));
}

/** Jaeger stores a span's kind, status and scope as tags. */
function readSpan(span: Fields, processes: unknown): PlainSpan {
  const {
    'span.kind': kind,
    'otel.status_code': status,
    'otel.status_description': statusMessage,
    'otel.dropped_attributes_count': droppedAttributes,
    error,
    ...attributes
  } = byKey(span.tags);
  const process = span.process ?? dig(processes, String(span.processID));
  const references = (asList(span.references) ?? []).filter((each) => dig(each, 'traceID') === span.traceID);
  const parent = references.find((each) => dig(each, 'refType') === 'CHILD_OF') ?? references[0];
  const start = toNanoseconds(span.startTime ?? 0, MICROSECOND);
  return {
    traceId: span.traceID,
    spanId: span.spanID,
    parentId: dig(parent, 'spanID') ?? span.parentSpanID,
    name: span.operationName,
    kind,
    start,
    end: span.duration == null ? 0n : start + toNanoseconds(span.duration, MICROSECOND),
    attributes,
    droppedAttributes,
    events: (asList(span.logs) ?? []).map((log) => {
      const { event, ...fields } = byKey(dig(log, 'fields'));
      return { name: event, time: dig(log, 'timestamp'), attributes: fields };
    }),
    status: String(error) === 'true' ? 'error' : status,
    statusMessage,
    resource: { 'service.name': dig(process, 'serviceName'), ...byKey(dig(process, 'tags')) },
    scope: {
      name: attributes['otel.scope.name'] ?? attributes['otel.library.name'],
      version: attributes['otel.scope.version'] ?? attributes['otel.library.version'],
    },
  };
}
