const MINUTE = 60_000;
let minute = Number.NaN;
let upToSeconds = '';

/** A faster `toISOString` for whole milliseconds. It reuses the text of the minute, which consecutive times mostly share. */
export function isoTime(time: number): string {
  const start = Math.floor(time / MINUTE) * MINUTE;
  if (start !== minute) {
    upToSeconds = new Date(start).toISOString().slice(0, -'00.000Z'.length);
    minute = start;
  }
  const digits = String(100_000 + time - start);
  return `${upToSeconds}${digits.slice(1, 3)}.${digits.slice(3)}Z`;
}
