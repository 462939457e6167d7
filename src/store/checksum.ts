import { crc32 } from '@node-rs/crc32';

// A stored value is followed by the CRC-32 of its key and itself, little-endian, and then by two bytes of 0xFF. UTF-8
// never has that byte, so even with one of the two damaged, the value is not mistaken for the text of an earlier format.
// A value that is stored twice is two of these in a row.

const TRAILER_BYTES = 6;
const END = 0xffff;

export const checksumOf = (key: string, value: Buffer) => crc32(value, crc32(key));

export function withChecksum(key: string, value: Buffer, isStoredTwice = false): Buffer {
  const length = value.length + TRAILER_BYTES;
  const stored = Buffer.allocUnsafe(isStoredTwice ? 2 * length : length);
  value.copy(stored);
  stored.writeUInt32LE(checksumOf(key, value), value.length);
  stored.writeUInt16LE(END, length - 2);
  if (isStoredTwice) stored.copyWithin(length, 0, length);
  return stored;
}

/** Returns the value if a copy of it matches its checksum. `isIntact` says whether every copy does. */
export function verified(key: string, stored: Buffer): { value: Buffer; isIntact: boolean } | undefined {
  const only = verifiedCopy(key, stored);
  if (only) return { value: only, isIntact: true };
  const half = stored.length >> 1;
  const [first, second] = [stored.subarray(0, half), stored.subarray(half)];
  const value = verifiedCopy(key, first) ?? verifiedCopy(key, second);
  return value && { value, isIntact: first.equals(second) };
}

function verifiedCopy(key: string, copy: Buffer): Buffer | undefined {
  const length = copy.length - TRAILER_BYTES;
  if (length < 0 || copy.readUInt16LE(copy.length - 2) !== END) return undefined;
  const value = copy.subarray(0, length);
  return copy.readUInt32LE(length) === checksumOf(key, value) ? value : undefined;
}
