import { retract } from '../../history/encoder.js';
import type { ReceivedTrace } from '../../pipelines/pipelines.js';
import type { Ending } from '../assembly/assembly.js';
import { type OpenTrace, toTrace } from '../assembly/open-trace.js';
import { type Entry, entriesOf, sizeOf } from '../commit/encoded-row.js';
import type { Destinations } from '../commit/transaction.js';
import type { Workspace } from '../workspace.js';
import { BATCH_SPANS, REHEARSAL_SPANS } from './batch.js';
import { stowage } from './buffer-arena.js';

/** The share of the memory for spans that open traces must want before any is scored ahead. */
const CROWDED = 1 / 32;
/** A pass costs as much as several traces, so those of small requests gather until they take this share of that memory. */
const WORTH_A_PASS = 1 / 64;
/** After a result that there was no room for, the next would likely be wasted too. */
const REST_MS = 250;

/** A trace gets one, so one that keeps growing costs no more than twice. */
interface Rehearsal {
  /** The trace's at the time. */
  readonly receivers: readonly string[];
  isOutdated: boolean;
  result: Entry | undefined;
  bytes: number;
}

/** What a trace has while it waits for its rehearsal. */
const DUE = Symbol('due');
const rehearsalOf = (trace: OpenTrace) => trace.rehearsal as Rehearsal | typeof DUE | undefined;

/**
 * Scores traces ahead under load. A trace whose root is in has nearly always had its last span, and its
 * results take a tenth of the room: they wait out the quiet period in place of spans that would have to be read back and
 * decoded again. Nothing shows until the trace is closed. If it has grown by then, it is scored afresh from the log.
 */
export class Rehearsals {
  readonly #space: Workspace;
  readonly #to: Destinations;
  readonly #due: OpenTrace[] = [];
  readonly #stow = stowage();
  #dueBytes = 0;
  #bytes = 0;
  #restsUntil = 0;
  #isOn = false;
  #working: Promise<void> | undefined;

  constructor(space: Workspace, destinations: Destinations) {
    this.#space = space;
    this.#to = destinations;
  }

  /** Call it once recovery is over. */
  start(): void {
    // Spans that are forwarded are as large as ever.
    this.#isOn = this.#to.pipelines.canRehearse && this.#to.forwarders.length === 0;
  }

  async stop(): Promise<void> {
    this.#isOn = false;
    await this.idle();
  }

  /** Does not wait for more to gather. */
  async idle(): Promise<void> {
    if (this.#due.length > 0) this.#working ??= this.#work();
    await this.#working;
  }

  noteGrown(traces: readonly OpenTrace[]): void {
    const { assembly, keeper, settings } = this.#space;
    const isWorthIt = this.#isOn && keeper.requestBytes > settings.limits.span_memory * CROWDED;
    for (const trace of traces) {
      const earlier = rehearsalOf(trace);
      if (earlier === DUE) continue;
      if (earlier) this.#discard(earlier);
      else if (isWorthIt && !trace.isRecovered && assembly.hasRoot(trace)) {
        trace.rehearsal = DUE;
        this.#due.push(trace);
        this.#dueBytes += trace.bytes;
      }
    }
    if (this.#dueBytes > settings.limits.span_memory * WORTH_A_PASS) this.#working ??= this.#work();
  }

  /** Zero if no result is waiting. */
  resultBytes(trace: OpenTrace): number {
    const rehearsal = rehearsalOf(trace);
    return rehearsal === DUE ? 0 : (rehearsal?.bytes ?? 0);
  }

  /** Call it for every trace that is closed. Gives what scoring it now would, if that is known. */
  take(trace: OpenTrace, ending: Ending): Entry | undefined {
    const rehearsal = rehearsalOf(trace);
    if (!rehearsal || rehearsal === DUE) return undefined;
    const { result, receivers } = rehearsal;
    const stands = result && receivers === trace.receivers && ending !== 'max_age' && this.#canQueue(result);
    this.#space.host.counters.add('scored_ahead', { outcome: stands ? 'used' : 'redone' });
    if (stands) rehearsal.result = undefined;
    this.#discard(rehearsal);
    return stands ? result : undefined;
  }

  #canQueue({ waiting }: Entry): boolean {
    return !waiting || this.#to.waiting.hasRoomFor(waiting);
  }

  #discard(rehearsal: Rehearsal): void {
    const story = rehearsal.result?.story;
    if (story) retract(story);
    this.#bytes -= rehearsal.bytes;
    rehearsal.bytes = 0;
    rehearsal.result = undefined;
    rehearsal.isOutdated = true;
  }

  async #work(): Promise<void> {
    while (this.#due.length > 0) {
      // Senders are answered first.
      await new Promise(setImmediate);
      for (let spans = 0; spans < BATCH_SPANS && this.#due.length > 0; ) {
        const slice = this.#takeSlice();
        for (const { open } of slice) spans += open.spanIds.size;
        // Whatever went wrong will be met again, and dealt with, when the traces are closed.
        if (slice.length > 0) await this.#rehearse(slice).catch(() => {});
      }
    }
    this.#dueBytes = 0;
    this.#working = undefined;
  }

  #takeSlice(): Ready[] {
    const { keeper, settings, uptime } = this.#space;
    const hasRoom = this.#isOn && settings.limits.result_memory > 0 && uptime.now() >= this.#restsUntil;
    const slice: Ready[] = [];
    for (const open of this.#due.splice(0, hasRoom ? countWithin(this.#due, REHEARSAL_SPANS) : Infinity)) {
      open.rehearsal = undefined;
      const telemetry = hasRoom && open.wait && keeper.atHand(open);
      if (!telemetry) continue;
      const { receivers } = open;
      const rehearsal = { receivers, isOutdated: false, result: undefined, bytes: 0 };
      open.rehearsal = rehearsal;
      slice.push({ open, rehearsal, trace: toTrace(open, telemetry), receivers });
    }
    return slice;
  }

  async #rehearse(slice: readonly Ready[]): Promise<void> {
    const outcome = await this.#to.pipelines.rehearse(slice);
    this.#keep(slice, entriesOf(outcome, slice, this.#to, this.#space, this.#stow));
  }

  #keep(slice: readonly Ready[], entries: readonly Entry[]): void {
    const { keeper, settings, uptime } = this.#space;
    for (const [index, { open, rehearsal }] of slice.entries()) {
      const result = entries[index] as Entry;
      rehearsal.result = result;
      rehearsal.bytes = sizeOf(result);
      this.#bytes += rehearsal.bytes;
      const fits = this.#bytes <= settings.limits.result_memory && this.#canQueue(result);
      if (!fits) this.#restsUntil = uptime.now() + REST_MS;
      if (fits && !rehearsal.isOutdated) keeper.spare(open);
      else this.#discard(rehearsal);
    }
  }
}

/** How many traces, from the front, it takes to reach so many spans. */
function countWithin(traces: readonly OpenTrace[], spans: number): number {
  let count = 0;
  for (let left = spans; left > 0 && count < traces.length; count++) left -= (traces[count] as OpenTrace).spanIds.size;
  return count;
}

interface Ready extends ReceivedTrace {
  readonly open: OpenTrace;
  readonly rehearsal: Rehearsal;
}
