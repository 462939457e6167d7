import protobuf from 'protobufjs/minimal.js';
import type { Payload } from '../component/receiver.js';
import type { Telemetry } from '../model/span.js';
import { MAX_REQUEST_BYTES } from './decode.js';
import { toOtlpJson } from './encode.js';
import { inflate } from './inflate.js';
import { delimited } from './protobuf-reader.js';

/** The field number at each level: a request's resources, a resource's scopes, and a scope's spans or log records. */
const NESTING = [1, 2, 2];
const TRACE_ID_FIELD = { traces: 1, logs: 9 };

/** The bytes of a message, in pieces that are joined only once. */
type Pieces = Uint8Array[];

/** Splits a request into one request for each group of traces. `fragments` has the traces to keep, by trace id. */
export async function splitRequest<Group>(
  payload: Payload,
  fragments: ReadonlyMap<string, Telemetry>,
  groupOf: (traceId: string) => Group,
): Promise<Map<Group, Payload>> {
  const groups = new Map([...fragments.keys()].map((id) => [id, groupOf(id)]));
  const distinct = [...new Set(groups.values())];
  if (distinct.length <= 1) return new Map(distinct.map((group) => [group, payload]));

  const withBody = (body: Buffer): Payload => ({ ...payload, compression: 'none', body });
  if (payload.format === 'protobuf') {
    const pieces = splitMessage(await inflate(payload, MAX_REQUEST_BYTES), 0, (item) =>
      groups.get(traceIdOf(item, payload)),
    );
    return new Map([...pieces].map(([group, own]) => [group, withBody(Buffer.concat(own))]));
  }
  const jsonOf = (group: Group) => {
    const own = [...fragments].flatMap(([id, fragment]) => (groups.get(id) === group ? fragment : []));
    const { resourceSpans, resourceLogs } = toOtlpJson({
      spans: own.flatMap(({ spans }) => spans),
      logs: own.flatMap(({ logs }) => logs),
    });
    return JSON.stringify(payload.signal === 'traces' ? { resourceSpans } : { resourceLogs });
  };
  return new Map(distinct.map((group) => [group, withBody(Buffer.from(jsonOf(group)))]));
}

/** Returns a copy of the message for each group, with that group's children and all other fields. No span is decoded. */
function splitMessage<Group>(
  message: Buffer,
  depth: number,
  groupOf: (item: Buffer) => Group | undefined,
): Map<Group, Pieces> {
  const field = NESTING[depth];
  if (field === undefined) {
    const group = groupOf(message);
    return new Map(group === undefined ? [] : [[group, [message]]]);
  }
  const common: Pieces = [];
  const children = new Map<Group, Pieces>();
  const reader = protobuf.Reader.create(message);
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    if (tag !== delimited(field)) {
      reader.skipType(tag & 7);
      common.push(message.subarray(start, reader.pos));
      continue;
    }
    for (const [group, child] of splitMessage(reader.bytes() as Buffer, depth + 1, groupOf)) {
      const own = children.get(group) ?? [];
      const length = child.reduce((sum, piece) => sum + piece.length, 0);
      own.push(protobuf.Writer.create().uint32(tag).uint32(length).finish());
      for (const piece of child) own.push(piece);
      children.set(group, own);
    }
  }
  return new Map([...children].map(([group, own]) => [group, common.concat(own)]));
}

/** Returns '' if the item has no trace id or cannot be read. As in the decoder, the last of several ids counts. */
function traceIdOf(item: Buffer, { signal }: Payload): string {
  const reader = protobuf.Reader.create(item);
  let id = '';
  try {
    while (reader.pos < reader.len) {
      const tag = reader.uint32();
      if (tag === delimited(TRACE_ID_FIELD[signal])) id = (reader.bytes() as Buffer).toString('hex');
      else reader.skipType(tag & 7);
    }
  } catch {
    return '';
  }
  return id;
}
