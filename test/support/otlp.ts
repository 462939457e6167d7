import { join } from 'node:path';
import protobuf from 'protobufjs';
import { ROOT } from './files.js';

// Requests are held as OTLP/JSON documents, and become protobuf through reflection: none of evalcol's code is involved.

const schema = protobuf.loadSync(join(ROOT, 'test/support/otlp.proto'));
const REQUEST_TYPES = { traces: 'TraceRequest', logs: 'LogsRequest' };
const IDS = new Set(['traceId', 'spanId', 'parentSpanId']);

export const CONTENT_TYPES = { protobuf: 'application/x-protobuf', json: 'application/json' };

function mapIds(value, convert) {
  if (Array.isArray(value)) return value.map((each) => mapIds(each, convert));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [key, IDS.has(key) ? convert(each) : mapIds(each, convert)]),
  );
}

export const signalOf = (document) => (document.resourceLogs ? 'logs' : 'traces');

export function encode(document, format) {
  if (format === 'json') return Buffer.from(JSON.stringify(document));
  const type = schema.lookupType(REQUEST_TYPES[signalOf(document)]);
  return Buffer.from(type.encode(type.fromObject(mapIds(document, (hex) => Buffer.from(hex, 'hex')))).finish());
}

export function decodeMessage(type, bytes) {
  const found = schema.lookupType(type);
  return found.toObject(found.decode(bytes), { longs: String, bytes: String, json: true });
}

export function toDocument({ signal, format, body }) {
  if (format === 'json') return JSON.parse(body.toString());
  return mapIds(decodeMessage(REQUEST_TYPES[signal], body), (base64) => Buffer.from(base64, 'base64').toString('hex'));
}

export function anyValue(value) {
  if (value === null) return {};
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'number') return Number.isInteger(value) ? { intValue: value } : { doubleValue: value };
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  return { kvlistValue: { values: keyValues(value) } };
}

export function keyValues(values = {}) {
  return Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => ({ key, value: anyValue(value) }));
}

/** Builds one request from the items, which are all spans or all log records, each with its own `resource` and `scope`. */
export function request(items) {
  const isLogs = items[0]?.isLog;
  const groups = items.map(({ resource, scope, isLog: _, ...item }) =>
    isLogs
      ? { resource, scopeLogs: [{ scope, logRecords: [item] }] }
      : { resource, scopeSpans: [{ scope, spans: [item] }] },
  );
  return isLogs ? { resourceLogs: groups } : { resourceSpans: groups };
}

/** The reverse of `request`. */
export function itemsOf({ resourceSpans = [], resourceLogs = [] }) {
  return [
    ...resourceSpans.flatMap(({ resource, scopeSpans = [] }) =>
      scopeSpans.flatMap(({ scope, spans = [] }) => spans.map((each) => ({ ...each, resource, scope }))),
    ),
    ...resourceLogs.flatMap(({ resource, scopeLogs = [] }) =>
      scopeLogs.flatMap(({ scope, logRecords = [] }) =>
        logRecords.map((each) => ({ ...each, resource, scope, isLog: true })),
      ),
    ),
  ];
}

export function payload(document, format = 'protobuf') {
  return { signal: signalOf(document), format, compression: 'none', body: encode(document, format) };
}
