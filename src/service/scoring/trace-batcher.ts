import type { Host } from '../../component/host.js';
import type { Telemetry } from '../../model/span.js';
import { toOtlpJson } from '../../otlp/encode.js';
import type { Change } from '../../store/state.js';
import type { Storage } from '../../store/storage.js';
import type { Assembly, DueTrace } from '../assembly/assembly.js';
import type { FinishedTraces } from '../assembly/finished-traces.js';
import type { OpenTrace } from '../assembly/open-trace.js';
import type { SpanBuffer } from '../assembly/span-buffer.js';
import { NO_RECORD, type TraceRecord } from '../assembly/trace-record.js';
import type { Checkpoints } from '../commit/checkpoints.js';
import { Quarantine } from '../commit/quarantine.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { Uptime } from '../uptime.js';

/** A commit and its delivery cost as much CPU as twenty traces, so after one, due traces collect for this long. */
export const CLOSE_EVERY_MS = 200;
/** Only a backlog makes a batch this large. Fewer commits are cheaper, until a batch outlives V8's young generation. */
export const MAX_BATCH_SPANS = 2048;
/** A trace with a speculative result needs no spans loaded, so it counts against this limit on result bytes instead. */
const MAX_BATCH_RESULT_BYTES = 4 * 2 ** 20;

/** Takes a record for each of the closed traces, in order. */
type MarkFinished = (records: readonly TraceRecord[]) => Change;

interface BatcherParts {
  readonly assembly: Assembly;
  readonly assembler: { readonly position: number };
  readonly buffer: SpanBuffer;
  readonly finished: FinishedTraces;
  readonly speculation: { resultBytes(trace: OpenTrace): number };
  readonly store: RetryingStore;
  readonly checkpoints: Checkpoints;
  readonly setAside: Storage['setAside'];
  readonly uptime: Uptime;
  readonly host: Host;
}

/** Takes traces from assembly in batches of bounded size. A trace that may have crashed the process gets its own batch. */
export class TraceBatcher {
  readonly #parts: BatcherParts;
  readonly #quarantine: Quarantine;

  constructor(parts: BatcherParts) {
    this.#parts = parts;
    this.#quarantine = new Quarantine('trace', parts.store, parts.host);
  }

  /** Sets aside the recovered traces that have crashed the process too often. `withdraw` is tried once for each reopened one. */
  async recover(withdraw: (trace: OpenTrace) => Promise<void>): Promise<void> {
    const { assembly, buffer, checkpoints, setAside } = this.#parts;
    await this.#quarantine.recover((id) => assembly.has(id));
    for (const id of this.#quarantine.poisoned) {
      const trace = assembly.find(id)?.trace as OpenTrace;
      const isReopened = assembly.isReopened(id);
      assembly.remove(trace);
      const markFinished = this.#markFinished([trace]);
      // With the span ids, a resend is dropped before it can crash the process again.
      const record = { ...NO_RECORD, spanIds: trace.spanIds.toString() };
      await this.watchForCrash([trace], async () => {
        await this.#quarantine.report(id, async () => {
          if (isReopened) await withdraw(trace);
          const [telemetry] = await buffer.load([trace]);
          const path = await setAside(`${id}.json`, JSON.stringify(toOtlpJson(telemetry as Telemetry)));
          return `Its spans are in ${path}, which "evalcol eval" reads`;
        });
        await checkpoints.commit([markFinished([record]), buffer.release([trace])]);
      });
    }
  }

  /** Closes the first traces that fit one batch. From now on, a span of one of them is late. */
  close(due: Iterable<DueTrace>): { batch: DueTrace[]; traces: OpenTrace[]; markFinished: MarkFinished } {
    const batch: DueTrace[] = [];
    for (const each of this.#fitting(due, ([trace]) => trace)) {
      this.#parts.assembly.remove(each[0]);
      batch.push(each);
    }
    const traces = batch.map(([trace]) => trace);
    return { batch, traces, markFinished: batch.length > 0 ? this.#markFinished(traces) : () => ({ writes: [] }) };
  }

  /** Calls `work` with the first traces that fit one batch, and leaves them open. Resolves to false if there is none. */
  async withOpen(open: Iterable<OpenTrace>, work: (traces: readonly OpenTrace[]) => Promise<void>): Promise<boolean> {
    const traces = [...this.#fitting(open, (trace) => trace)];
    if (traces.length > 0) await this.watchForCrash(traces, () => work(traces));
    return traces.length > 0;
  }

  /** Runs `work`. If the process dies meanwhile, the crash counts against those of the traces that were recovered. */
  async watchForCrash(traces: readonly OpenTrace[], work: () => Promise<void>): Promise<void> {
    const ids = traces.flatMap(({ id, isRecovered }) => (isRecovered ? id : []));
    const areClosed = !ids.some((id) => this.#parts.assembly.has(id));
    const survived = await this.#quarantine.watch(ids, areClosed);
    await work();
    if (survived.length > 0) await this.#parts.store.commit(survived);
  }

  *#fitting<Item>(items: Iterable<Item>, traceOf: (item: Item) => OpenTrace): Iterable<Item> {
    const { buffer, speculation } = this.#parts;
    const fitsReadBudget = buffer.readBudget({ countsEvicted: false });
    let fullness = 0;
    for (const item of this.#quarantine.isolateSuspects(items, (each) => traceOf(each).id)) {
      const trace = traceOf(item);
      if (fullness >= 1 || !fitsReadBudget(trace)) return;
      fullness += speculation.resultBytes(trace) / MAX_BATCH_RESULT_BYTES || (trace.spanIds.size + 1) / MAX_BATCH_SPANS;
      yield item;
    }
  }

  /** This must follow the removal from assembly with no await between, or an arriving span would start a new trace. */
  #markFinished(traces: readonly OpenTrace[]): MarkFinished {
    const { finished, uptime, assembler } = this.#parts;
    const ids = traces.map(({ id }) => id);
    return finished.add(ids, uptime.now(), assembler.position);
  }
}
