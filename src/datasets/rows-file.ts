import { messageOf } from '../lib/errors.js';
import type { Row } from '../model/row.js';
import type { SourceFile } from './files/syntax.js';
import { type Item, Reader } from './reader.js';
import type { Reading } from './reading.js';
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
 * The rows of a whole file, and every mistake in it. A row with no id of its own has an empty one. `unreadable` words
 * a file that cannot be read at all.
 */
export function readDataset(
  source: SourceFile,
  describeUnreadable: (error: string) => string,
  reading?: Reading,
): Dataset {
  const reader = new Reader(reading, () => '');
  const items = [...reader.read(source), ...reader.finish()];
  const dataset = collect(items, describeUnreadable);
  if (!items.some((item) => 'telemetry' in item)) return dataset;
  // Rows from spans depend on a config's `normalize`, and must pass its `redact` before they are kept anywhere.
  const advice = `${source.name} holds spans. Make a dataset of them first: evalcol bootstrap FILE --reference`;
  return { ...dataset, problems: [advice, ...dataset.problems] };
}

/** The same for records that came from a platform. */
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

function collect(items: readonly Item[], describeUnreadable = (error: string) => error): Dataset {
  return {
    rows: items.filter((item) => 'row' in item),
    problems: items
      .filter((item) => 'problem' in item)
      .map(({ place, problem, isUnreadable }) => (isUnreadable ? describeUnreadable(problem) : `${place}: ${problem}`)),
    notes: items.filter((item) => 'note' in item).map(({ place, note }) => `${place}: ${note}`),
  };
}
