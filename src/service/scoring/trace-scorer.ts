import { type Host, occasionalWarnings } from '../../component/host.js';
import type { CloseInfo } from '../../history/notes.js';
import type { Telemetry } from '../../model/span.js';
import type { Pipelines } from '../../pipelines/pipelines.js';
import type { Assembly, DueTrace } from '../assembly/assembly.js';
import { type OpenTrace, toTrace } from '../assembly/open-trace.js';
import type { SpanBuffer } from '../assembly/span-buffer.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { ClosedTrace, Transaction } from '../commit/transaction.js';
import type { Uptime } from '../uptime.js';
import type { Speculation } from './speculation.js';

/** Traces are loaded, scored and encoded a few at a time, so that their objects die in V8's young generation. */
const MAX_SLICE_TRACES = 16;

interface ScorerParts {
  readonly pipelines: Pipelines;
  readonly assembly: Assembly;
  readonly buffer: SpanBuffer;
  readonly speculation: Speculation;
  readonly store: RetryingStore;
  readonly uptime: Uptime;
  readonly host: Host;
}

/** Loads the spans of traces, and runs them through the pipelines. */
export class TraceScorer {
  readonly #parts: ScorerParts;
  readonly #warn: ReturnType<typeof occasionalWarnings>;

  constructor(parts: ScorerParts) {
    this.#parts = parts;
    this.#warn = occasionalWarnings(parts.host);
  }

  /** Adds the results of closed traces to a transaction, in the order in which the traces were closed. */
  async score(batch: readonly DueTrace[], transaction: Transaction): Promise<void> {
    const { pipelines, buffer, speculation } = this.#parts;
    let slice: DueTrace[] = [];
    // The batch was sized on the assumption that no evicted trace must be read back. Each slice checks for itself.
    let fitsReadBudget = buffer.readBudget({ countsEvicted: true });
    const scoreSlice = async () => {
      const traces = await transaction.ledger.chargeClosed(await this.#load(slice));
      await transaction.addResult(await pipelines.run(traces), traces);
      slice = [];
      fitsReadBudget = buffer.readBudget({ countsEvicted: true });
    };
    for (const due of batch) {
      const speculative = speculation.take(due);
      if (!speculative) slice.push(due);
      if (speculative ? slice.length > 0 : !fitsReadBudget(due[0]) || slice.length === MAX_SLICE_TRACES) {
        await scoreSlice();
        // Yielding to the event loop lets requests be answered between slices.
        await new Promise(setImmediate);
      }
      if (speculative) transaction.addRow(speculative, this.#countClosed(due));
    }
    if (slice.length > 0) await scoreSlice();
  }

  /** Chooses the wait of traces that have no root. One whose last model call asked for a tool waits longer. */
  async decideWaits(traces: readonly OpenTrace[]): Promise<void> {
    const { assembly, buffer, pipelines, store } = this.#parts;
    const sizeOf = (trace: OpenTrace) => trace.spanIds.size + trace.logRecords;
    const sizes = traces.map(sizeOf);
    const loaded = await store.retry(() => buffer.load(traces));
    for (const [index, trace] of traces.entries()) {
      // A trace that has grown meanwhile has started a new wait.
      if (sizes[index] !== sizeOf(trace)) continue;
      const telemetry = loaded[index] as Telemetry;
      assembly.decide(trace, telemetry.spans.length > 0 && pipelines.awaitsTool(toTrace(trace, telemetry)));
    }
  }

  /** A trace with no readable span is counted, and left out. */
  async #load(slice: readonly DueTrace[]): Promise<ClosedTrace[]> {
    const { buffer, store, host } = this.#parts;
    const loaded = await store.retry(() => buffer.load(slice.map(([trace]) => trace)));
    const closed: ClosedTrace[] = [];
    for (const [index, due] of slice.entries()) {
      const [[open, reason], telemetry] = [due, loaded[index] as Telemetry];
      const lost = open.spanIds.size - telemetry.spans.length;
      if (lost > 0) {
        host.counters.add('dropped', { item: 'span', reason: 'damaged' }, lost);
        this.#warn(
          'damaged',
          `${lost} span(s) of trace ${open.id} could not be read back from the write-ahead log. Check the disk`,
        );
      }
      if (open.spanIds.size === 0)
        host.counters.add('dropped', { item: 'log_record', reason: 'no_span' }, telemetry.logs.length);
      if (telemetry.spans.length === 0) continue;
      const trace = toTrace(open, telemetry, reason === 'max_age');
      closed.push({ trace, receivers: open.receivers, closeInfo: this.#countClosed(due) });
    }
    return closed;
  }

  #countClosed([trace, reason]: DueTrace): CloseInfo {
    const { host, uptime } = this.#parts;
    host.counters.add('traces', { ended_by: reason });
    return { ending: reason, waited: uptime.now() - trace.firstSeen, spans: trace.spanIds.size };
  }
}
