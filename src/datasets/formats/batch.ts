import { asFields, asNumber, dig, type Fields } from '../../lib/json.js';
import type { Format, FormatResult } from './format.js';
import { type LoggedCall, recordOfCall } from './model-call.js';

interface BatchCall {
  readonly place: string;
  request?: Fields;
  result?: Omit<LoggedCall, 'request'>;
}

/** A result line has `response` and `error` at OpenAI, and `result` at Anthropic. */
function resultIn({ response, error, result }: Fields): BatchCall['result'] {
  const outcome = dig(result, 'type');
  if (outcome) return { response: dig(result, 'message'), error: outcome === 'succeeded' ? undefined : outcome };
  const status = asNumber(dig(response, 'status_code'));
  if (status === undefined && !error) return undefined;
  return { response: dig(response, 'body'), error: error || ((status ?? 0) >= 400 ? `HTTP ${status}` : undefined) };
}

const requestIn = ({ body, params }: Fields) => asFields(body ?? params);

/** The files of OpenAI's Batch API and Anthropic's Message Batches. Requests and results are joined by `custom_id`. */
export const batch: Format = {
  names: ['openai', 'anthropic'],
  matches: (record) =>
    record.custom_id != null && !('request' in record) && (requestIn(record) ?? resultIn(record)) !== undefined,
  createReader() {
    const entries = new Map<unknown, BatchCall>();
    return {
      read(record, place) {
        const entry = entries.get(record.custom_id) ?? { place };
        const [request, result] = [requestIn(record), resultIn(record)];
        if ((request && entry.request) || (result && entry.result))
          throw new Error('an earlier line has the same custom_id. Read one batch at a time');
        entries.set(record.custom_id, { ...entry, ...(request && { request }), ...(result && { result, place }) });
        return [];
      },
      *finish() {
        for (const [id, entry] of entries) yield { place: entry.place, build: () => rowOf(id, entry) };
      },
    };
  },
};

function rowOf(id: unknown, { request, result }: BatchCall): FormatResult {
  const response = result?.response;
  const call = recordOfCall({ request, response, error: result?.error });
  return { row: { ...call, id, service_tier: 'batch' }, source: { request, response } };
}
