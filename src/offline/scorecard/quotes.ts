import { lazy } from '../../lib/memo.js';
import { ENTITIES } from '../../lib/personal-data.js';
import type { Row } from '../../model/row.js';
import type { Score } from '../../model/score.js';
import { Masker } from '../../processors/redact/masker.js';
import { excerpt } from '../format.js';
import type { QuotedScore } from './scorecard.js';

const MAX_QUOTE_CHARS = 2000;
const MAX_ID_CHARS = 200;

const personalData = lazy(() => new Masker(ENTITIES, []));

/** Prepares a row's text for a report. */
export type Quote = (text: string | null) => string | null;

export const quoteUnmasked: Quote = (text) => text && excerpt(text, MAX_QUOTE_CHARS);

/** Masks a row that failed `pii`, so that the report does not repeat the leak even if the pipeline has no `redact`. */
export const quoteMasked: Quote = (text) => quoteUnmasked(text && personalData().text(text));

export function quoteScore(
  { row_id, span_id, value, comment }: Pick<Score, 'row_id' | 'span_id' | 'value' | 'comment'>,
  row: Pick<Row, 'case_id' | 'input' | 'output'> | undefined,
  quote: Quote,
): QuotedScore {
  return {
    row_id: excerpt(row_id, MAX_ID_CHARS),
    case_id: row?.case_id ? excerpt(row.case_id, MAX_ID_CHARS) : null,
    span_id,
    value: typeof value === 'string' ? quote(value) : value,
    reason: quote(comment),
    input: quote(row?.input ?? null),
    output: quote(row?.output ?? null),
  };
}
