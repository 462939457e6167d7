import type { Payload } from '../component/receiver.js';
import { messageOf } from '../lib/errors.js';
import type { AttributeValue } from '../model/attributes.js';
import type { LogRecord, Origin } from '../model/span.js';
import { AttributeTable } from './protobuf-attributes.js';
import { delimited, fixed64, MessageReader } from './protobuf-reader.js';
import { ProtobufSpan } from './protobuf-span.js';
import { BadRequest, checkedId, type ParsedRequest, RequestBuilder } from './request.js';

// Traces and logs share these outer field numbers.
const REQUEST = { resources: delimited(1) };
const RESOURCE_GROUP = { resource: delimited(1), scopes: delimited(2) };
const SCOPE_GROUP = { scope: delimited(1), items: delimited(2) };
const RESOURCE = { attribute: delimited(1) };
const SCOPE = { name: delimited(1), version: delimited(2), attribute: delimited(3) };

const LOG = {
  time: fixed64(1),
  body: delimited(5),
  attribute: delimited(6),
  traceId: delimited(9),
  spanId: delimited(10),
  observedTime: fixed64(11),
  eventName: delimited(12),
};

/** Decodes the fields that every row needs, and indexes the rest for later. The result keeps `bytes` alive. */
export function parseProtobuf(bytes: Buffer, signal: Payload['signal']): ParsedRequest {
  const request = new RequestBuilder();
  const reader = new MessageReader(bytes, request);
  const rereader = new MessageReader(bytes, { element() {} });
  const table = new AttributeTable(rereader);
  try {
    reader.each(REQUEST.resources, () => {
      const resource = readResource(reader, table);
      reader.each(RESOURCE_GROUP.scopes, () => {
        const origin = readOrigin(reader, table, resource);
        const readItem =
          signal === 'traces'
            ? () => request.spans.push(new ProtobufSpan(reader, table, origin, request.spans.at(-1)))
            : () => request.logs.push(readLog(reader, table, origin));
        reader.each(SCOPE_GROUP.items, () => request.item(readItem));
      });
    });
  } catch (error) {
    if (error instanceof BadRequest) throw error;
    throw new BadRequest(`the body is not an OTLP protobuf request, or is cut off (${messageOf(error)})`);
  }
  table.close();
  return request;
}

function readResource(reader: MessageReader, table: AttributeTable): Origin['resource'] {
  table.begin();
  reader.budget.element();
  reader.each(RESOURCE_GROUP.resource, () => {
    for (let tag = reader.next(); tag !== 0; tag = reader.next()) {
      if (tag === RESOURCE.attribute) table.read(reader);
      else reader.skip(tag);
    }
  });
  return table.finish();
}

function readOrigin(reader: MessageReader, table: AttributeTable, resource: Origin['resource']): Origin {
  let scope = '';
  let scopeVersion = '';
  table.begin();
  reader.budget.element();
  reader.each(SCOPE_GROUP.scope, () => {
    for (let tag = reader.next(); tag !== 0; tag = reader.next()) {
      if (tag === SCOPE.name) scope = reader.internedText();
      else if (tag === SCOPE.version) scopeVersion = reader.internedText();
      else if (tag === SCOPE.attribute) table.read(reader);
      else reader.skip(tag);
    }
  });
  return { resource, scope, scopeVersion, scopeAttributes: table.finish() };
}

function readLog(reader: MessageReader, table: AttributeTable, origin: Origin): LogRecord {
  table.begin();
  let traceId = '';
  let spanId = '';
  let name = '';
  let time = 0n;
  let observedTime = 0n;
  let body: AttributeValue = null;
  for (let tag = reader.next(); tag !== 0; tag = reader.next()) {
    if (tag === LOG.attribute) table.read(reader);
    else if (tag === LOG.traceId) traceId = reader.id();
    else if (tag === LOG.spanId) spanId = reader.id();
    else if (tag === LOG.eventName) name = reader.text();
    else if (tag === LOG.time) time = reader.time();
    else if (tag === LOG.observedTime) observedTime = reader.time();
    else if (tag === LOG.body) body = reader.value();
    else reader.skip(tag);
  }
  const attributes = table.finish();
  return {
    traceId: checkedId(traceId, 16, 'trace_id', false),
    spanId: checkedId(spanId, 8, 'span_id', false),
    name: name || (attributes.text('event.name') ?? ''),
    time: time || observedTime,
    body,
    attributes,
    origin,
  };
}
