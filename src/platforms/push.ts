import pLimit from 'p-limit';
import type { PlacedRow } from '../datasets/rows-file.js';
import { ApiError } from '../http/api.js';
import { stringifyJson } from '../lib/exact-json.js';
import { isFields, sameJson } from '../lib/json.js';
import type { Row } from '../model/row.js';
import { containsFields, type DatasetHost, exampleId, exampleOf, inputsOf, type StoredExample } from './example.js';

export interface PushReport {
  created: number;
  updated: number;
  unchanged: number;
  /** The rows that the platform rejected. A rejection does not stop the other rows. */
  readonly refused: { readonly place: string; readonly reason: string }[];
}

/**
 * Creates or updates an example for each row. A row is identified by its id, else its `case_id`, else its input.
 * Nothing is deleted, and an answer key or metadata that only the platform has is kept.
 */
export async function pushRows(host: DatasetHost, name: string, rows: readonly PlacedRow[]): Promise<PushReport> {
  const dataset = (await host.find(name)) ?? (await host.create(name));
  const existing = new Map<string, StoredExample>();
  for await (const example of dataset.examples()) existing.set(example.id, example);

  const repeats = new Map<string, number>();
  const wanted = rows.map(({ place, row }) => {
    const case_id = row.case_id ?? (existing.has(row.id) ? null : row.id || null);
    const example = exampleOf({ ...row, case_id }, !row.error);
    const key = keyOf(row);
    const earlier = repeats.get(key) ?? 0;
    repeats.set(key, earlier + 1);
    // A file that was exported from this dataset has the platform's own ids.
    const id =
      earlier === 0 && existing.has(key) ? key : exampleId(dataset.id, earlier > 0 ? `${key}\n${earlier}` : key);
    return { place, example: { ...example, id } };
  });

  const report: PushReport = { created: 0, updated: 0, unchanged: 0, refused: [] };
  const limit = pLimit(4);
  await limit.map(wanted, async ({ place, example }) => {
    const known = existing.get(example.id);
    const outputs = example.outputs ?? known?.outputs ?? null;
    const isSame =
      known &&
      sameJson([known.inputs, known.outputs], [example.inputs, outputs]) &&
      containsFields(known.metadata, example.metadata);
    try {
      if (!known) await dataset.add(example);
      else if (!isSame)
        await dataset.update({ ...known, ...example, outputs, metadata: { ...known.metadata, ...example.metadata } });
      report[isSame ? 'unchanged' : known ? 'updated' : 'created']++;
    } catch (error) {
      if (error instanceof ApiError && error.kind === 'rejected') report.refused.push({ place, reason: error.message });
      else {
        limit.clearQueue();
        throw error;
      }
    }
  });
  return report;
}

export function keyOf(row: Row): string {
  return row.id || (row.case_id ?? stringifyJson(inputsOf(row), inKeyOrder));
}

function inKeyOrder(_key: string, value: unknown): unknown {
  return isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}
