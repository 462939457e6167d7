import type { Attributes, AttributeValue } from './attributes.js';

/** The resource and instrumentation scope of a span or log record. All records of one scope in a request share it. */
export interface Origin {
  readonly resource: Attributes;
  readonly scope: string;
  readonly scopeVersion: string;
  readonly scopeAttributes: Attributes;
}

export interface SpanEvent {
  readonly name: string;
  readonly time: bigint;
  readonly attributes: Attributes;
}

export interface SpanLink {
  readonly traceId: string;
  readonly spanId: string;
  readonly attributes: Attributes;
}

/** Ids are lower-case hex. Times are nanoseconds since 1970, which do not fit a double. */
export interface Span {
  readonly traceId: string;
  readonly spanId: string;
  /** Empty for a span with no parent. */
  readonly parentSpanId: string;
  readonly name: string;
  /** OTLP's span kind: 1 internal, 2 server, 3 client, 4 producer, 5 consumer. */
  readonly kind: number;
  readonly start: bigint;
  readonly end: bigint;
  readonly attributes: Attributes;
  readonly droppedAttributes: number;
  /** `events` and `links` may be decoded on each access, so read each once. */
  readonly events: readonly SpanEvent[];
  /** `links` and `traceState` are kept only to be forwarded. */
  readonly links: readonly SpanLink[];
  readonly traceState: string;
  /** OTLP's status: 0 unset, 1 ok, 2 error. */
  readonly statusCode: number;
  readonly statusMessage: string;
  readonly flags: number;
  readonly origin: Origin;
}

/** A log record is an event that travels apart from its span. `name` is its event name, if it has one. */
export interface LogRecord extends SpanEvent {
  /** Empty for a record that was written outside any span. */
  readonly traceId: string;
  readonly spanId: string;
  readonly body: AttributeValue;
  readonly origin: Origin;
}

export interface Telemetry {
  readonly spans: readonly Span[];
  readonly logs: readonly LogRecord[];
}

/** Everything received under one trace id, each span once, in no particular order. */
export interface Trace extends Telemetry {
  readonly id: string;
  /** The span that `root_when` chose, where that setting replaces the root rule. */
  readonly rootId?: string | undefined;
  /** The reasons, if any, why spans of the trace may be missing. */
  readonly cutBy?: readonly TraceLimit[];
}

export type TraceLimit =
  'max_age' | 'span_limit' | 'refused' | 'damaged' | 'missing_parent' | 'spans_expired' | 'revision_limit';

export const STATUS_ERROR = 2;

/** The remote bit (0x200) means something only together with the bit that says it is known (0x100). */
export function hasRemoteParent(span: Span): boolean {
  return (span.flags & 0x300) === 0x300;
}
