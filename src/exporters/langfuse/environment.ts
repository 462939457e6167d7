import { asText } from '../../lib/json.js';
import { isFromDataset, type Row } from '../../model/row.js';
import type { Span } from '../../model/span.js';
import { withAttribute } from '../channels/spans.js';

/** Langfuse takes a trace's environment from the first of these. A score does not inherit it, so we must send it too. */
const KEYS = ['langfuse.environment', 'deployment.environment.name', 'deployment.environment'] as const;

/** Returns the environment as the span spelled it. Langfuse normalizes a score's and a trace's in the same way. */
export function environmentOf(row: Row): string | undefined {
  if (row.environment === null || isFromDataset(row)) return row.environment ?? undefined;
  const { attributes } = row;
  return KEYS.map((key) => asText(attributes[key])).find(Boolean);
}

const MAX_REMEMBERED = 50_000;

/** Returns a function that sets `fallback` on traces that name no environment. Late spans get their trace's environment. */
export function environmentSetter(fallback: string | undefined) {
  const environmentByTrace = new Map<string, string>();
  const namedBy = ({ attributes, origin }: Span) => attributes.text(...KEYS) ?? origin.resource.text(...KEYS);
  return (spans: readonly Span[]): readonly Span[] => {
    const traceId = spans[0]?.traceId;
    if (fallback === undefined || traceId === undefined) return spans;
    const named = spans.map(namedBy).find(Boolean);
    if (!named) return spans.map((span) => withAttribute(span, KEYS[0], environmentByTrace.get(traceId) ?? fallback));
    if (environmentByTrace.size >= MAX_REMEMBERED) environmentByTrace.clear();
    if (named !== fallback) environmentByTrace.set(traceId, named);
    return spans;
  };
}
