// Records wait on disk as JSON lines.

const NEWLINE = 10;

/** Some records, each ending with a line break. */
export interface Lines {
  readonly bytes: Buffer;
  readonly records: number;
}

export type ToBytes = (text: string) => Buffer;

export function linesOf(records: readonly string[], toBytes: ToBytes = Buffer.from): Lines {
  return { bytes: toBytes([...records, ''].join('\n')), records: records.length };
}

export function splitLines(lines: Buffer): string[] {
  return lines.toString().split('\n').slice(0, -1);
}

export function countLines(lines: Buffer): number {
  let count = 0;
  for (let at = lines.indexOf(NEWLINE); at >= 0; at = lines.indexOf(NEWLINE, at + 1)) count++;
  return count;
}

/** Runs of at most `most` records, each ending with the record that takes it to `size` bytes. */
export function* inRuns(all: readonly Lines[], size: number, most: number) {
  let run = { pieces: [] as Buffer[], records: 0, length: 0 };
  for (const lines of all) {
    const fits = run.records + lines.records <= most && run.length + lines.bytes.length < size;
    for (const { bytes, records } of fits ? [lines] : oneByOne(lines.bytes)) {
      run.pieces.push(bytes);
      run.records += records;
      run.length += bytes.length;
      if (run.records < most && run.length < size) continue;
      yield run;
      run = { pieces: [], records: 0, length: 0 };
    }
  }
  if (run.records > 0) yield run;
}

function oneByOne(bytes: Buffer): Lines[] {
  const lines: Lines[] = [];
  for (let start = 0, end = bytes.indexOf(NEWLINE); end >= 0; start = end + 1, end = bytes.indexOf(NEWLINE, start))
    lines.push({ bytes: bytes.subarray(start, end + 1), records: 1 });
  return lines;
}
