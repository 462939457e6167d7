import type { ServiceSettings } from '../../config/service-settings.js';
import { memoize } from '../../lib/memo.js';
import type { Telemetry } from '../../model/span.js';
import { OpenTrace, type Wait } from './open-trace.js';

export type Ending = Exclude<Wait, 'undecided'> | 'max_age' | 'shutdown';

/** One request's share of one trace. */
export interface Arrival extends Telemetry {
  readonly receiver: string;
  readonly receivedAt: number;
  readonly bytes: number;
}

export interface Admission {
  readonly trace: OpenTrace;
  readonly duplicates: number;
  readonly overLimit: number;
}

/** A long chat has a log record for every message of every prompt. */
const LOG_RECORDS_PER_SPAN = 10;
const TIMED_WAITS = ['quiet', 'rootless_quiet', 'tool_quiet'] as const;

/** Nearly every trace has one receiver, and they share the list. */
const only = memoize((receiver): readonly string[] => [receiver]);

/**
 * The open traces, and when each is done. All the traces in one queue wait equally long and join it at the back,
 * so only the front of each is ever looked at. Times are the service's `Uptime`.
 */
export class Assembly {
  readonly #settings: ServiceSettings['assembly'];
  readonly #limits: ServiceSettings['limits'];
  /** Oldest first, which is the queue for `max_age`. */
  readonly #open = new Map<string, OpenTrace>();
  readonly #queues: Readonly<Record<Wait, Set<OpenTrace>>> = {
    quiet: new Set(),
    undecided: new Set(),
    rootless_quiet: new Set(),
    tool_quiet: new Set(),
  };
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

  /** When the first span of the oldest open trace came. */
  get oldest(): number | undefined {
    return this.#open.values().next().value?.firstSeen;
  }

  markRecovered(): void {
    for (const trace of this.#open.values()) trace.isRecovered = true;
  }

  hasRoot(trace: OpenTrace): boolean {
    return this.#settings.root_when ? trace.chosenRoot !== undefined : trace.hasRoot;
  }

  add(traceId: string, { spans, logs, receiver, receivedAt, bytes }: Arrival, now: number): Admission {
    const known = this.#open.get(traceId);
    const trace = known ?? new OpenTrace(traceId, receivedAt);
    const isNew = !known;
    if (isNew) this.#open.set(traceId, trace);
    if (!trace.receivers.includes(receiver)) trace.receivers = isNew ? only(receiver) : [...trace.receivers, receiver];

    const { max_spans_per_trace: maxSpans, max_trace_size: maxBytes } = this.#limits;
    const isFull = trace.bytes >= maxBytes;
    let duplicates = 0;
    let overLimit = 0;
    for (const span of spans) {
      if (trace.spanIds.has(span.spanId)) duplicates++;
      else {
        const isRoot = trace.chosenRoot === undefined && this.#settings.root_when?.evaluate(span) === true;
        // The root comes last, and without it the trace would wait for minutes and have no answer.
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
    // A fraction would be one more object for each open trace.
    if (total > 0) trace.bytes += Math.ceil((bytes * (total - duplicates - overLimit)) / total);
    // A resend is no sign that the run is still going.
    if (isNew || duplicates < total) {
      trace.lastSeen = now;
      this.#enqueue(trace, this.hasRoot(trace) ? 'quiet' : 'undecided');
    }
    return { trace, duplicates, overLimit };
  }

  /** Starts every quiet period afresh: senders were turned away while the service was down, and will try again. */
  restartWaits(now: number): void {
    for (const trace of this.#open.values()) trace.lastSeen = now;
  }

  /** Traces that have waited long enough for it to matter whether a tool is running. Answer with `decide`. */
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

  /** The traces whose wait is over. `remove` each as it is taken, or it may come again under `max_age`. */
  *due(now: number): Iterable<[OpenTrace, Ending]> {
    for (const wait of TIMED_WAITS) {
      for (const trace of this.#queues[wait]) {
        if (now - trace.lastSeen < this.#settings[wait]) break;
        yield [trace, wait];
      }
    }
    for (const trace of this.#open.values()) {
      if (now - trace.firstSeen < this.#settings.max_age) break;
      yield [trace, 'max_age'];
    }
  }

  /** Cheap enough to ask for every request, which finding the front of a busy `Set` is not. */
  hasDue(now: number): boolean {
    if (now < this.#earliestDue) return false;
    const fronts = [this.#open, ...TIMED_WAITS.map((wait) => this.#queues[wait])].map(
      (all) => all.values().next().value,
    );
    this.#earliestDue = Math.min(...fronts.map((trace) => (trace ? this.#dueAt(trace) : Infinity)));
    return now >= this.#earliestDue;
  }

  *dueAtShutdown(): Iterable<[OpenTrace, Ending]> {
    for (const trace of this.#settings.finish_on_shutdown === 'all' ? this.#open.values() : this.#queues.quiet) {
      yield [trace, 'shutdown'];
    }
  }

  remove(trace: OpenTrace): void {
    this.#open.delete(trace.id);
    this.#enqueue(trace, undefined);
  }

  #enqueue(trace: OpenTrace, wait: Wait | undefined): void {
    if (trace.wait) this.#queues[trace.wait].delete(trace);
    trace.wait = wait;
    if (!wait) return;
    this.#queues[wait].add(trace);
    this.#earliestDue = Math.min(this.#earliestDue, this.#dueAt(trace));
  }

  #dueAt({ wait, firstSeen, lastSeen }: OpenTrace): number {
    const quiet = wait && wait !== 'undecided' ? this.#settings[wait] : Infinity;
    return Math.min(lastSeen + quiet, firstSeen + this.#settings.max_age);
  }
}
