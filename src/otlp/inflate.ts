import { gunzipSync, inflateRawSync, inflateSync } from 'node:zlib';
import type { Payload } from '../component/receiver.js';
import { formatSize } from '../component/settings.js';
import { codeOf, messageOf } from '../lib/errors.js';
import { lazy } from '../lib/memo.js';
import { BadRequest } from './request.js';

export function tooLarge(limit: number): BadRequest {
  return new BadRequest(
    `the body is over ${formatSize(limit)} once inflated. Send smaller batches, or raise the receiver's max_request_size`,
    'too_large',
  );
}

/** Decompresses a body. This blocks the thread on purpose, because one body at a time bounds the memory used. */
export async function inflate({ body, compression }: Payload, limit: number): Promise<Buffer> {
  if (body.length > limit) throw tooLarge(limit);
  if (compression === 'none' || body.length === 0) return body;
  try {
    if (compression === 'zstd') return await unzstd(body, limit);
    if (compression === 'gzip') {
      // The gzip trailer holds the inflated size. One output chunk of that size is fastest and wastes no memory.
      const claimed = body.length > 4 ? body.readUInt32LE(body.length - 4) : 0;
      return gunzipSync(body, { maxOutputLength: limit, chunkSize: Math.min(claimed, limit) + 1024 });
    }
    // OTLP SDKs send the zlib header. But the WAL stores bodies still compressed, and may hold acknowledged ones
    // without it.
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

const zstd = lazy(() => import('@bokuweb/zstd-wasm').then((library) => library.init().then(() => library)));

async function unzstd(body: Buffer, limit: number): Promise<Buffer> {
  // The library allocates whatever size the frame declares, so that is checked first.
  const declared = declaredSize(body);
  if (declared !== undefined && declared > limit) throw tooLarge(limit);
  const { decompress } = await zstd();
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
