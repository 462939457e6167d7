import { lazy } from '../../lib/memo.js';
import { ENTITIES } from '../../lib/personal-data.js';
import type { Row } from '../../model/row.js';
import type { Score } from '../../model/score.js';
import { Masker } from '../../processors/redact/masker.js';
import { excerpt } from '../figures.js';
import type { Finding } from './scorecard.js';

const LONGEST_QUOTE = 2000;
const LONGEST_ID = 200;

const personalData = lazy(() => new Masker(ENTITIES, []));

/** Text from a row, as a report may show it. */
export type Quote = (text: string | null) => string | null;

export const quoteAsItIs: Quote = (text) => text && excerpt(text, LONGEST_QUOTE);

/** For a row that failed `pii`: a report of a leak must not repeat it, even where the pipeline has no `redact`. */
export const quoteMasked: Quote = (text) => quoteAsItIs(text && personalData().text(text));

export function findingOf(
  { row_id, span_id, value, comment }: Pick<Score, 'row_id' | 'span_id' | 'value' | 'comment'>,
  row: Pick<Row, 'case_id' | 'input' | 'output'> | undefined,
  quote: Quote,
): Finding {
  return {
    row_id: excerpt(row_id, LONGEST_ID),
    case_id: row?.case_id ? excerpt(row.case_id, LONGEST_ID) : null,
    span_id,
    value: typeof value === 'string' ? quote(value) : value,
    reason: quote(comment),
    input: quote(row?.input ?? null),
    output: quote(row?.output ?? null),
  };
}
