import { type Host, occasionalWarnings } from '../../component/host.js';
import type { CloseInfo } from '../../history/notes.js';
import { sumOf } from '../../lib/lists.js';
import { yieldIfDue } from '../../lib/time-slices.js';
import type { Telemetry, TraceLimit } from '../../model/span.js';
import type { Pipelines, ReceivedTrace } from '../../pipelines/pipelines.js';
import type { Assembly, DueTrace } from '../assembly/assembly.js';
import type { MissingParents } from '../assembly/missing-parents.js';
import { contentsOf, itemCountOf, type OpenTrace, toTrace } from '../assembly/open-trace.js';
import type { SpanBuffer } from '../assembly/span-buffer.js';
import { awaitsParent, type TraceRecord } from '../assembly/trace-record.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { ClosedTrace, Transaction } from '../commit/transaction.js';
import type { Refusals } from '../ingest/refusals.js';
import type { Uptime } from '../uptime.js';
import type { Reviser } from './reviser.js';
import type { Speculation } from './speculation.js';

/** Traces are loaded, scored and encoded a few at a time, so that their objects die in V8's young generation. */
const MAX_SLICE_TRACES = 16;
/** A slice holds up requests and probes, so large traces make a shorter one. */
const MAX_SLICE_BYTES = 2 ** 20;

const isFull = (slice: readonly DueTrace[]) =>
  slice.length === MAX_SLICE_TRACES || sumOf(slice, ([{ bytes }]) => bytes) >= MAX_SLICE_BYTES;

interface ScorerParts {
  readonly pipelines: Pipelines;
  readonly assembly: Assembly;
  readonly buffer: SpanBuffer;
  readonly parents: MissingParents;
  readonly reviser: Reviser;
  readonly speculation: Speculation;
  readonly refusals: Pick<Refusals, 'check'>;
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

  /** Adds the results of closed traces to a transaction, in the order in which they were closed. Returns their records. */
  async score(batch: readonly DueTrace[], transaction: Transaction): Promise<TraceRecord[]> {
    const { pipelines, buffer, parents, speculation } = this.#parts;
    let slice: DueTrace[] = [];
    // The batch was sized on the assumption that no evicted trace must be read back. Each slice checks for itself.
    let fitsReadBudget = buffer.readBudget({ countsEvicted: true });
    const scoreSlice = async () => {
      const traces = await transaction.ledger.chargeClosed(await this.#load(slice, transaction));
      await transaction.addResult(await pipelines.run(traces), traces);
      slice = [];
      fitsReadBudget = buffer.readBudget({ countsEvicted: true });
    };
    for (const due of batch) {
      const speculative = speculation.take(due);
      if (!speculative) slice.push(due);
      if (speculative ? slice.length > 0 : !fitsReadBudget(due[0]) || isFull(slice)) {
        await scoreSlice();
        // Yielding to the event loop lets requests be answered between slices.
        await new Promise(setImmediate);
      }
      if (speculative) transaction.addRow(speculative, this.#countClosed(due));
    }
    if (slice.length > 0) await scoreSlice();
    transaction.add(parents.change());
    return batch.map(([trace]) => this.#recordOf(trace, transaction));
  }

  /** Chooses the wait of traces that have no root. One whose last model call asked for a tool waits longer. */
  async decideWaits(traces: readonly OpenTrace[]): Promise<void> {
    const { assembly, buffer, pipelines, store } = this.#parts;
    const sizes = traces.map(itemCountOf);
    const loaded = await store.retry(() => buffer.load(traces));
    for (const [index, trace] of traces.entries()) {
      await yieldIfDue();
      // A trace that has grown meanwhile has started a new wait.
      if (sizes[index] !== itemCountOf(trace)) continue;
      const telemetry = loaded[index] as Telemetry;
      assembly.decide(trace, telemetry.spans.length > 0 && pipelines.awaitsTool(toTrace(trace, telemetry)));
    }
  }

  /** Returns the traces to score. One with no readable span is counted, and one whose scores are final is only charged. */
  async #load(slice: readonly DueTrace[], transaction: Transaction): Promise<ClosedTrace[]> {
    const { buffer, reviser, store } = this.#parts;
    const loaded = await store.retry(() => buffer.load(slice.map(([trace]) => trace)));
    const closed: ClosedTrace[] = [];
    for (const [index, due] of slice.entries()) {
      const [[open], telemetry] = [due, loaded[index] as Telemetry];
      const { earlier, receivers } = open;
      const trace = toTrace(open, telemetry, this.#examine(due, telemetry));
      const received: ReceivedTrace = { trace, receivers, isReopened: earlier !== undefined };
      // A trace that had only log records has had no row, and so is scored for the first time.
      if (earlier && (earlier.standing !== undefined || earlier.isFinal)) {
        const standing = await reviser.begin(open, earlier, trace, transaction);
        if (standing) closed.push({ ...received, standing, closeInfo: this.#closeInfo(open, 'revision') });
        else if (open.hasGrown) await transaction.ledger.chargeOpen([received]);
        continue;
      }
      this.#countLost(open, telemetry);
      if (telemetry.spans.length > 0) closed.push({ ...received, closeInfo: this.#countClosed(due) });
    }
    return closed;
  }

  /** Notes the contents of a closed trace, and returns the reasons why spans may be missing from it. */
  #examine([open, reason]: DueTrace, telemetry: Telemetry): TraceLimit[] {
    const { assembly, parents, refusals, reviser } = this.#parts;
    // A trace that closes for the first time with no root has had its long wait.
    const mayGetParents = open.earlier ? !open.earlier.isFinal : assembly.hasRoot(open);
    const isOverLimit = reviser.isOverLimit(open);
    parents.noteArrivals(open);
    const contents = contentsOf(open, telemetry, parents.find(open, telemetry.spans, mayGetParents && !isOverLimit));
    const refusal = refusals.check(open, contents.logs);
    open.contents = refusal ? { ...contents, refusal } : contents;
    const limits: TraceLimit[] = reason === 'max_age' ? ['max_age'] : [];
    if (refusal) limits.push('refused');
    if (awaitsParent(contents)) limits.push('missing_parent');
    if (isOverLimit) limits.push('revision_limit');
    return limits;
  }

  #countLost(open: OpenTrace, { spans, logs }: Telemetry): void {
    const { counters } = this.#parts.host;
    const lost = open.spanIds.size - spans.length;
    if (lost > 0) {
      counters.add('dropped', { item: 'span', reason: 'damaged' }, lost);
      this.#warn(
        'damaged',
        `${lost} span(s) of trace ${open.id} could not be read back from the write-ahead log. Check the disk`,
      );
    }
    if (open.spanIds.size === 0) counters.add('dropped', { item: 'log_record', reason: 'no_span' }, logs.length);
  }

  #recordOf(open: OpenTrace, { scored }: Transaction): TraceRecord {
    const { buffer, reviser } = this.#parts;
    const { earlier, contents } = open;
    const pass = scored.get(open.id) ?? earlier;
    return {
      spanIds: open.spanIds.toString(),
      requests: buffer.requestsOf(open),
      receivers: open.receivers,
      bytes: open.bytes,
      root: open.chosenRoot,
      overLimit: open.overLimit || undefined,
      logs: contents?.logs,
      parents: contents?.parents,
      refusal: contents?.refusal,
      since: earlier?.since,
      revisions: earlier && (earlier.revisions ?? 0) + Number(open.hasGrown),
      isFinal: earlier?.isFinal ?? (reviser.isOverLimit(open) || undefined),
      isBlank: earlier?.isBlank,
      ticket: pass?.ticket,
      standing: pass?.standing,
    };
  }

  #countClosed([trace, reason]: DueTrace): CloseInfo {
    this.#parts.host.counters.add('traces', { ended_by: reason });
    return this.#closeInfo(trace, reason);
  }

  #closeInfo({ firstSeen, spanIds }: OpenTrace, ending: string): CloseInfo {
    return { ending, waited: this.#parts.uptime.now() - firstSeen, spans: spanIds.size };
  }
}
