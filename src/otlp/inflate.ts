import { gunzipSync, inflateRawSync, inflateSync } from 'node:zlib';
import type { Payload } from '../component/receiver.js';
import { formatSize } from '../component/settings.js';
import { codeOf, messageOf } from '../lib/errors.js';
import { BadRequest } from './request.js';

export function tooLarge(limit: number): BadRequest {
  return new BadRequest(
    `the body is over ${formatSize(limit)} once inflated. Send smaller batches, or raise the receiver's max_request_size`,
    'too_large',
  );
}

/** Inflating blocks the thread on purpose: one body at a time is what bounds its memory. */
export async function inflate({ body, compression }: Payload, limit: number): Promise<Buffer> {
  if (body.length > limit) throw tooLarge(limit);
  if (compression === 'none' || body.length === 0) return body;
  try {
    if (compression === 'zstd') return await unzstd(body, limit);
    if (compression === 'gzip') {
      // The trailer holds the inflated size: one chunk of that size is fastest and wastes nothing.
      const claimed = body.length > 4 ? body.readUInt32LE(body.length - 4) : 0;
      return gunzipSync(body, { maxOutputLength: limit, chunkSize: Math.min(claimed, limit) + 1024 });
    }
    // HTTP's "deflate" has a zlib header, which some clients leave out.
    const hasHeader = body.length > 2 && (body.readUInt8(0) & 0x0f) === 8 && body.readUInt16BE(0) % 31 === 0;
    return (hasHeader ? inflateSync : inflateRawSync)(body, { maxOutputLength: limit });
  } catch (error) {
    if (error instanceof BadRequest) throw error;
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(limit);
    throw new BadRequest(`the body is not valid ${compression} (${messageOf(error)})`);
  }
}

const ZSTD_MAGIC = 0xfd2fb528;
const ZSTD_DESTINATION_TOO_SMALL = 'code -70';

let zstd: Promise<typeof import('@bokuweb/zstd-wasm')> | undefined;

async function unzstd(body: Buffer, limit: number): Promise<Buffer> {
  // The library allocates whatever size the frame declares, so that is checked first.
  const declared = declaredSize(body);
  if (declared !== undefined && declared > limit) throw tooLarge(limit);
  zstd ??= import('@bokuweb/zstd-wasm').then((library) => library.init().then(() => library));
  const { decompress } = await zstd;
  try {
    const { buffer, byteOffset, length } = decompress(body, { defaultHeapSize: limit });
    return Buffer.from(buffer, byteOffset, length);
  } catch (error) {
    if (declared === undefined && messageOf(error).endsWith(ZSTD_DESTINATION_TOO_SMALL)) throw tooLarge(limit);
    throw new Error('it is corrupt, cut off or more than one frame');
  }
}

/** A frame's content size, if its header has one (RFC 8878, section 3.1.1.1). */
function declaredSize(frame: Buffer): number | undefined {
  if (frame.length < 6 || frame.readUInt32LE(0) !== ZSTD_MAGIC) throw new Error('incorrect header');
  const descriptor = frame.readUInt8(4);
  const singleSegment = (descriptor >> 5) & 1;
  const offset = 6 - singleSegment + ((1 << (descriptor & 3)) >> 1);
  const width = descriptor >> 6 === 0 ? singleSegment : 1 << (descriptor >> 6);
  if (width === 0) return undefined;
  return width === 8
    ? Number(frame.readBigUInt64LE(offset))
    : frame.readUIntLE(offset, width) + (width === 2 ? 256 : 0);
}
