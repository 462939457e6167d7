const BLOCK_BYTES = 256 * 1024;

/**
 * Writes texts side by side into blocks, to wait outside the JavaScript heap, which copies what it holds twice and may grow
 * to several times that. They leave in about the order that they came, and a block is garbage once its last has.
 */
export function stowage(): (text: string) => Buffer {
  let block = Buffer.alloc(0);
  let filled = 0;
  return (text) => {
    const length = Buffer.byteLength(text);
    if (filled + length > block.length) {
      block = Buffer.allocUnsafeSlow(Math.max(BLOCK_BYTES, length));
      filled = 0;
    }
    filled += block.write(text, filled);
    return block.subarray(filled - length, filled);
  };
}
