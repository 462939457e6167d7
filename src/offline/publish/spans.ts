import { type OtlpRoute, postOtlp } from '../../exporters/channels/otlp-post.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { type Fields, toText } from '../../lib/json.js';
import { Attributes, type AttributeValue } from '../../model/attributes.js';
import type { ToolCall } from '../../model/row.js';
import type { Span } from '../../model/span.js';
import { toOtlpJson } from '../../otlp/encode.js';
import { rootErrorOf } from '../../user-code/request.js';
import { syntheticSpan } from '../synthetic-span.js';
import { hexId, type PublishedRun } from './publication.js';

/** The span attributes of one run, under the names that one platform expects. */
export interface PlatformAttributes {
  /** Attributes for every span of the run. */
  readonly shared: Fields;
  readonly root: Fields;
  tool(call: ToolCall): Fields;
  /** Attributes for one span that represents all of the run's model calls. If unset, that span is not made. */
  readonly models?: Fields | undefined;
}

/** This is below the request size limits of both Langfuse and LangSmith. */
export const MAX_REQUEST_BYTES = 3_500_000;

const RESOURCE = Attributes.from({ 'service.name': 'evalcol' });

/** Turns a row into a trace. The row has no times for its tool calls, so they are evenly spaced and take no time. */
export function spansOf({ row, traceId, rootId, start }: PublishedRun, platform: PlatformAttributes): Span[] {
  const at = (ms: number) => BigInt(start) * 1_000_000n + BigInt(Math.round(ms * 1000)) * 1000n;
  const span = (
    spanId: string,
    name: string,
    from: number,
    to: number,
    attributes: Fields,
    error?: string | null,
  ): Span => {
    const present = Object.entries({ ...platform.shared, ...attributes }).filter(([, value]) => value != null);
    const identity = { traceId, spanId, parentSpanId: spanId === rootId ? '' : rootId, name };
    const values = Object.fromEntries(present) as Record<string, AttributeValue>;
    return syntheticSpan({ ...identity, start: at(from), end: at(to) }, values, RESOURCE, error || undefined);
  };
  const duration = row.latency_ms ?? 0;
  return [
    span(rootId, row.id, 0, duration, platform.root, rootErrorOf(row)),
    ...(platform.models ? [span(hexId(`${rootId}\nmodels`, 16), 'model calls', 0, duration, platform.models)] : []),
    ...row.tool_calls.map((call, index) => {
      const moment = (duration * (index + 1)) / (row.tool_calls.length + 1);
      return span(hexId(`${rootId}\n${index}`, 16), call.name, moment, moment, platform.tool(call), call.error);
    }),
  ];
}

/** Puts `prefix` before each field's name, and encodes objects and lists as JSON. */
export function flatten(prefix: string, fields: Fields): Fields {
  return Object.fromEntries(
    Object.entries(fields).map(([name, value]) => [
      `${prefix}.${name}`,
      typeof value === 'object' && value !== null ? toText(value) : value,
    ]),
  );
}

export const jsonOf = (value: unknown) => (value == null ? undefined : stringifyJson(value));

/** Sends as many whole traces in each request as fit. Returns a message if the platform refused any spans. */
export async function sendTraces(route: OtlpRoute, traces: Iterable<readonly Span[]>): Promise<string[]> {
  let [batch, size, refused] = [[] as object[], 0, 0];
  const flush = async () => {
    if (batch.length > 0) refused += await postOtlp(route, batch);
    [batch, size] = [[], 0];
  };
  for (const spans of traces) {
    const { resourceSpans } = toOtlpJson({ spans, logs: [] });
    const bytes = Buffer.byteLength(stringifyJson(resourceSpans));
    if (size + bytes > MAX_REQUEST_BYTES) await flush();
    batch.push(...resourceSpans);
    size += bytes;
  }
  await flush();
  return refused > 0 ? [`${refused} span(s) were refused`] : [];
}
