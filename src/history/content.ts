import { stringifyJson } from '../lib/exact-json.js';
import { lazy } from '../lib/memo.js';
import type { SpanOutline } from '../model/outline.js';
import type { Provenance } from '../model/provenance.js';
import { exportedRow, type Row } from '../model/row.js';
import type { Run } from '../model/run.js';
import { STATUS_ERROR } from '../model/span.js';

const MAX_SPANS = 500;
const MAX_ERROR_LENGTH = 500;
/** Each string is clipped to these lengths in turn, until the content fits. */
const TEXT_LIMITS = [Infinity, 4000, 200];

/** The text and the spans of a trace. */
export interface Content {
  readonly row: Omit<Row, 'spans'>;
  readonly spans: readonly SpanOutline[];
  readonly provenance?: Provenance | undefined;
  readonly isClipped: boolean;
}

export const clip = (text: string, maxLength: number) =>
  text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;

/** The run must be masked already, because a clipped secret would not be found. Returns undefined if it cannot fit. */
export function encodeContent(run: Run, maxBytes: number): string | undefined {
  const row = exportedRow(run.row);
  // These two analyse the trace again, which is wasted if the row alone does not fit.
  const [spans, provenance] = [lazy(() => outline(run)), lazy(() => run.provenance?.())];
  for (const maxLength of TEXT_LIMITS) {
    const content: Content = {
      row,
      get spans() {
        return spans();
      },
      get provenance() {
        return provenance();
      },
      isClipped: maxLength < Infinity,
    };
    const text = encodeWithin(content, maxLength, maxBytes);
    if (text !== undefined) return text;
  }
  return undefined;
}

/** Stops encoding once it is past `maxBytes`, so that a huge trace does not delay the others only to be dropped. */
function encodeWithin(content: Content, maxLength: number, maxBytes: number): string | undefined {
  // `room` is an upper bound, so the exact size is checked at the end.
  let room = maxBytes;
  function clipped(this: unknown, key: string, value: unknown) {
    if (value === undefined) return undefined;
    const kept = typeof value === 'string' ? clip(value, maxLength) : value;
    const length = typeof kept === 'object' ? 1 : String(kept).length;
    room -= (Array.isArray(this) ? 0 : key.length + '"":'.length) + length;
    // Only an exception keeps `JSON.stringify` from visiting the rest of a long list.
    if (room < 0) throw new RangeError('the content is too large');
    return kept;
  }
  try {
    const text = stringifyJson(content, clipped);
    return Buffer.byteLength(text) <= maxBytes ? text : undefined;
  } catch (error) {
    if (room < 0) return undefined;
    throw error;
  }
}

export function outline({ row, spanRows }: Run): SpanOutline[] {
  const spans = row.spans.slice(0, MAX_SPANS);
  // Building a row for each span of a huge trace would delay every other trace.
  const rows = row.spans.length <= MAX_SPANS ? spanRows() : [];
  const [origin = 0n] = spans.flatMap(({ start }) => start || []).sort((a, b) => Number(a - b));
  const between = (from: bigint, to: bigint) => (from === 0n || to < from ? 0 : Number((to - from) / 1000n) / 1000);
  return spans.map((span, index) => {
    const own = rows[index];
    const failure =
      own?.errors.find(({ span_id }) => span_id === span.spanId)?.message ??
      (span.statusCode === STATUS_ERROR ? span.statusMessage : undefined);
    return {
      span_id: span.spanId,
      parent_span_id: span.parentSpanId || null,
      name: span.name,
      kind: !own || own.kind === 'session' ? null : own.kind,
      start_ms: between(origin, span.start),
      duration_ms: between(span.start, span.end),
      error: failure === undefined ? null : clip(failure || 'failed', MAX_ERROR_LENGTH),
      facts: own?.kind === 'llm' || own?.kind === 'embedding' ? callFacts(own) : {},
    };
  });
}

function callFacts({ models: [model], usage, cost_usd }: Row) {
  const facts = { model, input_tokens: usage?.input_tokens, output_tokens: usage?.output_tokens, cost_usd };
  return Object.fromEntries(Object.entries(facts).filter(([, value]) => value != null));
}
