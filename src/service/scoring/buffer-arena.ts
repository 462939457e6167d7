import { joinLines, type ToLines } from '../../delivery/lines.js';

const BLOCK_BYTES = 256 * 1024;
/** The most UTF-8 bytes that one unit of a string's length can take. */
const MAX_BYTES_PER_UNIT = 3;

/**
 * Returns a function that writes records side by side into large buffers, so that they wait outside the JavaScript heap.
 * The heap would copy them twice and grow to several times their size. A buffer is freed when its last record has left.
 */
export function bufferArena(): ToLines {
  let block = Buffer.alloc(0);
  let filled = 0;
  return (records) => {
    const text = joinLines(records);
    const room = block.length - filled;
    if (MAX_BYTES_PER_UNIT * text.length > room && Buffer.byteLength(text) > room) {
      block = Buffer.allocUnsafeSlow(Math.max(BLOCK_BYTES, Buffer.byteLength(text)));
      filled = 0;
    }
    const start = filled;
    filled += block.write(text, start);
    return { block, start, end: filled, records: records.length };
  };
}
