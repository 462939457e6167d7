import { asFields, asText, type Fields, isFields } from '../../lib/json.js';
import { readJsonRequest } from '../../otlp/json.js';
import { parseProtobuf } from '../../otlp/protobuf.js';
import type { ParsedRequest } from '../../otlp/request.js';
import { type Format, type FormatResult, statelessReader } from './format.js';
import { syntheticId } from './plain-span.js';

/** Tempo and OTLP before 1.0 use other names for the same fields. */
const OLD_NAMES: ReadonlyMap<string, string> = new Map([
  ['batches', 'resourceSpans'],
  ['instrumentationLibrarySpans', 'scopeSpans'],
  ['instrumentationLibraryLogs', 'scopeLogs'],
  ['instrumentationLibrary', 'scope'],
]);
const LISTS = 'resourceSpans resource_spans resourceLogs resource_logs resourceMetrics resource_metrics'.split(' ');

/** The APIs of Tempo (v2) and Jaeger (v3) put the request under a key. */
function requestIn(record: Fields): Fields | undefined {
  return [record, asFields(record.trace), asFields(record.result)].find(
    (each) =>
      each && (Array.isArray(each.batches) || Array.isArray(each.scopeSpans) || LISTS.some((key) => key in each)),
  );
}

/** OTLP/JSON, as SDKs, the Collector's file exporter, Tempo and generic protobuf libraries write it. */
export const otlp: Format = {
  names: ['otlp', 'otel', 'tempo'],
  matches: (record) => record instanceof Buffer || requestIn(record) !== undefined,
  createReader: statelessReader(function* (record, place): Iterable<FormatResult> {
    if (record instanceof Buffer) return yield { telemetry: readProtobuf(record) };
    let unnamed = 0;
    const request = asFields(toStandard(requestIn(record), () => `${place} ${unnamed++}`)) ?? {};
    const { scopeSpans, resourceSpans = scopeSpans && [request], resourceLogs, resourceMetrics } = request;
    // The decoder's limits apply per request, and a file can be much larger, so each resource is decoded alone.
    for (const group of [resourceSpans ?? []].flat())
      yield { telemetry: readJsonRequest({ resourceSpans: [group] }, 'traces') };
    if (resourceLogs) yield { telemetry: readJsonRequest({ resourceLogs }, 'logs') };
    if (resourceMetrics) yield { ignored: 'batches of metrics' };
  }),
};

/** Converts keys to current OTLP/JSON names. Attribute names are values in OTLP, so they are not affected. */
function toStandard(value: unknown, nextSeed: () => string, parent = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => toStandard(item, nextSeed, parent));
  if (!isFields(value)) return value;
  const fields: Record<string, unknown> = {};
  for (const written in value) {
    const name = written.includes('_') ? written.replace(/_(.)/g, (_, next: string) => next.toUpperCase()) : written;
    fields[OLD_NAMES.get(name) ?? name] = toStandard(value[written], nextSeed, name);
  }
  if (parent !== 'spans') return fields;
  // A hand-written span without ids becomes a trace of its own.
  if (fields.traceId === undefined && fields.spanId === undefined)
    return { ...fields, traceId: syntheticId(nextSeed(), 32), spanId: syntheticId(nextSeed(), 16) };
  // Tempo drops a trace id's leading zeros.
  const traceId = asText(fields.traceId) ?? '';
  return /^([\da-f]{16}|[\da-f]{25,31})$/i.test(traceId) ? { ...fields, traceId: traceId.padStart(32, '0') } : fields;
}

/** The bytes do not say whether they hold traces or logs, but neither is valid when decoded as the other. */
function readProtobuf(bytes: Buffer): ParsedRequest {
  const asTraces = parseProtobuf(bytes, 'traces');
  if (asTraces.spans.length > 0 || asTraces.rejected === 0) return asTraces;
  const asLogs = parseProtobuf(bytes, 'logs');
  return asLogs.logs.some(({ traceId }) => traceId !== '') ? asLogs : asTraces;
}
