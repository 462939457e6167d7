import { open } from 'node:fs/promises';
import { decodeRecord } from './record-format.js';
import type { WalLocation, WalRecord } from './wal.js';

interface Stretch {
  readonly position: number;
  end: number;
  readonly places: WalLocation[];
}

/** The records at these places of the segment that begins at `start`, by position. Neighbours share one read. */
export async function readRecords(
  path: string,
  start: number,
  places: readonly WalLocation[],
): Promise<Map<number, WalRecord | undefined>> {
  const records = new Map<number, WalRecord | undefined>();
  const file = await open(path, 'r');
  try {
    for (const stretch of inStretches(places)) {
      const buffer = Buffer.allocUnsafe(stretch.end - stretch.position);
      const { bytesRead } = await file.read(buffer, 0, buffer.length, stretch.position - start);
      for (const { position } of stretch.places)
        records.set(position, decodeRecord(buffer.subarray(position - stretch.position, bytesRead), position)?.record);
    }
    return records;
  } finally {
    await file.close();
  }
}

function inStretches(places: readonly WalLocation[]): Stretch[] {
  const stretches: Stretch[] = [];
  for (const place of places.toSorted((a, b) => a.position - b.position)) {
    const last = stretches.at(-1);
    if (last && place.position <= last.end) {
      last.end = place.end;
      last.places.push(place);
    } else stretches.push({ position: place.position, end: place.end, places: [place] });
  }
  return stretches;
}
