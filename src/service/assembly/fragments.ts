import { OWN_SCOPE } from '../../component/self-tracing.js';
import { addIfNew } from '../../lib/lists.js';
import type { LogRecord, Span, Telemetry } from '../../model/span.js';
import { isGenAiEvent } from '../../normalize/log-events.js';
import type { OpenTrace } from './open-trace.js';
import { logContent } from './trace-record.js';

/** A fragment is the part of one request that belongs to one trace. These are a request's fragments, by trace id. */
export type Fragments = ReadonlyMap<string, Telemetry>;

export const countItems = ({ spans, logs }: Telemetry) => spans.length + logs.length;

/** Splits a request by trace. evalcol's spans about itself are left out, even if a Collector has relayed them. */
export function splitByTrace({ spans, logs }: Telemetry): Fragments {
  const fragments = new Map<string, { spans: Span[]; logs: LogRecord[] }>();
  const fragmentOf = (traceId: string) => {
    let fragment = fragments.get(traceId);
    if (!fragment) {
      fragment = { spans: [], logs: [] };
      fragments.set(traceId, fragment);
    }
    return fragment;
  };
  for (const span of spans) if (span.origin.scope !== OWN_SCOPE) fragmentOf(span.traceId).spans.push(span);
  // An application's ordinary logs say nothing that a row needs, and must not keep a trace open.
  for (const record of logs)
    if (record.traceId !== '' && isGenAiEvent(record)) fragmentOf(record.traceId).logs.push(record);
  return fragments;
}

/** Puts a trace together from its fragments, oldest first. It keeps the first copy of each span that assembly accepted. */
export function joinFragments(trace: OpenTrace, fragments: readonly Telemetry[]): Telemetry {
  const [only] = fragments;
  if (only && fragments.length === 1 && only.spans.length === trace.spanIds.size && only.logs.length === 0) return only;
  const accepted = new Set(trace.spanIds);
  const spans: Span[] = [];
  for (const fragment of fragments)
    for (const span of fragment.spans) if (accepted.delete(span.spanId)) spans.push(span);
  return {
    spans,
    logs: trace.logRecords === 0 ? [] : withoutResends(fragments.map(({ logs }) => logs)).slice(0, trace.logRecords),
  };
}

/** Log records have no ids, so a resend is known by its content. Two equal records in one request are both real. */
function withoutResends(requests: readonly (readonly LogRecord[])[]): LogRecord[] {
  const seen = new Set<string>();
  return requests.flatMap((logs) => {
    const copies = new Map<string, number>();
    return logs.filter((record) => {
      const content = logContent(record);
      const copy = (copies.get(content) ?? 0) + 1;
      copies.set(content, copy);
      return addIfNew(seen, `${copy}${content}`);
    });
  });
}
