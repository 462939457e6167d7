import { asNumber, structured } from '../../lib/json.js';
import { parsePython } from '../../payloads/python-literal.js';
import { type Format, statelessReader } from './format.js';
import { type PlainSpan, readTime, spansResult, syntheticId } from './plain-span.js';
import { withOpenInferenceKind } from './span-list.js';

const PREFIX = 'attributes.';

/** A record of `get_spans_dataframe()`, from `to_json` or `to_csv`: a span, with a column for each attribute. */
export const phoenix: Format = {
  names: ['phoenix', 'otel'],
  matches: (record) => 'context.trace_id' in record || `${PREFIX}input.value` in record,
  createReader: statelessReader((record, place) => {
    const attributes = Object.entries(record)
      .filter(([column]) => column.startsWith(PREFIX))
      .map(([column, value]) => [column.slice(PREFIX.length), readValue(column, value)]);
    const parentId = record.parent_id;
    const span: PlainSpan = {
      traceId: record['context.trace_id'] ?? (parentId == null ? syntheticId(place, 32) : undefined),
      spanId: record['context.span_id'] ?? record.span_id ?? syntheticId(place, 16),
      parentId,
      name: record.name,
      start: readTime(record.start_time),
      end: readTime(record.end_time),
      attributes: withOpenInferenceKind(Object.fromEntries(attributes), record.span_kind),
      events: fromCell(record.events),
      status: record.status_code,
      statusMessage: record.status_message,
    };
    return [spansResult([span])];
  }),
};

/** In a CSV file, a list or dict is written as a Python literal. */
function fromCell(value: unknown): unknown {
  return typeof value === 'string' && /^\[?\{'|^\['/.test(value) ? (parsePython(value) ?? value) : structured(value);
}

function readValue(column: string, value: unknown): unknown {
  if (column.includes('.token_count.')) return asNumber(value);
  // These attributes were sent as text, so they stay text even if they look like JSON.
  return /\.(value|\w*parameters)$/.test(column) ? value : fromCell(value);
}
