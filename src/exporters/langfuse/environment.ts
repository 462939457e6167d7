import { asText } from '../../lib/json.js';
import { isFromDataset, type Row } from '../../model/row.js';
import type { Span } from '../../model/span.js';
import { withAttribute } from '../channels/spans.js';

/** Where Langfuse looks for a trace's environment, best first. A score does not inherit it, and must be given the same. */
const KEYS = ['langfuse.environment', 'deployment.environment.name', 'deployment.environment'] as const;

/** As it was written: Langfuse rewrites a score's and a trace's alike. */
export function environmentOf(row: Row): string | undefined {
  if (row.environment === null || isFromDataset(row)) return row.environment ?? undefined;
  const { attributes } = row;
  return KEYS.map((key) => asText(attributes[key])).find(Boolean);
}

const MOST_REMEMBERED = 50_000;

/** Gives `fallback` to the spans of a trace that names no environment. Late spans go where their trace went. */
export function environmentGiver(fallback: string | undefined) {
  const elsewhere = new Map<string, string>();
  const namedBy = ({ attributes, origin }: Span) => attributes.text(...KEYS) ?? origin.resource.text(...KEYS);
  return (spans: readonly Span[]): readonly Span[] => {
    const traceId = spans[0]?.traceId;
    if (fallback === undefined || traceId === undefined) return spans;
    const named = spans.map(namedBy).find(Boolean);
    if (!named) return spans.map((span) => withAttribute(span, KEYS[0], elsewhere.get(traceId) ?? fallback));
    if (elsewhere.size >= MOST_REMEMBERED) elsewhere.clear();
    if (named !== fallback) elsewhere.set(traceId, named);
    return spans;
  };
}
