import { traced } from '../../component/self-tracing.js';
import type { Closing } from '../../history/notes.js';
import type { Telemetry, Trace } from '../../model/span.js';
import { toOtlpJson } from '../../otlp/encode.js';
import type { Change } from '../../store/state.js';
import type { Ending } from '../assembly/assembly.js';
import { type OpenTrace, toTrace } from '../assembly/open-trace.js';
import { chargeArrivals } from '../charging.js';
import type { Checkpoints } from '../commit/checkpoints.js';
import { Suspects } from '../commit/quarantine.js';
import { type ClosedTrace, type Destinations, Recorder } from '../commit/transaction.js';
import type { IntakeDesk } from '../ingest/ingester.js';
import type { Workspace } from '../workspace.js';
import { SLICE_TRACES, takeBatch } from './batch.js';
import type { Rehearsals } from './speculation.js';

const itself = (trace: OpenTrace) => trace;

/**
 * What is done with the spans of traces, a batch at a time. Each step gives false if it found nothing to do. A batch's
 * results, the marks that say its traces are finished, and the checkpoint are one commit: after a crash either all of
 * it happened, or the traces are still open in the log.
 */
export class TraceWork {
  readonly #space: Workspace;
  readonly #intake: IntakeDesk;
  readonly #to: Destinations;
  readonly #checkpoints: Checkpoints;
  readonly #rehearsals: Rehearsals;
  readonly #suspects: Suspects;

  constructor(
    space: Workspace,
    intake: IntakeDesk,
    destinations: Destinations,
    checkpoints: Checkpoints,
    rehearsals: Rehearsals,
  ) {
    this.#space = space;
    this.#intake = intake;
    this.#to = destinations;
    this.#checkpoints = checkpoints;
    this.#rehearsals = rehearsals;
    this.#suspects = new Suspects('trace', space);
  }

  async recover(): Promise<void> {
    const { assembly } = this.#space;
    assembly.markRecovered();
    await this.#suspects.recover((id) => assembly.has(id));
    for (const id of this.#suspects.condemned) await this.#setAside(assembly.find(id)?.trace as OpenTrace);
  }

  async charge(): Promise<boolean> {
    const { uncharged, uptime } = this.#space;
    const now = uptime.now();
    const traces = this.#take(uncharged.grown(now), itself, (trace) => uncharged.take(trace, now));
    if (traces.length === 0) return false;
    await this.#watching(traces, async () => {
      const record = new Recorder(this.#to, this.#space);
      await chargeArrivals(this.#space, traces, record.books);
      await this.#checkpoints.commit(await record.finish());
    });
    return true;
  }

  async decideWaits(): Promise<boolean> {
    const traces = this.#take(this.#space.assembly.undecided(this.#intake.heardUntil()), itself);
    if (traces.length === 0) return false;
    await this.#watching(traces, () => this.#decide(traces));
    return true;
  }

  async finish(due: Iterable<[OpenTrace, Ending]>): Promise<boolean> {
    const batch = this.#take(
      due,
      ([trace]) => trace,
      (trace) => this.#close(trace),
    );
    if (batch.length === 0) return false;
    const traces = batch.map(([trace]) => trace);
    const marks = this.#markFinished(traces);
    await this.#watching(traces, () =>
      traced(this.#space.host, 'score traces', { 'evalcol.traces': batch.length }, () => this.#score(batch, marks)),
    );
    return true;
  }

  async #decide(traces: readonly OpenTrace[]): Promise<void> {
    const { assembly, keeper } = this.#space;
    const sizes = traces.map((trace) => trace.spanIds.size + trace.logRecords);
    const gathered = await this.#space.committer.persist(() => keeper.gather(traces));
    for (const [index, trace] of traces.entries()) {
      // A trace that has grown meanwhile is waiting afresh.
      if (sizes[index] !== trace.spanIds.size + trace.logRecords) continue;
      const telemetry = gathered[index] as Telemetry;
      assembly.decide(trace, telemetry.spans.length > 0 && this.#to.pipelines.awaitsTool(toTrace(trace, telemetry)));
    }
  }

  #take<Item>(items: Iterable<Item>, traceOf: (item: Item) => OpenTrace, onTaken?: (trace: OpenTrace) => void): Item[] {
    return takeBatch(
      this.#space.keeper,
      this.#rehearsals,
      this.#suspects.apart(items, (item) => traceOf(item).id),
      traceOf,
      onTaken,
    );
  }

  /** `traces` are all still open, or all closed. */
  async #watching(traces: readonly OpenTrace[], work: () => Promise<void>): Promise<void> {
    const ids = traces.flatMap(({ id, isRecovered }) => (isRecovered ? id : []));
    const done = await this.#suspects.watch(ids, !ids.some((id) => this.#space.assembly.has(id)));
    await work();
    if (done.length > 0) await this.#space.committer.commit(done);
  }

  #close(trace: OpenTrace): void {
    this.#space.assembly.remove(trace);
    this.#space.uncharged.take(trace, 0);
  }

  /** Call it in the same turn as `#close`, or a span that came between would open its trace again. */
  #markFinished(traces: readonly OpenTrace[]): Change {
    const ids = traces.map(({ id }) => id);
    return this.#space.finished.add(ids, this.#space.uptime.now(), this.#intake.readThrough);
  }

  async #setAside(trace: OpenTrace): Promise<void> {
    const { keeper, storage } = this.#space;
    this.#close(trace);
    const marks = this.#markFinished([trace]);
    await this.#watching([trace], async () => {
      await this.#suspects.report(trace.id, async () => {
        const [telemetry] = await keeper.gather([trace]);
        const path = await storage.setAside(`${trace.id}.json`, JSON.stringify(toOtlpJson(telemetry as Telemetry)));
        return `Its spans are in ${path}, which "evalcol eval" reads`;
      });
      await this.#checkpoints.commit([marks, keeper.release([trace])]);
    });
  }

  async #score(batch: readonly [OpenTrace, Ending][], marks: Change): Promise<void> {
    const { keeper } = this.#space;
    const traces = batch.map(([trace]) => trace);
    const record = new Recorder(this.#to, this.#space);
    let slice: [OpenTrace, Ending][] = [];
    // The batch was taken on the hope that no spared trace would have to be read.
    let fits = keeper.readBudget({ countsSpared: true });
    const scoreSlice = async () => {
      const charged = await record.books.chargeClosed(await this.#gather(slice));
      await record.add(await this.#to.pipelines.run(charged), charged);
      slice = [];
      fits = keeper.readBudget({ countsSpared: true });
    };
    for (const closed of batch) {
      const entry = this.#rehearsals.take(...closed);
      if (!entry) slice.push(closed);
      // Results keep the order in which their traces were closed.
      if (entry ? slice.length > 0 : !fits(closed[0]) || slice.length === SLICE_TRACES) {
        await scoreSlice();
        // Senders are answered in between.
        await new Promise(setImmediate);
      }
      if (entry) record.enter(entry, this.#countClosing(...closed));
    }
    if (slice.length > 0) await scoreSlice();
    const queued = await record.finish();
    const release = keeper.release(traces);
    await this.#checkpoints.commit(
      [marks, release, ...queued],
      this.#checkpoints.replayStart(release.oldestLeft()).position,
    );
  }

  async #gather(closed: readonly [OpenTrace, Ending][]): Promise<ClosedTrace[]> {
    const { keeper, committer } = this.#space;
    const gathered = await committer.persist(() => keeper.gather(closed.map(([trace]) => trace)));
    const received: ClosedTrace[] = [];
    for (const [index, [trace, ending]] of closed.entries()) {
      const whole = this.#toScore(trace, gathered[index] as Telemetry, ending);
      if (whole)
        received.push({ trace: whole, receivers: trace.receivers, closing: this.#countClosing(trace, ending) });
    }
    return received;
  }

  #countClosing(trace: OpenTrace, ending: Ending): Closing {
    const { host, uptime } = this.#space;
    host.counters.add('traces', { ended_by: ending });
    return { ending, waited: uptime.now() - trace.firstSeen, spans: trace.spanIds.size };
  }

  #toScore(open: OpenTrace, telemetry: Telemetry, ending: Ending): Trace | undefined {
    const { host, warn } = this.#space;
    const lost = open.spanIds.size - telemetry.spans.length;
    if (lost > 0) {
      host.counters.add('dropped', { item: 'span', reason: 'damaged' }, lost);
      warn('damaged', `${lost} span(s) of trace ${open.id} could not be read back from the intake log. Check the disk`);
    }
    if (open.spanIds.size === 0)
      host.counters.add('dropped', { item: 'log_record', reason: 'no_span' }, telemetry.logs.length);
    if (telemetry.spans.length === 0) return undefined;
    return toTrace(open, telemetry, ending === 'max_age');
  }
}
