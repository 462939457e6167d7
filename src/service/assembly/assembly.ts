import type { ServiceSettings } from '../../config/service-settings.js';
import { memoize } from '../../lib/memo.js';
import type { Telemetry } from '../../model/span.js';
import { IdSet } from './id-set.js';
import { OpenTrace, type Wait } from './open-trace.js';
import type { TraceRecord } from './trace-record.js';

export type CloseReason = Exclude<Wait, 'undecided' | 'late'> | 'max_age' | 'shutdown';

export type DueTrace = readonly [trace: OpenTrace, reason: CloseReason];

/** One request's part of one trace. */
export interface ReceivedFragment extends Telemetry {
  readonly receiver: string;
  readonly receivedAt: number;
  readonly bytes: number;
}

export interface AddResult {
  readonly trace: OpenTrace;
  readonly duplicates: number;
  readonly overLimit: number;
}

/** A long chat has a log record for every message of every prompt. */
const LOG_RECORDS_PER_SPAN = 10;
const TIMED_WAITS = ['quiet', 'rootless_quiet', 'tool_quiet'] as const;
/** How many quiet periods a reopened trace waits: none if it has not grown, and otherwise more with each revision. */
const REVISION_WAITS = [0, 1, 1, 2, 4, 8];

const revisionStep = ({ hasGrown, earlier }: OpenTrace) =>
  hasGrown ? Math.min(1 + (earlier?.revisions ?? 0), REVISION_WAITS.length - 1) : 0;

/** Nearly every trace has one receiver, so traces share one list for each receiver. */
const only = memoize((receiver): readonly string[] => [receiver]);

/**
 * This is where a span waits: in its open trace, until that has had no new span for its quiet period. There is a queue
 * for each kind of wait. All traces in a queue wait equally long and join at the back, so only its front can be due.
 * Times are the service's `Uptime`. The spans themselves are in the `SpanBuffer`.
 */
export class Assembly {
  readonly #settings: ServiceSettings['assembly'];
  readonly #limits: ServiceSettings['limits'];
  /** This map is oldest first, so it also serves as the queue for `max_age`. */
  readonly #open = new Map<string, OpenTrace>();
  readonly #queues: Readonly<Record<Exclude<Wait, 'revision'>, Set<OpenTrace>>> = {
    quiet: new Set(),
    undecided: new Set(),
    rootless_quiet: new Set(),
    tool_quiet: new Set(),
    late: new Set(),
  };
  /** A queue for each of `REVISION_WAITS`. New spans do not restart these waits, or a trickle would keep a wrong verdict. */
  readonly #revisions = REVISION_WAITS.map(() => new Set<OpenTrace>());
  /** No trace is due before this. */
  #earliestDue = Infinity;

  constructor({ assembly, limits }: ServiceSettings) {
    this.#settings = assembly;
    this.#limits = limits;
  }

  get size(): number {
    return this.#open.size;
  }

  has(traceId: string): boolean {
    return this.#open.has(traceId);
  }

  find(traceId: string): { trace: OpenTrace; wait: Wait } | undefined {
    const trace = this.#open.get(traceId);
    return trace?.wait && { trace, wait: trace.wait };
  }

  /** When the first span of the oldest open trace arrived. */
  get oldest(): number | undefined {
    return this.#open.values().next().value?.firstSeen;
  }

  markRecovered(): void {
    for (const trace of this.#open.values()) trace.isRecovered = true;
  }

  hasRoot(trace: OpenTrace): boolean {
    return this.#settings.root_when ? trace.chosenRoot !== undefined : trace.hasRoot;
  }

  /** `isLate` says that the trace is a finished one, unless it is open. */
  add(traceId: string, fragment: ReceivedFragment, now: number, isLate = false): AddResult {
    const { spans, logs, receiver, receivedAt } = fragment;
    const known = this.#open.get(traceId);
    const trace = known ?? new OpenTrace(traceId, receivedAt);
    const isNew = !known;
    if (isNew) this.#open.set(traceId, trace);
    // A fragment that replaces a damaged one has no receiver.
    if (receiver !== '' && !trace.receivers.includes(receiver))
      trace.receivers = isNew ? only(receiver) : [...trace.receivers, receiver];

    const result = this.#admit(trace, fragment, fragment.bytes);
    // A resend is no sign that the run is still going.
    if (!isNew && result.duplicates === spans.length + logs.length) return result;
    trace.lastSeen = now;
    if (trace.earlier) trace.hasGrown = true;
    else if (isNew ? isLate : trace.wait === 'late') this.#enqueue(trace, 'late');
    else this.#enqueue(trace, this.hasRoot(trace) ? 'quiet' : 'undecided');
    return result;
  }

  /** The traces that hold only what has come for a finished trace. The caller must `reopen` or `remove` each. */
  late(): Iterable<OpenTrace> {
    return this.#queues.late;
  }

  isReopened(traceId: string): boolean {
    const wait = this.#open.get(traceId)?.wait;
    return wait === 'late' || wait === 'revision';
  }

  /** Joins a late trace to its record, and admits its items again under the limits of the whole. */
  reopen(trace: OpenTrace, record: TraceRecord, late: Telemetry): AddResult {
    const { bytes } = trace;
    trace.earlier = record;
    trace.spanIds = IdSet.parse(record.spanIds);
    trace.logRecords = record.logs?.length ?? 0;
    trace.bytes = record.bytes;
    trace.chosenRoot = record.root;
    trace.receivers = [...new Set([...record.receivers, ...trace.receivers])];
    const result = this.#admit(trace, late, bytes);
    const accepted = late.spans.length + late.logs.length - result.duplicates - result.overLimit;
    trace.hasGrown = accepted > 0 || (trace.overLimit && !record.overLimit);
    trace.overLimit ||= record.overLimit === true;
    this.#enqueue(trace, 'revision');
    return result;
  }

  /** Reopens a finished trace for which nothing has come. It is due at once. */
  reopenUnchanged(traceId: string, record: TraceRecord, now: number): void {
    const trace = new OpenTrace(traceId, now);
    this.#open.set(traceId, trace);
    this.reopen(trace, record, { spans: [], logs: [] });
  }

  #admit(trace: OpenTrace, { spans, logs }: Telemetry, bytes: number): AddResult {
    const { max_spans_per_trace: maxSpans, max_trace_size: maxBytes } = this.#limits;
    const isFull = trace.bytes >= maxBytes;
    let duplicates = 0;
    let overLimit = 0;
    for (const span of spans) {
      if (trace.spanIds.has(span.spanId)) duplicates++;
      else {
        const isRoot = trace.chosenRoot === undefined && this.#settings.root_when?.evaluate(span) === true;
        // The root is accepted even over a limit. It comes last, and without it the trace would have no answer.
        const isAwaited = isRoot || (span.parentSpanId === '' && !trace.hasRoot);
        if (!isAwaited && (isFull || trace.spanIds.size >= maxSpans)) overLimit++;
        else trace.add(span);
        if (isRoot) trace.chosenRoot = span.spanId;
      }
    }
    if (isFull || trace.logRecords + logs.length > LOG_RECORDS_PER_SPAN * maxSpans) overLimit += logs.length;
    else trace.logRecords += logs.length;
    trace.overLimit ||= overLimit > 0;

    const total = spans.length + logs.length;
    // The size is rounded, because V8 would allocate a fraction on the heap for each open trace.
    if (total > 0) trace.bytes += Math.ceil((bytes * (total - duplicates - overLimit)) / total);
    return { trace, duplicates, overLimit };
  }

  /** Restarts every quiet period, because senders that failed while the service was down will retry. */
  restartWaits(now: number): void {
    for (const trace of this.#open.values()) trace.lastSeen = now;
  }

  /** The traces with no root whose wait now depends on whether a tool is running. The caller must `decide` each. */
  *undecided(now: number): Iterable<OpenTrace> {
    const { rootless_quiet, tool_quiet } = this.#settings;
    for (const trace of this.#queues.undecided) {
      if (now - trace.lastSeen < Math.min(rootless_quiet, tool_quiet)) return;
      yield trace;
    }
  }

  decide(trace: OpenTrace, awaitsTool: boolean): void {
    this.#enqueue(trace, awaitsTool ? 'tool_quiet' : 'rootless_quiet');
  }

  /** The traces whose wait is over. The caller must `remove` each, or it may be listed again under `max_age`. */
  *due(now: number): Iterable<DueTrace> {
    for (const wait of TIMED_WAITS) {
      for (const trace of this.#queues[wait]) {
        if (now - trace.lastSeen < this.#settings[wait]) break;
        yield [trace, wait];
      }
    }
    for (const [step, queue] of this.#revisions.entries()) {
      for (const trace of queue) {
        if (now < this.#revisionDueAt(trace, step)) break;
        yield [trace, 'revision'];
      }
    }
    for (const trace of this.#open.values()) {
      if (now - trace.firstSeen < this.#settings.max_age) break;
      if (!this.isReopened(trace.id)) yield [trace, 'max_age'];
    }
  }

  /** This runs for every request. Finding the front of a busy `Set` is slow, so the earliest due time is cached. */
  hasDue(now: number): boolean {
    if (now < this.#earliestDue) return false;
    const fronts = [this.#open, ...this.#revisions, ...TIMED_WAITS.map((wait) => this.#queues[wait])].map(
      (all) => all.values().next().value,
    );
    this.#earliestDue = Math.min(...fronts.map((trace) => (trace ? this.#dueAt(trace) : Infinity)));
    return now >= this.#earliestDue;
  }

  /** When the longest overdue trace fell due, or `now` if none is due. */
  dueSince(now: number): number {
    return this.hasDue(now) ? this.#earliestDue : now;
  }

  *dueAtShutdown(): Iterable<DueTrace> {
    const { finish_on_shutdown: which } = this.#settings;
    for (const traces of which === 'all' ? [this.#open.values()] : [this.#queues.quiet, ...this.#revisions])
      for (const trace of traces) if (trace.wait !== 'late') yield [trace, 'shutdown'];
  }

  remove(trace: OpenTrace): void {
    this.#open.delete(trace.id);
    this.#enqueue(trace, undefined);
  }

  #enqueue(trace: OpenTrace, wait: Wait | undefined): void {
    if (trace.wait === 'revision') for (const queue of this.#revisions) queue.delete(trace);
    else if (trace.wait) this.#queues[trace.wait].delete(trace);
    trace.wait = wait;
    if (!wait) return;
    (wait === 'revision' ? this.#revisions[revisionStep(trace)] : this.#queues[wait])?.add(trace);
    this.#earliestDue = Math.min(this.#earliestDue, this.#dueAt(trace));
  }

  #revisionDueAt({ firstSeen }: OpenTrace, step: number): number {
    return firstSeen + (REVISION_WAITS[step] as number) * this.#settings.quiet;
  }

  #dueAt(trace: OpenTrace): number {
    const { wait, firstSeen, lastSeen } = trace;
    if (wait === 'revision') return this.#revisionDueAt(trace, revisionStep(trace));
    const quiet = wait && wait !== 'undecided' && wait !== 'late' ? this.#settings[wait] : Infinity;
    return Math.min(lastSeen + quiet, firstSeen + this.#settings.max_age);
  }
}
