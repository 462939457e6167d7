// Records are encoded as JSON lines before they are queued, and stay so until a channel reads them.

const NEWLINE = 10;

/** Encoded records at `start..end` of a buffer that other records may share. Each ends with a line break. */
export interface Lines {
  readonly block: Buffer;
  readonly start: number;
  readonly end: number;
  readonly records: number;
}

export type ToLines = (records: readonly string[]) => Lines;

export const joinLines = (records: readonly string[]) => [...records, ''].join('\n');

/** Puts the records in a buffer of their own. */
export function linesOf(records: readonly string[]): Lines {
  const block = Buffer.from(joinLines(records));
  return { block, start: 0, end: block.length, records: records.length };
}

export function splitLines(lines: Buffer): string[] {
  return lines.toString().split('\n').slice(0, -1);
}

export function countLines(lines: Buffer): number {
  let count = 0;
  for (let at = lines.indexOf(NEWLINE); at >= 0; at = lines.indexOf(NEWLINE, at + 1)) count++;
  return count;
}

/** Copies records, in order, into new buffers. A buffer ends with the record that takes it to either limit. */
export function repack(all: readonly Lines[], maxBytes: number, maxRecords: number): Lines[] {
  const packed: Lines[] = [];
  let ranges: { readonly block: Buffer; readonly start: number; end: number }[] = [];
  let [bytes, records] = [0, 0];
  const flush = () => {
    const block = Buffer.concat(ranges.map((range) => range.block.subarray(range.start, range.end)));
    packed.push({ block, start: 0, end: bytes, records });
    [ranges, bytes, records] = [[], 0, 0];
  };
  for (const lines of all) {
    const fits = records + lines.records <= maxRecords && bytes + lines.end - lines.start < maxBytes;
    for (const { block, start, end, records: count } of fits ? [lines] : oneByOne(lines)) {
      // Adjacent ranges of one buffer are copied together.
      const last = ranges.at(-1);
      if (last?.block === block && last.end === start) last.end = end;
      else ranges.push({ block, start, end });
      bytes += end - start;
      records += count;
      if (records >= maxRecords || bytes >= maxBytes) flush();
    }
  }
  if (records > 0) flush();
  return packed;
}

function oneByOne({ block, start: first, end: last }: Lines): Lines[] {
  const lines: Lines[] = [];
  for (let start = first, end = first; start < last; start = end) {
    end = block.indexOf(NEWLINE, start) + 1;
    lines.push({ block, start, end, records: 1 });
  }
  return lines;
}
