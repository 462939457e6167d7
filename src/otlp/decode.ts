import { constants } from 'node:buffer';
import type { Decoded, Payload } from '../component/receiver.js';
import { inflate } from './inflate.js';
import { parseJsonRequest } from './json.js';
import { parseProtobuf } from './protobuf.js';
import type { ParsedRequest } from './request.js';

/** The hard limit on a decompressed body, because a JSON body must fit in one string. */
export const MAX_REQUEST_BYTES = Math.min(constants.MAX_STRING_LENGTH, 500 * 2 ** 20);

/** Throws `BadRequest`, and nothing else, when the body as a whole cannot be read. */
export async function decode(payload: Payload, limit = MAX_REQUEST_BYTES): Promise<ParsedRequest & Decoded> {
  const bytes = await inflate(payload, limit);
  const parse = payload.format === 'json' ? parseJsonRequest : parseProtobuf;
  const { spans, logs, rejected, message } = parse(bytes, payload.signal);
  return { spans, logs, rejected, message, bytes: bytes.length };
}
