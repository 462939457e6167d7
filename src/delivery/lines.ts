// Records wait on disk as JSON lines.

const NEWLINE = 10;

/** Some records, each ending with a line break, at `start..end` of a block that others may share. */
export interface Lines {
  readonly block: Buffer;
  readonly start: number;
  readonly end: number;
  readonly records: number;
}

export type ToLines = (records: readonly string[]) => Lines;

export const joinLines = (records: readonly string[]) => [...records, ''].join('\n');

/** In a block of their own. */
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

/** Runs of at most `most` records, each ending with the record that takes it to `size` bytes. */
export function inRuns(all: readonly Lines[], size: number, most: number): LineRun[] {
  let run = new LineRun();
  const runs = [run];
  for (const lines of all) {
    const fits = run.records + lines.records <= most && run.length + lines.end - lines.start < size;
    for (const some of fits ? [lines] : oneByOne(lines)) {
      run.add(some);
      if (run.records < most && run.length < size) continue;
      run = new LineRun();
      runs.push(run);
    }
  }
  return runs.filter(({ records }) => records > 0);
}

/** Lines that are to be joined. Neighbours in a block are copied as one. */
export class LineRun {
  records = 0;
  length = 0;
  readonly #stretches: { readonly block: Buffer; readonly start: number; end: number }[] = [];

  add({ block, start, end, records }: Lines): void {
    const last = this.#stretches.at(-1);
    if (last?.block === block && last.end === start) last.end = end;
    else this.#stretches.push({ block, start, end });
    this.records += records;
    this.length += end - start;
  }

  join(): Buffer {
    return Buffer.concat(this.#stretches.map(({ block, start, end }) => block.subarray(start, end)));
  }
}

function oneByOne({ block, start: first, end: last }: Lines): Lines[] {
  const lines: Lines[] = [];
  for (let start = first, end = first; start < last; start = end) {
    end = block.indexOf(NEWLINE, start) + 1;
    lines.push({ block, start, end, records: 1 });
  }
  return lines;
}
