import { joinLines, type ToLines } from '../../delivery/lines.js';

const BLOCK_BYTES = 256 * 1024;
/** In UTF-8, for one unit of a string's length. */
const MOST_BYTES_PER_UNIT = 3;

/**
 * Writes lines side by side into blocks, to wait outside the JavaScript heap, which copies what it holds twice and may grow
 * to several times that. They leave in about the order that they came, and a block is garbage once its last has.
 */
export function stowage(): ToLines {
  let block = Buffer.alloc(0);
  let filled = 0;
  return (records) => {
    const text = joinLines(records);
    const room = block.length - filled;
    if (MOST_BYTES_PER_UNIT * text.length > room && Buffer.byteLength(text) > room) {
      block = Buffer.allocUnsafeSlow(Math.max(BLOCK_BYTES, Buffer.byteLength(text)));
      filled = 0;
    }
    const start = filled;
    filled += block.write(text, start);
    return { block, start, end: filled, records: records.length };
  };
}
