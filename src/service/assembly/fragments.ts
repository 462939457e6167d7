import { OWN_SCOPE } from '../../component/self-tracing.js';
import type { LogRecord, Span, Telemetry } from '../../model/span.js';
import type { OpenTrace } from './open-trace.js';

/** An application's ordinary logs say nothing that a row needs, and must not keep a trace open. */
function isGenAiEvent({ traceId, name, attributes }: LogRecord): boolean {
  return (
    traceId !== '' && (name.startsWith('gen_ai.') || attributes.keys.some((key) => /^gen_ai\.(in|out)put\./.test(key)))
  );
}

/** Splits a request by trace. evalcol's spans about itself are left out, wherever they have been. */
export function splitByTrace({ spans, logs }: Telemetry): Map<string, Telemetry> {
  const shares = new Map<string, { spans: Span[]; logs: LogRecord[] }>();
  const shareOf = (traceId: string) => {
    let share = shares.get(traceId);
    if (!share) {
      share = { spans: [], logs: [] };
      shares.set(traceId, share);
    }
    return share;
  };
  for (const span of spans) if (span.origin.scope !== OWN_SCOPE) shareOf(span.traceId).spans.push(span);
  for (const record of logs) if (isGenAiEvent(record)) shareOf(record.traceId).logs.push(record);
  return shares;
}

/** Puts a trace together from its shares, oldest first: what assembly admitted, and of each resend the first copy. */
export function joinFragments(trace: OpenTrace, shares: readonly Telemetry[]): Telemetry {
  const [only] = shares;
  if (only && shares.length === 1 && only.spans.length === trace.spanIds.size && only.logs.length === 0) return only;
  const wanted = new Set(trace.spanIds);
  const spans: Span[] = [];
  for (const share of shares) for (const span of share.spans) if (wanted.delete(span.spanId)) spans.push(span);
  return {
    spans,
    logs: trace.logRecords === 0 ? [] : withoutResends(shares.map(({ logs }) => logs)).slice(0, trace.logRecords),
  };
}

/** Log records have no ids, so a resend is known by its content. Two equal records in one request are both real. */
function withoutResends(requests: readonly (readonly LogRecord[])[]): LogRecord[] {
  const seen = new Set<string>();
  return requests.flatMap((logs) => {
    const copies = new Map<string, number>();
    return logs.filter(({ spanId, time, name, body, attributes }) => {
      const content = JSON.stringify([spanId, String(time), name, body, attributes]);
      const copy = (copies.get(content) ?? 0) + 1;
      copies.set(content, copy);
      return seen.size < seen.add(`${copy}${content}`).size;
    });
  });
}
