import type { SpanOutline } from '../model/outline.js';
import { exportedRow, type Row } from '../model/row.js';
import type { Run } from '../model/run.js';
import { STATUS_ERROR } from '../model/span.js';

const MOST_SPANS = 500;
const LONGEST_ERROR = 500;
/** Tried in turn, until the content fits. */
const LONGEST_TEXTS = [Infinity, 4000, 200];

/** The text and the spans of a trace. */
export interface Content {
  readonly row: Omit<Row, 'spans'>;
  readonly spans: readonly SpanOutline[];
  readonly isClipped: boolean;
}

export const clip = (text: string, longest: number) => (text.length > longest ? `${text.slice(0, longest)}…` : text);

/** Give it a run that is masked already: a secret that was cut in two would not be found. Undefined if it cannot fit. */
export function encodeContent(run: Run, largest: number): string | undefined {
  const [row, spans] = [exportedRow(run.row), outline(run)];
  for (const longest of LONGEST_TEXTS) {
    const text = encodeWithin({ row, spans, isClipped: longest < Infinity }, longest, largest);
    if (text !== undefined) return text;
  }
  return undefined;
}

/** Goes no deeper once it is past `largest`, so that a huge trace does not hold up the others only to be dropped. */
function encodeWithin(content: Content, longest: number, largest: number): string | undefined {
  // Only what is sure to be written is taken off.
  let room = largest;
  const text = JSON.stringify(content, function (this: unknown, key, value: unknown) {
    if (value === undefined) return undefined;
    const kept = typeof value === 'string' ? clip(value, longest) : value;
    room -= (Array.isArray(this) ? 0 : key.length + '"":'.length) + (typeof kept === 'string' ? kept.length : 1);
    return room < 0 ? undefined : kept;
  });
  return room >= 0 && Buffer.byteLength(text) <= largest ? text : undefined;
}

export function outline({ row, spanRows }: Run): SpanOutline[] {
  const spans = row.spans.slice(0, MOST_SPANS);
  // A row for each span of a huge trace would hold up every other.
  const rows = row.spans.length <= MOST_SPANS ? spanRows() : [];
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
      error: failure === undefined ? null : clip(failure || 'failed', LONGEST_ERROR),
      facts: own?.kind === 'llm' || own?.kind === 'embedding' ? callFacts(own) : {},
    };
  });
}

function callFacts({ models: [model], usage, cost_usd }: Row) {
  const facts = { model, input_tokens: usage?.input_tokens, output_tokens: usage?.output_tokens, cost_usd };
  return Object.fromEntries(Object.entries(facts).filter(([, value]) => value != null));
}
