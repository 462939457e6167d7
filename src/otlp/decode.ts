import { constants } from 'node:buffer';
import type { Decoded, Payload } from '../component/receiver.js';
import { inflate } from './inflate.js';
import { parseJsonRequest } from './json.js';
import { parseProtobuf } from './protobuf.js';
import type { ParsedRequest } from './request.js';

/** No body can be larger, since JSON must fit one string. */
export const LARGEST_REQUEST = Math.min(constants.MAX_STRING_LENGTH, 500 * 2 ** 20);

/** A smaller body is seldom alive for long enough to reach the old generation. */
const WORTH_FREEING = 128 * 1024;

/** Throws `BadRequest`, and nothing else, when the body as a whole cannot be read. */
export async function decode(payload: Payload, limit = LARGEST_REQUEST): Promise<ParsedRequest & Decoded> {
  const bytes = await inflate(payload, limit);
  const parse = payload.format === 'json' ? parseJsonRequest : parseProtobuf;
  const { spans, logs, rejected, message } = parse(bytes, payload.signal);
  const sharesMemory = bytes === payload.body && bytes.length < bytes.buffer.byteLength;
  const free = bytes.length < WORTH_FREEING || sharesMemory ? undefined : () => detach(bytes.buffer as ArrayBuffer);
  return { spans, logs, rejected, message, bytes: bytes.length, free };
}

/** Moves the memory to a new object, which dies young. Left with an old one, it would set off a full collection. */
function detach(memory: ArrayBuffer): void {
  structuredClone(memory, { transfer: [memory] });
}
