import { hasRemoteParent, type Span, type Telemetry, type Trace, type TraceLimit } from '../../model/span.js';
import { IdSet } from './id-set.js';

/** What a trace waits for. Three are named after their settings. `undecided` has no root, and will be one of the last two. */
export type Wait = 'quiet' | 'undecided' | 'rootless_quiet' | 'tool_quiet';

/** What assembly must know of a trace to tell when it is done. Its spans are in the `SpanBuffer`. */
export class OpenTrace {
  readonly id: string;
  readonly firstSeen: number;
  lastSeen: number;
  /** Undefined once the trace is closed. */
  wait: Wait | undefined;
  receivers: readonly string[] = [];
  readonly spanIds = new IdSet();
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

/** Makes the trace that the pipelines get, from an open trace and its loaded spans. */
export function toTrace(open: OpenTrace, { spans, logs }: Telemetry, isTooOld = false): Trace {
  const cutBy: TraceLimit[] = [];
  if (isTooOld) cutBy.push('max_age');
  if (open.overLimit) cutBy.push('span_limit');
  if (open.isDamaged || spans.length < open.spanIds.size) cutBy.push('damaged');
  return { id: open.id, spans, logs, rootId: open.chosenRoot, cutBy };
}
