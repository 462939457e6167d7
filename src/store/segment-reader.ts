import { open } from 'node:fs/promises';
import { decodeRecord } from './record-format.js';
import type { WalLocation, WalRecord } from './wal.js';

interface ReadRange {
  readonly position: number;
  end: number;
  readonly locations: WalLocation[];
}

/** The records at these locations of the segment that begins at `start`, by position. Adjacent records share one read. */
export async function readRecords(
  path: string,
  start: number,
  locations: readonly WalLocation[],
): Promise<Map<number, WalRecord | undefined>> {
  const records = new Map<number, WalRecord | undefined>();
  const file = await open(path, 'r');
  try {
    for (const range of toRanges(locations)) {
      const buffer = Buffer.allocUnsafe(range.end - range.position);
      const { bytesRead } = await file.read(buffer, 0, buffer.length, range.position - start);
      for (const { position } of range.locations)
        records.set(position, decodeRecord(buffer.subarray(position - range.position, bytesRead), position)?.record);
    }
    return records;
  } finally {
    await file.close();
  }
}

/** Reads part of a file. The result is shorter if the file ends sooner. */
export async function readRange(path: string, offset: number, length: number): Promise<Buffer> {
  const file = await open(path, 'r');
  try {
    const buffer = Buffer.allocUnsafe(length);
    return buffer.subarray(0, (await file.read(buffer, 0, length, offset)).bytesRead);
  } finally {
    await file.close();
  }
}

function toRanges(locations: readonly WalLocation[]): ReadRange[] {
  const ranges: ReadRange[] = [];
  for (const location of locations.toSorted((a, b) => a.position - b.position)) {
    const last = ranges.at(-1);
    if (last && location.position <= last.end) {
      last.end = location.end;
      last.locations.push(location);
    } else ranges.push({ position: location.position, end: location.end, locations: [location] });
  }
  return ranges;
}
