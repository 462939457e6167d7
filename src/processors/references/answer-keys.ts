import { ownAnswerKey } from '../../datasets/answer-key.js';
import type { PlacedRow } from '../../datasets/rows-file.js';
import { type Fields, sameJson } from '../../lib/json.js';
import type { Row } from '../../model/row.js';

/** The keys by which a row can be matched to its reference. */
export const MATCH_KEYS = {
  case_id: (row: Row) => row.case_id,
  input: (row: Row) => row.input?.normalize('NFC').toLowerCase().replace(/\s+/g, ' ').trim() || null,
};

export interface Reference {
  readonly place: string;
  readonly case_id: string | null;
  readonly input: string | null;
  readonly expected: Fields;
}

/** Converts a dataset's rows to references. Rows with no answer key are left out. */
export function referencesIn(rows: readonly PlacedRow[]): Reference[] {
  return rows.flatMap(({ place, row }) => {
    const { inputs, metadata } = row;
    const key = row.expected ?? ownAnswerKey(row);
    if (Object.keys(key).length === 0) return [];
    const expected = { ...(inputs && { inputs }), ...(Object.keys(metadata).length > 0 && { metadata }), ...key };
    return { place, case_id: row.case_id ?? (row.id || null), input: MATCH_KEYS.input(row), expected };
  });
}

/** Indexes answer keys by `key`. Rows that share a value are merged, or map to null if their answers conflict. */
export function indexBy(references: readonly Reference[], key: keyof typeof MATCH_KEYS): Map<string, Fields | null> {
  const index = new Map<string, Fields | null>();
  for (const { [key]: value, expected } of references) {
    if (value === null) continue;
    const known = index.get(value);
    if (known === null) continue;
    const answerFields = Object.keys(expected).filter((field) => field !== 'inputs' && field !== 'metadata');
    const conflicts = known && answerFields.some((field) => field in known && !sameJson(known[field], expected[field]));
    index.set(value, conflicts ? null : { ...expected, ...known });
  }
  return index;
}
