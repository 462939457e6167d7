import { hasRemoteParent, type Span, type Telemetry, type Trace, type TraceLimit } from '../../model/span.js';

/** What assembly must know of a trace to tell when it is done. Its spans are kept apart, in a `SpanKeeper`. */
export class OpenTrace {
  readonly id: string;
  readonly firstSeen: number;
  lastSeen: number;
  receivers: readonly string[] = [];
  readonly spanIds = new Set<string>();
  logRecords = 0;
  bytes = 0;
  /** Whether anything was turned away for passing a limit. */
  overLimit = false;
  /** The span that matched `root_when`. */
  chosenRoot: string | undefined;
  /**
   * For each parent that has not come: whether exactly one span names it, and that span says it is remote.
   * Undefined once a span with no parent is in.
   */
  #missingParents: Map<string, boolean> | undefined = new Map();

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
    if (!this.spanIds.has(parentSpanId)) {
      this.#missingParents.set(parentSpanId, hasRemoteParent(span) && !this.#missingParents.has(parentSpanId));
    }
  }

  /** A span with a remote parent is the root when no other span lacks its parent. */
  get hasRoot(): boolean {
    const missing = this.#missingParents;
    return !missing || (missing.size === 1 && missing.values().next().value === true);
  }
}

/** What the pipelines get of a trace whose spans have been gathered. */
export function toTrace(open: OpenTrace, { spans, logs }: Telemetry, isTooOld = false): Trace {
  const cutBy: TraceLimit[] = [];
  if (isTooOld) cutBy.push('max_age');
  if (open.overLimit) cutBy.push('span_limit');
  if (spans.length < open.spanIds.size) cutBy.push('damaged');
  return { id: open.id, spans, logs, rootId: open.chosenRoot, cutBy };
}
