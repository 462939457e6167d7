import { messageOf } from '../lib/errors.js';
import type { Row } from '../model/row.js';
import type { SourceFile } from './files/syntax.js';
import type { ResolvedReadOptions } from './read-options.js';
import { DatasetReader, type ReadItem } from './reader.js';
import { LatestRevisions } from './revisions.js';
import { readRow } from './row.js';

export interface PlacedRow {
  readonly place: string;
  readonly row: Row;
}

export interface PlacedRecord {
  readonly place: string;
  readonly value: unknown;
}

export interface Dataset {
  readonly rows: readonly PlacedRow[];
  readonly problems: readonly string[];
  readonly notes: readonly string[];
}

/**
 * Reads all of a file's rows and problems into memory. A row without an id gets an empty one. `describeUnreadable`
 * words the problem when the file cannot be read at all.
 */
export function readDataset(
  source: SourceFile,
  describeUnreadable: (error: string) => string,
  reading?: ResolvedReadOptions,
): Dataset {
  const reader = new DatasetReader(reading, () => '');
  const items = [...reader.read(source), ...reader.finish()];
  const dataset = collect(items, describeUnreadable);
  if (!items.some((item) => 'telemetry' in item)) return dataset;
  // Making rows from spans needs a config: `normalize` shapes them, and `redact` must run before they are stored.
  const advice = `${source.name} holds spans. Make a dataset of them first: evalcol bootstrap FILE --reference`;
  return { ...dataset, problems: [advice, ...dataset.problems] };
}

/** Like `readDataset`, for records fetched from a platform. */
export function readRows(records: readonly PlacedRecord[]): Dataset {
  const items = records.map(({ place, value }) => {
    try {
      return { place, row: readRow(value) };
    } catch (error) {
      return { place, problem: messageOf(error) };
    }
  });
  return collect(items);
}

function collect(items: readonly ReadItem[], describeUnreadable = (error: string) => error): Dataset {
  const rows = items.filter((item) => 'row' in item);
  const latest = new LatestRevisions();
  for (const { row, revision } of rows) latest.note(row.id, revision);
  return {
    rows: rows.filter(({ row, revision }) => latest.stands(row.id, revision)),
    problems: items
      .filter((item) => 'problem' in item)
      .map(({ place, problem, isUnreadable }) => (isUnreadable ? describeUnreadable(problem) : `${place}: ${problem}`)),
    notes: items.filter((item) => 'note' in item).map(({ place, note }) => `${place}: ${note}`),
  };
}
