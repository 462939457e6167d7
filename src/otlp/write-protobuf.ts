import { randomBytes, randomInt } from 'node:crypto';
import type * as Transformer from '@opentelemetry/otlp-transformer';
import type { ReadableSpan } from '@opentelemetry/sdk-trace-node';
import protobuf from 'protobufjs/minimal.js';
import { onDemand } from '../lib/libraries.js';
import { groupBy } from '../lib/lists.js';
import { lazy } from '../lib/memo.js';
import type { Attributes, AttributeValue } from '../model/attributes.js';
import type { Origin, Span } from '../model/span.js';
import { delimited, MessageReader } from './protobuf-reader.js';
import { isInt64 } from './request.js';

const transformer = onDemand<typeof Transformer>('@opentelemetry/otlp-transformer');

/** Encodes an `ExportTraceServiceRequest`. The serializer takes attributes as an object, so a repeated key goes once. */
export function spansToProtobuf(spans: readonly Span[]): Buffer {
  const groups = groupBy(spans, ({ origin }) => origin);
  const numbers = new LargeNumbers();
  const sdkSpans = [...groups].flatMap(([origin, group]) => toSdkSpans(origin, group, numbers));
  const body = Buffer.from(transformer().ProtobufTraceSerializer.serializeRequest(sdkSpans) ?? []);
  numbers.restore(body);
  restoreFlags(body, [...groups.values()].flat());
  return body;
}

/** Returns how many spans or log records a protobuf response reports as rejected. Throws if it is malformed. */
export function rejectedIn(response: Uint8Array): number {
  // The responses of both signals have the same field numbers.
  return transformer().ProtobufTraceSerializer.deserializeResponse(response).partialSuccess?.rejectedSpans ?? 0;
}

/** Builds the fields that the serializer reads. The cast is needed because the SDK's type forbids nested attribute values. */
function toSdkSpans(origin: Origin, spans: readonly Span[], numbers: LargeNumbers): ReadableSpan[] {
  const plain = (attributes: Attributes) => numbers.hide(attributes.toJSON());
  // The serializer groups spans by the identity of these two objects.
  const resource = { attributes: plain(origin.resource) };
  const scope = { name: origin.scope, version: origin.scopeVersion, attributes: plain(origin.scopeAttributes) };
  return spans.map((span) => ({
    resource,
    instrumentationScope: scope,
    spanContext: () => ({
      traceId: span.traceId,
      spanId: span.spanId,
      traceState: { serialize: () => span.traceState },
    }),
    parentSpanContext: { spanId: span.parentSpanId },
    name: span.name,
    // The SDK numbers kinds from 0, and OTLP from 1.
    kind: span.kind - 1,
    startTime: hrTime(span.start),
    endTime: hrTime(span.end),
    attributes: plain(span.attributes),
    events: span.events.map(({ name, time, attributes }) => ({
      name,
      time: hrTime(time),
      attributes: plain(attributes),
    })),
    links: span.links.map(({ attributes, ...context }) => ({ context, attributes: plain(attributes) })),
    status: { code: span.statusCode, message: span.statusMessage },
    droppedAttributesCount: span.droppedAttributes,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  })) as unknown as ReadableSpan[];
}

const hrTime = (nanoseconds: bigint) => [Number(nanoseconds / 1_000_000_000n), Number(nanoseconds % 1_000_000_000n)];

const TAGS = { string: 0x0a, int: 0x18 };

/**
 * The serializer cannot write a `bigint`, and would write a double beyond 2^53 as an integer. So it is given a random
 * value of the same encoded length in place of each, and we overwrite that afterwards. Values must be hidden in the order
 * they are written.
 */
class LargeNumbers {
  readonly #fraction = randomInt(2 ** 47) + 0.5;
  #text: string | undefined;
  readonly #hidden: { readonly placeholder: Buffer; readonly bytes: Uint8Array }[] = [];

  hide(value: AttributeValue): AttributeValue {
    if (Array.isArray(value)) return value.map((each) => this.hide(each));
    if (typeof value === 'object' && value !== null)
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.hide(each)]));
    if (typeof value === 'bigint') return this.#hideInteger(value);
    if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    this.#hidden.push({ placeholder: doubleBytes(this.#fraction), bytes: doubleBytes(value) });
    return this.#fraction;
  }

  restore(body: Buffer): void {
    let at = 0;
    for (const { placeholder, bytes } of this.#hidden) {
      at = body.indexOf(placeholder, at);
      body.set(bytes, at);
    }
  }

  #hideInteger(value: bigint): AttributeValue {
    if (!isInt64(value)) return String(value);
    if (Number.isSafeInteger(Number(value))) return Number(value);
    const bytes = protobuf.Writer.create().uint32(TAGS.int).int64(String(value)).finish();
    this.#text ??= randomBytes(9).toString('base64');
    // A string's field has a tag and a length before its text.
    const text = this.#text.slice(0, bytes.length - 2);
    this.#hidden.push({ placeholder: Buffer.from([TAGS.string, text.length, ...Buffer.from(text)]), bytes });
    return text;
  }
}

function doubleBytes(value: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeDoubleLE(value);
  return bytes;
}

const FIELDS = { resources: delimited(1), scopes: delimited(2), spans: delimited(2), links: delimited(13) };

/**
 * The serializer always sets the flag which says that it is known whether a parent or a link is remote. Many senders do
 * not know, and a forwarded span must not claim to. So we overwrite the flags, which end each span and each link.
 */
function restoreFlags(body: Buffer, spans: readonly Span[]): void {
  const reader = new MessageReader(body, { element() {} });
  const writeFlags = (flags = 0) => body.writeUInt32LE(flags >>> 0, reader.wire.len - 4);
  let index = 0;
  const restoreSpan = () => {
    writeFlags(spans[index++]?.flags);
    reader.each(FIELDS.links, writeFlags);
  };
  reader.each(FIELDS.resources, () => reader.each(FIELDS.scopes, () => reader.each(FIELDS.spans, restoreSpan)));
}

/**
 * The part of OTLP that evaluation results use. `otlp-transformer` cannot encode them: it writes every whole number as
 * an integer, and a score's value must always be a double, because some backends keep a column for each type.
 */
const LOGS_SCHEMA = `
  syntax = "proto3";
  message Request { repeated ResourceLogs resource_logs = 1; }
  message ResourceLogs { Resource resource = 1; repeated ScopeLogs scope_logs = 2; }
  message ScopeLogs { Scope scope = 1; repeated LogRecord log_records = 2; }
  message LogRecord {
    fixed64 time_unix_nano = 1; int32 severity_number = 2; repeated Pair attributes = 6; bytes trace_id = 9;
    bytes span_id = 10; fixed64 observed_time_unix_nano = 11; string event_name = 12;
  }
  message Resource { repeated Pair attributes = 1; }
  message Scope { string name = 1; }
  message Pair { string key = 1; Value value = 2; }
  message Value { oneof kind { string string_value = 1; bool bool_value = 2; int64 int_value = 3; double double_value = 4; } }
`;

const logsRequest = lazy(async () =>
  (await import('protobufjs')).default.parse(LOGS_SCHEMA).root.lookupType('Request'),
);

/** Encodes evaluation results, given in OTLP/JSON, as an `ExportLogsServiceRequest`. */
export async function resultsToProtobuf(resourceLogs: readonly object[]): Promise<Uint8Array> {
  const type = await logsRequest();
  // OTLP/JSON writes ids in hex, but protobufjs would read a string as base64.
  const request = JSON.parse(JSON.stringify({ resourceLogs }), (key, value) =>
    key === 'traceId' || key === 'spanId' ? Buffer.from(value, 'hex') : value,
  );
  return type.encode(type.fromObject(request)).finish();
}
