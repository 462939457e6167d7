import type { Write } from '../store/state.js';

// A commit is encoded as its writes in order. Each write is the key's length and the value's length (-1 for a deletion)
// as little-endian 32-bit integers, followed by the key and the value.

const HEADER_BYTES = 8;

export function encodeWrites(writes: readonly Write[]): Buffer {
  const sizeOf = ({ key, value }: Write) => HEADER_BYTES + Buffer.byteLength(key) + (value?.length ?? 0);
  const bytes = Buffer.allocUnsafe(writes.reduce((sum, write) => sum + sizeOf(write), 0));
  let at = 0;
  for (const { key, value } of writes) {
    const keyLength = bytes.write(key, at + HEADER_BYTES);
    bytes.writeInt32LE(keyLength, at);
    bytes.writeInt32LE(value?.length ?? -1, at + 4);
    at += HEADER_BYTES + keyLength;
    at += value?.copy(bytes, at) ?? 0;
  }
  return bytes;
}

/** Returns undefined if the lengths do not fit the bytes. */
export function decodeWrites(bytes: Buffer): Write[] | undefined {
  const writes: Write[] = [];
  for (let at = 0; at < bytes.length; ) {
    if (at + HEADER_BYTES > bytes.length || bytes.readInt32LE(at) < 0) return undefined;
    const valueStart = at + HEADER_BYTES + bytes.readInt32LE(at);
    const valueLength = bytes.readInt32LE(at + 4);
    const key = bytes.toString('utf8', at + HEADER_BYTES, valueStart);
    at = valueStart + Math.max(0, valueLength);
    if (at > bytes.length) return undefined;
    writes.push(valueLength < 0 ? { key } : { key, value: bytes.subarray(valueStart, at) });
  }
  return writes;
}
