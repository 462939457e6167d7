import { asText } from '../../lib/json.js';
import { isSession, type Run } from '../../model/run.js';
import { hasRemoteParent, type Span } from '../../model/span.js';
import { UUID } from '../../platforms/langsmith/connection.js';
import { withAttribute } from '../channels/spans.js';

/** The project that a span names. If it names none, it is in the exporter's project. */
export interface ProjectChoice {
  readonly id?: string | undefined;
  readonly name?: string | undefined;
}

/** The LangSmith run of a span, or the thread of a session. A row from a dataset has neither. */
export interface Target {
  readonly run_id?: string | undefined;
  readonly start_time?: string | undefined;
  readonly thread_id?: string | undefined;
  readonly project?: ProjectChoice | undefined;
}

/** Without a `spanId`, the target is the root span's run. */
export function targetOf(run: Run, spanId: string | null = null): Target {
  const { row } = run;
  if (isSession(run))
    return { thread_id: row.session_id ?? undefined, project: projectIn((key) => row.attributes[key]) };
  const id = spanId ?? row.span_id;
  if (id === null) return {};
  const [root] = row.spans;
  const span = row.spans.find((each) => each.spanId === id);
  const attributes = span?.attributes;
  const stated = attributes?.text('langsmith.span.id');
  return {
    run_id: stated && UUID.test(stated) ? stated.toLowerCase() : runIdOf(id),
    start_time: span?.start ? microsecondTime(span.start) : undefined,
    project:
      projectIn((key) => attributes?.get(key)) ??
      (span === root ? undefined : projectIn((key) => root?.attributes.get(key))),
  };
}

export function runIdOf(spanId: string): string {
  return `00000000-0000-0000-${spanId.slice(0, 4)}-${spanId.slice(4)}`;
}

function projectIn(read: (key: string) => unknown): ProjectChoice | undefined {
  const id = asText(read('langsmith.trace.session_id'));
  if (id && UUID.test(id)) return { id };
  const name = asText(read('langsmith.trace.session_name'));
  return name ? { name } : undefined;
}

/** LangSmith keeps a run's start to the microsecond, and looks the run up by it. */
function microsecondTime(nanoseconds: bigint): string {
  const rest = String((nanoseconds / 1000n) % 1000n).padStart(3, '0');
  return new Date(Number(nanoseconds / 1_000_000n)).toISOString().replace('Z', rest === '000' ? 'Z' : `${rest}Z`);
}

/**
 * Marks entry spans as roots, because LangSmith drops a span whose parent never arrives. That happens when the parent
 * is in another service, or the agent crashed before its root span ended.
 */
export function withRoots(spans: readonly Span[], isLate: boolean): readonly Span[] {
  const ids = new Set(spans.map(({ spanId }) => spanId));
  const isRootless = spans.every((span) => span.parentSpanId !== '' && !hasRemoteParent(span));
  const isEntry = (span: Span) =>
    !isLate && span.parentSpanId !== '' && (isRootless || hasRemoteParent(span)) && !ids.has(span.parentSpanId);
  return spans.map((span) => (isEntry(span) ? withAttribute(span, 'langsmith.is_root', true) : span));
}
