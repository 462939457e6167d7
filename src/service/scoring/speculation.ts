import type { Host } from '../../component/host.js';
import type { ServiceSettings } from '../../config/service-settings.js';
import { refundContent } from '../../history/encoder.js';
import { yieldIfDue } from '../../lib/time-slices.js';
import type { Pipelines, ReceivedTrace } from '../../pipelines/pipelines.js';
import type { DueTrace } from '../assembly/assembly.js';
import type { MissingParents } from '../assembly/missing-parents.js';
import { contentsOf, type OpenTrace, toTrace } from '../assembly/open-trace.js';
import type { SpanBuffer } from '../assembly/span-buffer.js';
import { awaitsParent } from '../assembly/trace-record.js';
import { type EncodedRow, type EncodeRows, sizeOf } from '../commit/encoded-row.js';
import type { Refusals } from '../ingest/refusals.js';
import type { WaitingRows } from '../lanes/waiting-rows.js';
import type { Uptime } from '../uptime.js';
import { bufferArena } from './buffer-arena.js';
import { MAX_BATCH_SPANS } from './trace-batcher.js';

/** Speculation starts when the spans of open traces would take this fraction of `limits.span_memory`. */
const START_AT_FRACTION = 1 / 32;
/** A pass costs as much as several traces, so traces collect until they take this fraction of `limits.span_memory`. */
const MIN_PASS_FRACTION = 1 / 64;
/** Each stage gets this many spans at a time, which keeps its code in the CPU's caches. */
const SLICE_SPANS = 512;
/** A slice holds up requests and probes, so a large trace counts as one span for each this many bytes. */
const LARGE_SPAN_BYTES = 8192;
/** When a result does not fit in memory, speculation pauses for this long, because the next would not fit either. */
const COOLDOWN_MS = 250;

/** A trace is scored speculatively at most once, so a growing trace is scored twice at worst. */
interface Attempt {
  /** The trace's receivers when it was scored. Another receiver may bring it into another pipeline. */
  readonly receivers: readonly string[];
  isStale: boolean;
  result: EncodedRow | undefined;
  bytes: number;
}

const QUEUED = Symbol('queued');
const attemptOf = (trace: OpenTrace) => trace.speculation as Attempt | typeof QUEUED | undefined;

interface Candidate extends ReceivedTrace {
  readonly open: OpenTrace;
  readonly attempt: Attempt;
}

interface SpeculationParts {
  readonly settings: Pick<ServiceSettings, 'limits'>;
  readonly pipelines: Pipelines;
  readonly encodeRows: EncodeRows;
  readonly buffer: SpanBuffer;
  readonly parents: MissingParents;
  readonly waitingRows: Pick<WaitingRows, 'hasRoomFor'>;
  readonly refusals: Pick<Refusals, 'mayCut'>;
  readonly uptime: Uptime;
  readonly host: Pick<Host, 'counters'>;
}

/**
 * Speculative scoring is an optimization for heavy load, and changes no result. A trace whose root has arrived is nearly
 * always complete, so it is scored at once. Its result takes a tenth of the memory of its spans, and waits out the quiet
 * period in their place. Nothing is visible until the trace closes. If it has grown by then, it is scored again.
 */
export class Speculation {
  readonly #parts: SpeculationParts;
  readonly #queue: OpenTrace[] = [];
  readonly #toLines = bufferArena();
  #queuedBytes = 0;
  #resultBytes = 0;
  #cooldownUntil = 0;
  #isOn = false;
  #working: Promise<void> | undefined;

  constructor(parts: SpeculationParts) {
    this.#parts = parts;
  }

  start(): void {
    this.#isOn = true;
  }

  async stop(): Promise<void> {
    this.#isOn = false;
    await this.flush();
  }

  /** Scores the queued traces now, without waiting for more to collect. */
  async flush(): Promise<void> {
    if (this.#queue.length > 0) this.#working ??= this.#scoreQueue();
    await this.#working;
  }

  /** Queues the traces that now have a root, and discards any result that new spans have made stale. */
  noteGrown(traces: readonly OpenTrace[]): void {
    const { buffer, settings } = this.#parts;
    const isUnderLoad = this.#isOn && buffer.requestBytes > settings.limits.span_memory * START_AT_FRACTION;
    for (const trace of traces) {
      const attempt = attemptOf(trace);
      if (attempt === QUEUED) continue;
      if (attempt) this.#discard(attempt);
      // A recovered trace is left out, because a crash here would not be counted against it.
      else if (isUnderLoad && !trace.isRecovered && trace.wait === 'quiet') {
        trace.speculation = QUEUED;
        this.#queue.push(trace);
        this.#queuedBytes += trace.bytes;
      }
    }
    if (this.#queuedBytes > settings.limits.span_memory * MIN_PASS_FRACTION) this.#working ??= this.#scoreQueue();
  }

  /** The size of the trace's speculative result, or zero if it has none. */
  resultBytes(trace: OpenTrace): number {
    const attempt = attemptOf(trace);
    return attempt === QUEUED ? 0 : (attempt?.bytes ?? 0);
  }

  /** Must be called for every closed trace. Returns its speculative result, if scoring it now would give the same. */
  take([trace, reason]: DueTrace): EncodedRow | undefined {
    const attempt = attemptOf(trace);
    if (!attempt || attempt === QUEUED) return undefined;
    const { result, receivers } = attempt;
    const isCut = reason === 'max_age' || this.#parts.refusals.mayCut(trace);
    const isValid = result && receivers === trace.receivers && !isCut && this.#lanesHaveRoom(result);
    this.#parts.host.counters.add('scored_ahead', { outcome: isValid ? 'used' : 'redone' });
    if (isValid) attempt.result = undefined;
    this.#discard(attempt);
    return isValid ? result : undefined;
  }

  #lanesHaveRoom({ waiting }: EncodedRow): boolean {
    return !waiting || this.#parts.waitingRows.hasRoomFor(waiting);
  }

  #discard(attempt: Attempt): void {
    if (attempt.result?.history) refundContent(attempt.result.history);
    this.#resultBytes -= attempt.bytes;
    attempt.bytes = 0;
    attempt.result = undefined;
    attempt.isStale = true;
  }

  async #scoreQueue(): Promise<void> {
    while (this.#queue.length > 0) {
      // Yielding to the event loop lets requests be answered first.
      await new Promise(setImmediate);
      for (let spans = 0; spans < MAX_BATCH_SPANS && this.#queue.length > 0; ) {
        const slice = this.#takeSlice();
        for (const { open } of slice) spans += open.spanIds.size;
        // An error is ignored here. It will happen again, and be handled, when the traces are scored at their close.
        if (slice.length > 0) await this.#score(slice).catch(() => {});
        await yieldIfDue();
      }
    }
    this.#queuedBytes = 0;
    this.#working = undefined;
  }

  /** Takes the next traces off the queue. While speculation is off or cooling down, it empties the queue and returns none. */
  #takeSlice(): Candidate[] {
    const { buffer, parents, settings, uptime } = this.#parts;
    const hasRoom = this.#isOn && settings.limits.result_memory > 0 && uptime.now() >= this.#cooldownUntil;
    let count = 0;
    for (let left = hasRoom ? SLICE_SPANS : Infinity; left > 0 && count < this.#queue.length; count++) {
      const { spanIds, bytes } = this.#queue[count] as OpenTrace;
      left -= Math.max(spanIds.size, bytes / LARGE_SPAN_BYTES);
    }
    const slice: Candidate[] = [];
    for (const open of this.#queue.splice(0, count)) {
      open.speculation = undefined;
      const telemetry = hasRoom && open.wait && buffer.inMemory(open);
      if (!telemetry) continue;
      open.contents = contentsOf(open, telemetry, parents.find(open, telemetry.spans, true));
      // A trace that lacks a parent will most likely grow.
      if (awaitsParent(open.contents)) continue;
      const { receivers } = open;
      const attempt = { receivers, isStale: false, result: undefined, bytes: 0 };
      open.speculation = attempt;
      slice.push({ open, attempt, trace: toTrace(open, telemetry), receivers });
    }
    return slice;
  }

  async #score(slice: readonly Candidate[]): Promise<void> {
    const { pipelines, encodeRows } = this.#parts;
    this.#keep(slice, encodeRows(await pipelines.run(slice, { isSpeculative: true }), slice, this.#toLines));
  }

  #keep(slice: readonly Candidate[], results: readonly EncodedRow[]): void {
    const { buffer, settings, uptime } = this.#parts;
    for (const [index, { open, attempt }] of slice.entries()) {
      const result = results[index] as EncodedRow;
      attempt.result = result;
      attempt.bytes = sizeOf(result);
      this.#resultBytes += attempt.bytes;
      const fits = this.#resultBytes <= settings.limits.result_memory && this.#lanesHaveRoom(result);
      if (!fits) this.#cooldownUntil = uptime.now() + COOLDOWN_MS;
      if (fits && !attempt.isStale) buffer.evict(open);
      else this.#discard(attempt);
    }
  }
}
