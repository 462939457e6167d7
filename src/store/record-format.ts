// Node 20's own checksum is a third as fast, and every byte that arrives goes through it.
import { crc32 } from '@node-rs/crc32';
import type { WalRecord } from './wal.js';

// A record of the write-ahead log, little-endian:
//
//   0  "ECOL"       4  CRC-32 of all that follows    8  position (f64)
//  16  meta length 20  body length                  24  meta (JSON), then the body as it arrived
//
// The mark lets reading resume after damage. The position tells a record from a copy of one inside a body.

export const MARK = Buffer.from('ECOL');
const HEADER_BYTES = 24;

type Meta = Omit<WalRecord, 'body'>;

/** Encodes everything that comes before the record's body. */
export function encodeHeader(record: WalRecord, position: number): Buffer {
  const { signal, format, compression, receiver, receivedAt, body } = record;
  const text = JSON.stringify({ signal, format, compression, receiver, receivedAt } satisfies Meta);
  const header = Buffer.allocUnsafe(HEADER_BYTES + Buffer.byteLength(text));
  MARK.copy(header);
  header.writeDoubleLE(position, 8);
  header.writeUInt32LE(header.length - HEADER_BYTES, 16);
  header.writeUInt32LE(body.length, 20);
  header.write(text, HEADER_BYTES);
  header.writeUInt32LE(crc32(body, crc32(header.subarray(8))), 4);
  return header;
}

/** The record at the start of `bytes` and its length, if it is whole and belongs at `position`. */
export function decodeRecord(bytes: Buffer, position: number): { record: WalRecord; length: number } | undefined {
  if (bytes.length < HEADER_BYTES || bytes.readDoubleLE(8) !== position) return undefined;
  const bodyStart = HEADER_BYTES + bytes.readUInt32LE(16);
  const length = bodyStart + bytes.readUInt32LE(20);
  if (length > bytes.length || crc32(bytes.subarray(8, length)) !== bytes.readUInt32LE(4)) return undefined;
  const meta = JSON.parse(bytes.toString('utf8', HEADER_BYTES, bodyStart)) as Meta;
  return { record: Object.assign(meta, { body: bytes.subarray(bodyStart, length) }), length };
}
