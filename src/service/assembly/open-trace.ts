import { hasRemoteParent, type Span, type Telemetry, type Trace, type TraceLimit } from '../../model/span.js';
import { IdSet } from './id-set.js';
import { type Contents, logDigest, type TraceRecord } from './trace-record.js';

/**
 * What a trace waits for. Three are named after their settings. `undecided` has no root, and will be one of the last two.
 * `late` holds what has come for a finished trace. Unless that is only a resend, the trace then waits for its `revision`.
 */
export type Wait = 'quiet' | 'undecided' | 'rootless_quiet' | 'tool_quiet' | 'late' | 'revision';

/** What assembly must know of a trace to tell when it is done. Its spans are in the `SpanBuffer`. */
export class OpenTrace {
  readonly id: string;
  readonly firstSeen: number;
  lastSeen: number;
  /** Undefined once the trace is closed. */
  wait: Wait | undefined;
  receivers: readonly string[] = [];
  spanIds = new IdSet();
  logRecords = 0;
  bytes = 0;
  /** Whether any of the trace's items was rejected because the trace was too large. */
  overLimit = false;
  /** Whether a spilled fragment of the trace was damaged. */
  isDamaged = false;
  /** Whether an earlier process left the trace open. It may have crashed that process, so `Quarantine` watches it. */
  isRecovered = false;
  /** The span that matched `root_when`. */
  chosenRoot: string | undefined;
  /** Set if the trace is reopened: its record from when it last closed. */
  earlier: TraceRecord | undefined;
  /** Whether a reopened trace has something that it had not. If not, it was reopened to stop waiting for a parent. */
  hasGrown = false;
  /** Set when the trace is scored, speculatively or not. */
  contents: Contents | undefined;
  /** Private to `SpanBuffer` and to `Speculation`. They are fields because a map of all open traces misses the CPU cache. */
  locations: unknown;
  speculation: unknown;
  /** The ids of parent spans that have not arrived. Undefined once a span with no parent has. */
  #missingParents: IdSet | undefined = new IdSet();
  /** The missing parents that have exactly one child, whose flags say that its parent is in another process. */
  #remoteParents: IdSet | undefined;

  constructor(id: string, firstSeen: number) {
    this.id = id;
    this.firstSeen = this.lastSeen = firstSeen;
  }

  add(span: Span): void {
    const { spanId, parentSpanId } = span;
    this.spanIds.add(spanId);
    if (parentSpanId === '') this.#missingParents = undefined;
    if (!this.#missingParents) return;
    this.#missingParents.delete(spanId);
    if (this.spanIds.has(parentSpanId)) return;
    if (this.#missingParents.has(parentSpanId)) this.#remoteParents?.delete(parentSpanId);
    else if (hasRemoteParent(span)) {
      this.#remoteParents ??= new IdSet();
      this.#remoteParents.add(parentSpanId);
    }
    this.#missingParents.add(parentSpanId);
  }

  /** A span with a remote parent is the root when no other span lacks its parent. */
  get hasRoot(): boolean {
    if (!this.#missingParents) return true;
    if (!this.#remoteParents || this.#missingParents.size !== 1) return false;
    const [parent = ''] = this.#missingParents;
    return this.#remoteParents.has(parent);
  }
}

/** A change in this count shows that a trace has grown while its spans were being loaded. */
export const itemCountOf = (trace: OpenTrace) => trace.spanIds.size + trace.logRecords;

const NO_CONTENTS: Contents = {};

/** What a trace's record keeps of its loaded spans and log records. */
export function contentsOf({ earlier }: OpenTrace, { logs }: Telemetry, parents: Contents['parents']): Contents {
  if (!parents && logs.length === 0 && !earlier?.logs) return NO_CONTENTS;
  const known = new Set(earlier?.logs);
  const digests = [...(earlier?.logs ?? []), ...logs.map(logDigest).filter((digest) => !known.has(digest))];
  return { logs: digests.length > 0 ? digests : undefined, parents };
}

/** Makes the trace that the pipelines get, from an open trace and its loaded spans. */
export function toTrace(open: OpenTrace, { spans, logs }: Telemetry, limits: readonly TraceLimit[] = []): Trace {
  const cutBy = [...limits];
  if (open.overLimit) cutBy.push('span_limit');
  const lacksSpans = spans.length < open.spanIds.size;
  if (open.isDamaged || (lacksSpans && !open.earlier)) cutBy.push('damaged');
  if (open.earlier && (lacksSpans || open.earlier.isBlank)) cutBy.push('spans_expired');
  else if (open.earlier?.logs) {
    const loaded = new Set(logs.map(logDigest));
    if (!open.earlier.logs.every((digest) => loaded.has(digest))) cutBy.push('spans_expired');
  }
  return { id: open.id, spans, logs, rootId: open.chosenRoot, cutBy };
}
