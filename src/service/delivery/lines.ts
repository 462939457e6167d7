// Records wait on disk as JSON lines.

const NEWLINE = 10;

export function joinLines(lines: readonly string[]): Buffer {
  return Buffer.from([...lines, ''].join('\n'));
}

export function splitLines(lines: Buffer): string[] {
  return lines.toString().split('\n').slice(0, -1);
}

export function countLines(lines: Buffer): number {
  let count = 0;
  for (let at = lines.indexOf(NEWLINE); at >= 0; at = lines.indexOf(NEWLINE, at + 1)) count++;
  return count;
}

/** Runs of at most `most` lines, each ending with the line that takes it to `characters`. */
export function* inRuns(lines: readonly string[], characters: number, most: number): Iterable<readonly string[]> {
  for (let from = 0, to = 0; from < lines.length; from = to) {
    for (let length = 0; to < lines.length && (to === from || (length < characters && to - from < most)); to++)
      length += lines[to]?.length ?? 0;
    yield lines.slice(from, to);
  }
}
