import type { Attributes } from '../model/attributes.js';
import type { Origin, Span, SpanEvent, SpanLink } from '../model/span.js';
import type { AttributeSink, AttributeTable } from './protobuf-attributes.js';
import { delimited, fixed32, fixed64, type MessageReader, varint } from './protobuf-reader.js';
import { checkedId, hasValidIds } from './request.js';

const SPAN = {
  traceId: delimited(1),
  spanId: delimited(2),
  traceState: delimited(3),
  parentSpanId: delimited(4),
  name: delimited(5),
  kind: varint(6),
  start: fixed64(7),
  end: fixed64(8),
  attribute: delimited(9),
  droppedAttributes: varint(10),
  event: delimited(11),
  link: delimited(13),
  status: delimited(15),
  flags: fixed32(16),
};
const EVENT = { time: fixed64(1), name: delimited(2), attribute: delimited(3) };
const LINK = { traceId: delimited(1), spanId: delimited(2), attribute: delimited(4) };
const STATUS = { message: delimited(2), code: varint(3) };

const NO_EVENTS: readonly SpanEvent[] = [];

/**
 * A span backed by its request's bytes. Its values, events and links are validated on arrival but built only when read,
 * because keeping them as objects while the span waits would cost more in garbage collection.
 */
export class ProtobufSpan implements Span {
  traceId = '';
  spanId = '';
  parentSpanId = '';
  name = '';
  kind = 0;
  start = 0n;
  end = 0n;
  droppedAttributes = 0;
  statusCode = 0;
  statusMessage = '';
  flags = 0;
  readonly origin: Origin;
  readonly attributes: Attributes;
  readonly #table: AttributeTable;
  readonly #from: number;
  readonly #to: number;
  #hasEvents = false;

  /** Reads the message that `reader` is inside. Adjacent spans often share ids, so the strings of `previous` are reused. */
  constructor(reader: MessageReader, table: AttributeTable, origin: Origin, previous: Span | undefined) {
    this.origin = origin;
    this.#table = table;
    this.#from = reader.wire.pos;
    this.#to = reader.wire.len;
    table.begin();
    for (let tag = reader.next(); tag !== 0; tag = reader.next()) {
      if (tag === SPAN.attribute) table.read(reader);
      else if (tag === SPAN.traceId) this.traceId = reader.id(previous?.traceId);
      else if (tag === SPAN.spanId) this.spanId = reader.id(previous?.parentSpanId);
      else if (tag === SPAN.parentSpanId) this.parentSpanId = reader.id(previous?.parentSpanId);
      else if (tag === SPAN.name) this.name = reader.internedText();
      else if (tag === SPAN.kind) this.kind = reader.wire.int32();
      else if (tag === SPAN.start) this.start = reader.time();
      else if (tag === SPAN.end) this.end = reader.time();
      else if (tag === SPAN.droppedAttributes) this.droppedAttributes = reader.wire.uint32();
      else if (tag === SPAN.event) {
        readEvent(reader, table.checker);
        this.#hasEvents = true;
      } else if (tag === SPAN.status) this.#readStatus(reader);
      else if (tag === SPAN.flags) this.flags = reader.wire.fixed32();
      else if (tag === SPAN.link) readLink(reader, table.checker);
      else reader.skip(tag);
    }
    checkedId(this.traceId, 16, 'trace_id', true);
    checkedId(this.spanId, 8, 'span_id', true);
    this.parentSpanId = checkedId(this.parentSpanId, 8, 'parent_span_id', false);
    this.attributes = table.finish();
  }

  get events(): readonly SpanEvent[] {
    if (!this.#hasEvents) return NO_EVENTS;
    const events: SpanEvent[] = [];
    const table = this.#table.forParts();
    this.#reread(SPAN.event, (reader) => events.push(readEvent(reader, table)));
    return events;
  }

  get links(): readonly SpanLink[] {
    const links: SpanLink[] = [];
    const table = this.#table.forParts();
    this.#reread(SPAN.link, (reader) => links.push(readLink(reader, table)));
    return links.filter(hasValidIds);
  }

  get traceState(): string {
    let state = '';
    this.#reread(SPAN.traceState, (reader) => {
      state = reader.text();
    });
    return state;
  }

  #reread(field: number, read: (reader: MessageReader) => void): void {
    const reader = this.#table.rereader;
    reader.seek(this.#from, this.#to);
    for (let tag = reader.next(); tag !== 0; tag = reader.next()) {
      if (tag === field) read(reader);
      else reader.skip(tag);
    }
  }

  #readStatus(reader: MessageReader): void {
    const outerEnd = reader.enter();
    for (let tag = reader.next(); tag !== 0; tag = reader.next()) {
      if (tag === STATUS.code) this.statusCode = reader.wire.int32();
      else if (tag === STATUS.message) this.statusMessage = reader.text();
      else reader.skip(tag);
    }
    reader.leave(outerEnd);
  }
}

function readEvent(reader: MessageReader, table: AttributeSink): SpanEvent {
  reader.budget.element(4);
  const outerEnd = reader.enter();
  let name = '';
  let time = 0n;
  for (let tag = reader.next(); tag !== 0; tag = reader.next()) {
    if (tag === EVENT.attribute) table.read(reader);
    else if (tag === EVENT.name) name = reader.internedText();
    else if (tag === EVENT.time) time = reader.time();
    else reader.skip(tag);
  }
  reader.leave(outerEnd);
  return { name, time, attributes: table.finish() };
}

function readLink(reader: MessageReader, table: AttributeSink): SpanLink {
  reader.budget.element(4);
  const outerEnd = reader.enter();
  const ids = { traceId: '', spanId: '' };
  for (let tag = reader.next(); tag !== 0; tag = reader.next()) {
    if (tag === LINK.attribute) table.read(reader);
    else if (tag === LINK.traceId) ids.traceId = reader.id();
    else if (tag === LINK.spanId) ids.spanId = reader.id();
    else reader.skip(tag);
  }
  reader.leave(outerEnd);
  return { ...ids, attributes: table.finish() };
}
