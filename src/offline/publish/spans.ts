import { type OtlpRoute, postOtlp } from '../../exporters/channels/otlp-post.js';
import { type Fields, toText } from '../../lib/json.js';
import { Attributes, type AttributeValue } from '../../model/attributes.js';
import type { ToolCall } from '../../model/row.js';
import { type Origin, type Span, STATUS_ERROR } from '../../model/span.js';
import { toOtlpJson } from '../../otlp/encode.js';
import { hexId, type Item } from './publication.js';

/** A platform's names for what a span holds. */
export interface Dialect {
  /** On every span of the item. */
  readonly shared: Fields;
  readonly root: Fields;
  tool(call: ToolCall): Fields;
  /** For a span that stands for all of the run's model calls. */
  readonly models?: Fields | undefined;
}

/** Under both platforms' limits for one request. */
export const REQUEST_BYTES = 3_500_000;

const ORIGIN: Origin = {
  resource: Attributes.from({ 'service.name': 'evalcol' }),
  scope: 'evalcol',
  scopeVersion: '',
  scopeAttributes: Attributes.none,
};

/** A row as a trace: the run, and its tool calls in order. The row does not say how long each of those took. */
export function spansOf({ row, traceId, rootId, start }: Item, dialect: Dialect): Span[] {
  const at = (ms: number) => BigInt(start) * 1_000_000n + BigInt(Math.round(ms * 1000)) * 1000n;
  const span = (
    spanId: string,
    name: string,
    from: number,
    to: number,
    attributes: Fields,
    error?: string | null,
  ): Span => ({
    traceId,
    spanId,
    parentSpanId: spanId === rootId ? '' : rootId,
    name,
    kind: 1,
    start: at(from),
    end: at(to),
    attributes: Attributes.from(
      Object.fromEntries(
        Object.entries({ ...dialect.shared, ...attributes }).filter(([, value]) => value != null),
      ) as Record<string, AttributeValue>,
    ),
    droppedAttributes: 0,
    events: [],
    links: [],
    traceState: '',
    statusCode: error ? STATUS_ERROR : 0,
    statusMessage: error ?? '',
    flags: 0,
    origin: ORIGIN,
  });
  const duration = row.latency_ms ?? 0;
  const failure = row.error ? (row.errors.find(({ span_id }) => span_id === row.span_id)?.message ?? 'error') : null;
  return [
    span(rootId, row.id, 0, duration, dialect.root, failure),
    ...(dialect.models ? [span(hexId(`${rootId}\nmodels`, 16), 'model calls', 0, duration, dialect.models)] : []),
    ...row.tool_calls.map((call, index) => {
      const moment = (duration * (index + 1)) / (row.tool_calls.length + 1);
      return span(hexId(`${rootId}\n${index}`, 16), call.name, moment, moment, dialect.tool(call), call.error);
    }),
  ];
}

/** Each field under a prefix, with what is not a scalar as JSON. */
export function flatten(prefix: string, fields: Fields): Fields {
  return Object.fromEntries(
    Object.entries(fields).map(([name, value]) => [
      `${prefix}.${name}`,
      typeof value === 'object' && value !== null ? toText(value) : value,
    ]),
  );
}

export const jsonOf = (value: unknown) => (value == null ? undefined : JSON.stringify(value));

/** Sends whole traces, as many in a request as fit. Gives what the platform says that it refused. */
export async function sendTraces(route: OtlpRoute, traces: Iterable<readonly Span[]>): Promise<string[]> {
  let [batch, size, refused] = [[] as object[], 0, 0];
  const flush = async () => {
    if (batch.length > 0) refused += await postOtlp(route, batch);
    [batch, size] = [[], 0];
  };
  for (const spans of traces) {
    const { resourceSpans } = toOtlpJson({ spans, logs: [] });
    const bytes = Buffer.byteLength(JSON.stringify(resourceSpans));
    if (size + bytes > REQUEST_BYTES) await flush();
    batch.push(...resourceSpans);
    size += bytes;
  }
  await flush();
  return refused > 0 ? [`${refused} span(s) were refused`] : [];
}
