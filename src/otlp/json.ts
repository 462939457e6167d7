import type { Payload } from '../component/receiver.js';
import { messageOf } from '../lib/errors.js';
import { exactInteger } from '../lib/exact-json.js';
import { asNumber, type Fields, isFields } from '../lib/json.js';
import { Attributes, type AttributeValue } from '../model/attributes.js';
import type { LogRecord, Origin, Span } from '../model/span.js';
import { LiftedAttributes } from './json-attributes.js';
import {
  BadItem,
  BadRequest,
  checkedId,
  hasValidIds,
  isInt64,
  MAX_VALUE_DEPTH,
  type ParsedRequest,
  RequestBuilder,
} from './request.js';

const NESTING = {
  traces: { resources: 'resourceSpans', scopes: 'scopeSpans', items: 'spans' },
  logs: { resources: 'resourceLogs', scopes: 'scopeLogs', items: 'logRecords' },
} as const;

/** Keys that show data in the wrong place or spelling. Ignoring them as unknown fields would lose that data silently. */
const MISPLACED =
  /^(resource_?(spans|logs|metrics)|scope_(spans|logs)|log_records|instrumentation_?library_?(spans|logs)|batches)$/i;

const KINDS = ['UNSPECIFIED', 'INTERNAL', 'SERVER', 'CLIENT', 'PRODUCER', 'CONSUMER'].map(
  (kind) => `SPAN_KIND_${kind}`,
);
const MAX_TIME_NS = 1n << 64n;
const STATUSES = ['UNSET', 'OK', 'ERROR'].map((status) => `STATUS_CODE_${status}`);

/** Inside a JSON string the quote after the key would be escaped, so this matches real keys only. */
const LONG_INTEGER = /((?:UnixNano|"intValue)"\s*:\s*)(-?\d{16,})(?=\s*[,}])/g;

export function parseJsonRequest(bytes: Buffer, signal: Payload['signal']): ParsedRequest {
  const lifted = new LiftedAttributes(bytes);
  const text = new TextDecoder().decode(lifted.lift(new RequestBuilder()));
  const read = (rest: string) => new JsonReader(lifted).read(parseDocument(rest, bytes), signal);
  const first = read(text);
  // JSON.parse rounds integers beyond 2^53. Few senders leave them unquoted, so only their requests are parsed twice.
  return (first.rounded ? read(quoteLongIntegers(text)) : first).request;
}

function quoteLongIntegers(text: string): string {
  return text.replace(LONG_INTEGER, '$1"$2"');
}

/** Reads a parsed document. If it may hold unquoted long integers, it must come from `parseExactly`. */
export function readJsonRequest(document: unknown, signal: Payload['signal']): ParsedRequest {
  return new JsonReader().read(document, signal).request;
}

/** Reads a list of `{key, value}` pairs that is not part of a request. */
export function readKeyValues(pairs: unknown): Attributes {
  return new JsonReader().attributes(pairs);
}

class JsonReader {
  readonly request = new RequestBuilder();
  rounded = false;
  readonly #lifted: LiftedAttributes | undefined;

  constructor(lifted?: LiftedAttributes) {
    this.#lifted = lifted;
  }

  read(document: unknown, signal: Payload['signal']): this {
    const names = NESTING[signal];
    try {
      const root = object(document, 'the body');
      if (!(names.resources in root) && Object.keys(root).length > 0) {
        this.request.message = `nothing was stored: the body has no "${names.resources}"`;
      }
      for (const group of children(root, names.resources)) {
        const resourceGroup = object(group, names.resources);
        const resource = this.attributes(object(resourceGroup.resource, 'resource').attributes);
        for (const entry of children(resourceGroup, names.scopes)) {
          const scopeGroup = object(entry, names.scopes);
          const { name, version, attributes } = object(scopeGroup.scope, 'scope');
          const origin = {
            resource,
            scope: string(name, 'scope.name'),
            scopeVersion: string(version, 'scope.version'),
            scopeAttributes: this.attributes(attributes),
          };
          for (const item of children(scopeGroup, names.items)) {
            this.request.item(() => {
              if (signal === 'traces') this.request.spans.push(this.#span(object(item, 'a span'), origin));
              else this.request.logs.push(this.#log(object(item, 'a log record'), origin));
            });
          }
        }
      }
    } catch (error) {
      throw error instanceof BadItem ? new BadRequest(`the body is not an OTLP/JSON request: ${error.message}`) : error;
    }
    return this;
  }

  #span(span: Fields, origin: Origin): Span {
    const status = object(span.status, 'status');
    return {
      traceId: id(span.traceId, 16, 'traceId', true),
      spanId: id(span.spanId, 8, 'spanId', true),
      parentSpanId: id(span.parentSpanId, 8, 'parentSpanId', false),
      name: string(span.name, 'name'),
      kind: enumeration(span.kind, KINDS, 'kind'),
      start: this.#time(span.startTimeUnixNano, 'startTimeUnixNano'),
      end: this.#time(span.endTimeUnixNano, 'endTimeUnixNano'),
      attributes: this.attributes(span.attributes),
      droppedAttributes: Number(this.#count(span.droppedAttributesCount, 'droppedAttributesCount')),
      events: list(span.events, 'events').map((entry) => {
        this.request.element(4);
        const event = object(entry, 'an event');
        return {
          name: string(event.name, "an event's name"),
          time: this.#time(event.timeUnixNano, "an event's timeUnixNano"),
          attributes: this.attributes(event.attributes),
        };
      }),
      links: list(span.links, 'links')
        .map((entry) => {
          this.request.element(4);
          const { traceId, spanId, attributes } = object(entry, 'a link');
          return {
            traceId: asHex(string(traceId, "a link's traceId"), 16) ?? '',
            spanId: asHex(string(spanId, "a link's spanId"), 8) ?? '',
            attributes: this.attributes(attributes),
          };
        })
        .filter(hasValidIds),
      traceState: string(span.traceState, 'traceState'),
      statusCode: enumeration(status.code, STATUSES, 'status.code'),
      statusMessage: string(status.message, 'status.message'),
      flags: Number(this.#count(span.flags, 'flags')),
      origin,
    };
  }

  #log(record: Fields, origin: Origin): LogRecord {
    const attributes = this.attributes(record.attributes);
    return {
      traceId: id(record.traceId, 16, 'traceId', false),
      spanId: id(record.spanId, 8, 'spanId', false),
      name: string(record.eventName, 'eventName') || (attributes.text('event.name') ?? ''),
      time:
        this.#time(record.timeUnixNano, 'timeUnixNano') ||
        this.#time(record.observedTimeUnixNano, 'observedTimeUnixNano'),
      body: this.#value(record.body, 0),
      attributes,
      origin,
    };
  }

  attributes(pairs: unknown, depth = 0): Attributes {
    const entries = list(pairs, 'attributes');
    if (entries.length === 0) return Attributes.none;
    const restored = this.#lifted?.restore(entries, (value) => this.#value(value, depth));
    if (restored) return restored;
    const keys: string[] = new Array(entries.length);
    const values = entries.map((entry, index) => {
      const pair = object(entry, 'an attribute');
      keys[index] = string(pair.key, "an attribute's key");
      return this.#value(pair.value, depth);
    });
    return new Attributes(keys, values);
  }

  #value(entry: unknown, depth: number): AttributeValue {
    if (depth > MAX_VALUE_DEPTH) throw new BadItem(`a value is nested more than ${MAX_VALUE_DEPTH} deep`);
    this.request.element();
    const value = object(entry, 'a value (such as {"stringValue": "…"})');
    if (value.stringValue != null) return string(value.stringValue, 'stringValue');
    if (value.intValue != null) return this.#count(value.intValue, 'intValue');
    if (value.doubleValue != null) return asNumber(value.doubleValue) ?? Number.NaN;
    if (value.boolValue != null) return value.boolValue === true || value.boolValue === 'true';
    if (value.bytesValue != null) return typeof value.bytesValue === 'string' ? value.bytesValue : null;
    if (value.arrayValue != null) {
      return list(object(value.arrayValue, 'arrayValue').values, 'values').map((each) => this.#value(each, depth + 1));
    }
    if (value.kvlistValue == null) return null;
    const pairs = this.attributes(object(value.kvlistValue, 'kvlistValue').values, depth + 1);
    return Object.fromEntries(pairs.keys.map((key, index) => [key, pairs.at(index)]));
  }

  /** Reads an integer, and avoids making a `bigint` in the usual case where it is small. */
  #count(value: unknown, field: string): number | bigint | string {
    if (value == null) return 0;
    if (typeof value === 'number' && value > 0 && Number.isSafeInteger(value)) return value;
    const integer = this.#integer(value, field);
    return isInt64(integer) ? exactInteger(integer) : String(integer);
  }

  #integer(value: unknown, field: string): bigint {
    if (value == null) return 0n;
    if (typeof value === 'bigint') return value;
    if (typeof value === 'string' && /^-?\d{1,20}$/.test(value)) return BigInt(value);
    if (typeof value !== 'number' || !Number.isInteger(value)) throw new BadItem(`${field} must be a whole number`);
    this.rounded ||= !Number.isSafeInteger(value);
    return BigInt(value);
  }

  #time(value: unknown, field: string): bigint {
    const time = this.#integer(value, field);
    if (time < 0n || time > MAX_TIME_NS) throw new BadItem(`${field} must be nanoseconds since 1970`);
    return time;
  }
}

function parseDocument(rest: string, whole: Buffer): unknown {
  try {
    return rest === '' ? {} : JSON.parse(rest);
  } catch {
    throw new BadRequest(`the body is not valid JSON, or is cut off${errorPosition(whole)}`);
  }
}

function errorPosition(body: Buffer): string {
  try {
    JSON.parse(new TextDecoder().decode(body));
  } catch (error) {
    // Only the position is kept, because the parser's message may quote the body.
    const where = /at position \d+/.exec(messageOf(error))?.[0];
    if (where) return ` (${where})`;
  }
  return '';
}

function children(parent: Fields, key: string): readonly unknown[] {
  const misplaced = parent[key] === undefined && Object.keys(parent).find((other) => MISPLACED.test(other));
  if (misplaced) throw new BadItem(`found "${misplaced}" where this path takes "${key}"`);
  return list(parent[key], key);
}

// In OTLP/JSON a field at its default value may be absent or null.

function object(value: unknown, field: string): Fields {
  if (value != null && !isFields(value)) throw new BadItem(`${field} must be an object`);
  return value ?? {};
}

function list(value: unknown, field: string): readonly unknown[] {
  if (value != null && !Array.isArray(value)) throw new BadItem(`${field} must be a list`);
  return value ?? [];
}

function string(value: unknown, field: string): string {
  if (value != null && typeof value !== 'string') throw new BadItem(`${field} must be a string`);
  return value ?? '';
}

function enumeration(value: unknown, names: readonly string[], field: string): number {
  const number = typeof value === 'string' && names.includes(value) ? names.indexOf(value) : asNumber(value ?? 0);
  if (number === undefined || !Number.isInteger(number))
    throw new BadItem(`${field} must be a number, or one of ${names.join(', ')}`);
  return number;
}

function id(value: unknown, bytes: 8 | 16, field: string, required: boolean): string {
  const hex = asHex(string(value, field), bytes);
  if (hex === undefined) throw new BadItem(`${field} must be ${2 * bytes} hex digits`);
  return checkedId(hex, bytes, field, required);
}

/** The specification says hex, but generic protobuf libraries write base64. The length tells them apart. */
function asHex(text: string, bytes: 8 | 16): string | undefined {
  if (/^[\da-f]*$/i.test(text)) return text.toLowerCase();
  const base64 = bytes === 16 ? /^[\w+/-]{21}[AQgw](==)?$/ : /^[\w+/-]{10}[AEIMQUYcgkosw048]=?$/;
  return base64.test(text) ? Buffer.from(text, 'base64').toString('hex') : undefined;
}
