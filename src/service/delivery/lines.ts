// Records wait on disk as JSON lines.

const NEWLINE = 10;

/** Some records as one text, with a line break between them. */
export interface Lines {
  readonly text: string;
  readonly records: number;
}

export const oneLine = (text: string): Lines => ({ text, records: 1 });

/** Each is written straight to its place: one large string would be a mapping of its own to make and free. */
export function joinLines(lines: readonly string[]): Buffer {
  const bytes = Buffer.allocUnsafe(lines.reduce((length, line) => length + Buffer.byteLength(line) + 1, 0));
  let at = 0;
  for (const line of lines) {
    at += bytes.write(line, at);
    bytes[at++] = NEWLINE;
  }
  return bytes;
}

export function splitLines(lines: Buffer): string[] {
  return lines.toString().split('\n').slice(0, -1);
}

export function countLines(lines: Buffer): number {
  let count = 0;
  for (let at = lines.indexOf(NEWLINE); at >= 0; at = lines.indexOf(NEWLINE, at + 1)) count++;
  return count;
}

/** Runs of at most `most` records, each ending with the record that takes it to `characters`. */
export function* inRuns(all: readonly Lines[], characters: number, most: number) {
  let run = { texts: [] as string[], records: 0, length: 0 };
  for (const lines of all) {
    const fits = run.records + lines.records <= most && run.length + lines.text.length < characters;
    for (const { text, records } of fits ? [lines] : lines.text.split('\n').map(oneLine)) {
      run.texts.push(text);
      run.records += records;
      run.length += text.length;
      if (run.records < most && run.length < characters) continue;
      yield run;
      run = { texts: [], records: 0, length: 0 };
    }
  }
  if (run.records > 0) yield run;
}
