import { open } from 'node:fs/promises';
import type { IntakeRecord, Place } from './wal.js';
import { decodeRecord } from './record-format.js';

interface Stretch {
  readonly position: number;
  end: number;
  readonly places: Place[];
}

/** The records at these places of the segment that begins at `start`, by position. Neighbours share one read. */
export async function readRecords(
  path: string,
  start: number,
  places: readonly Place[],
): Promise<Map<number, IntakeRecord | undefined>> {
  const records = new Map<number, IntakeRecord | undefined>();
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

function inStretches(places: readonly Place[]): Stretch[] {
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
