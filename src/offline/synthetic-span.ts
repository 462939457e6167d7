import { Attributes, type AttributeValue } from '../model/attributes.js';
import { type Span, STATUS_ERROR } from '../model/span.js';

/** Builds a span that no SDK sent, such as the root of an experiment's run. */
export function syntheticSpan(
  fields: Pick<Span, 'traceId' | 'spanId' | 'parentSpanId' | 'name' | 'start' | 'end'>,
  attributes: Record<string, AttributeValue>,
  resource: Attributes,
  error: string | undefined,
): Span {
  return {
    ...fields,
    kind: 1,
    attributes: Attributes.from(attributes),
    droppedAttributes: 0,
    events: [],
    links: [],
    traceState: '',
    statusCode: error === undefined ? 0 : STATUS_ERROR,
    statusMessage: error ?? '',
    flags: 0,
    origin: { resource, scope: 'evalcol', scopeVersion: '', scopeAttributes: Attributes.none },
  };
}
