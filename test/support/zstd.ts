/** Builds a zstd frame of raw blocks with no declared size, as a streaming encoder does (RFC 8878, section 3.1.1). */
export function streamedZstd(bytes) {
  const BLOCK = 2 ** 16;
  const parts = [Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0x58])];
  for (let from = 0; from < bytes.length; from += BLOCK) {
    const block = bytes.subarray(from, from + BLOCK);
    const header = Buffer.alloc(3);
    header.writeUIntLE((block.length << 3) | Number(from + BLOCK >= bytes.length), 0, 3);
    parts.push(header, block);
  }
  return Buffer.concat(parts);
}
