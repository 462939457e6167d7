import { hasRemoteParent, type Span, type Telemetry, type Trace, type TraceLimit } from '../../model/span.js';
import { IdSet } from './id-set.js';

/** `undecided` is a trace with no root, not yet read to see whether it is waiting on a tool. */
export type Wait = 'quiet' | 'undecided' | 'rootless_quiet' | 'tool_quiet';

/** What assembly must know of a trace to tell when it is done. Its spans are kept apart, in a `SpanKeeper`. */
export class OpenTrace {
  readonly id: string;
  readonly firstSeen: number;
  lastSeen: number;
  /** Undefined once it is closed. */
  wait: Wait | undefined;
  receivers: readonly string[] = [];
  readonly spanIds = new IdSet();
  logRecords = 0;
  bytes = 0;
  /** Whether anything was turned away for passing a limit. */
  overLimit = false;
  /** Whether an earlier process left it open. It may be what crashed that one, so it is only worked on under watch. */
  isRecovered = false;
  /** The span that matched `root_when`. */
  chosenRoot: string | undefined;
  /** Each for its owner alone, `SpanKeeper` and `Rehearsals`. A table of all open traces would miss the CPU's cache. */
  holdings: unknown;
  rehearsal: unknown;
  /** The parents that have not come. Undefined once a span with no parent is in. */
  #missingParents: IdSet | undefined = new IdSet();
  /** Parents that exactly one span names, which says that they are remote. */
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

/** What the pipelines get of a trace whose spans have been gathered. */
export function toTrace(open: OpenTrace, { spans, logs }: Telemetry, isTooOld = false): Trace {
  const cutBy: TraceLimit[] = [];
  if (isTooOld) cutBy.push('max_age');
  if (open.overLimit) cutBy.push('span_limit');
  if (spans.length < open.spanIds.size) cutBy.push('damaged');
  return { id: open.id, spans, logs, rootId: open.chosenRoot, cutBy };
}
