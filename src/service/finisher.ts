import pLimit from 'p-limit';
import { traced } from '../model/own-spans.js';
import { pause } from '../model/pause.js';
import type { Telemetry, Trace } from '../model/span.js';
import { toOtlpJson } from '../otlp/encode.js';
import type { Change } from '../store/state.js';
import type { Ending } from './assembly/assembly.js';
import { type OpenTrace, toTrace } from './assembly/open-trace.js';
import type { KeptRequest } from './assembly/span-keeper.js';
import { takeBatch } from './batch.js';
import { chargeArrivals, expireBudgets } from './charging.js';
import { readCheckpoint, writeCheckpoint } from './checkpoint.js';
import type { IntakeDesk } from './intake.js';
import { type ClosedTrace, type Destinations, startRecord } from './recorder.js';
import { Suspects } from './suspects.js';
import type { Workspace } from './workspace.js';

/** Rows become text a few at a time, so that they die young, and senders are answered in between. */
const SLICE_TRACES = 32;
const UPKEEP_EVERY_MS = 1000;
/** How long shutdown waits for the lanes. What is left goes after the next start. */
const DRAIN_MS = 10_000;
/** A judge's call that began later than this into the wait would likely be cut off, and paid for twice. */
const WIND_DOWN_MS = 3000;
/** Most traces are done well within this, and are never copied out of the log. */
const PARK_AFTER_MS = 30_000;

const itself = (trace: OpenTrace) => trace;

/**
 * Finishes the traces that are due. A batch's results, the marks that say its traces are finished, and the checkpoint
 * are one commit: after a crash either all of it happened, or the traces are still open in the log. Slow scores and
 * idle sessions are committed here too, one commit at a time, so that every outbox has one order.
 */
export class Finisher {
  readonly #space: Workspace;
  readonly #intake: IntakeDesk;
  readonly #to: Destinations;
  readonly #suspects: Suspects;
  /** A record reads what the last commit wrote, so only one is ever being made. */
  readonly #inTurn = pLimit(1);
  #isStopping = false;
  /** Whether something may have fallen due since the pass under way began. */
  #isWanted = false;
  #working: Promise<void> | undefined;
  #lastUpkeep = -Infinity;
  #checkpointed = 0;
  /** The traces that were first seen by then are an earlier process's. */
  #recoveredAt = -1;

  constructor(space: Workspace, intake: IntakeDesk, destinations: Destinations) {
    this.#space = space;
    this.#intake = intake;
    this.#to = destinations;
    this.#suspects = new Suspects('trace', space);
  }

  async recover(): Promise<void> {
    this.#checkpointed = (await readCheckpoint(this.#space.storage.state)).position;
    await this.#to.waiting.recover();
    this.#space.census.countRecovered(this.#to.waiting.size);
    await this.#to.sessions.recover();
    const { assembly, uptime } = this.#space;
    if (assembly.size > 0) this.#recoveredAt = uptime.now();
    await this.#suspects.recover((id) => assembly.has(id));
    for (const id of this.#suspects.condemned) await this.#setAside(assembly.find(id)?.trace as OpenTrace);
    // A crash may have come between a commit and the freeing of the log.
    await this.#space.storage.log.release(this.#checkpointed);
  }

  /** Does whatever is due. Rejects only for a fault in evalcol itself. */
  work(): Promise<void> {
    this.#isWanted = true;
    this.#working ??= this.#workUntilIdle();
    return this.#working;
  }

  /** Makes a commit for something that does not come of this partition's traces. */
  submit(make: (record: ReturnType<typeof startRecord>) => Promise<readonly Change[]>): Promise<void> {
    return this.#inTurn(async () => {
      const record = startRecord(this.#to, this.#space);
      await this.#commit([...(await make(record)), ...(await record.finish())]);
    });
  }

  /** Resolves when the work under way, if any, is over. */
  async idle(): Promise<void> {
    await this.#working?.catch(() => {});
  }

  /** For a shutdown, it first finishes the traces that the settings call for. What it cannot commit stays in the log. */
  async stop(isShutdown: boolean): Promise<void> {
    const { assembly, committer, settings, host } = this.#space;
    this.#isStopping = true;
    committer.stopRetrying();
    await this.#working;
    while (isShutdown && (await this.#inTurn(() => this.#finish(assembly.dueAtShutdown()))));
    while (isShutdown && (await this.#inTurn(() => this.#takeLate())));

    const drained = new AbortController();
    const timeUp = pause(host.clock, DRAIN_MS, drained.signal).then(() => drained.abort());
    void pause(host.clock, WIND_DOWN_MS, drained.signal).then(() => {
      for (const lane of this.#to.pipelines.lanes.values()) lane.windDown?.();
    });
    const closesSessions = isShutdown && settings.assembly.finish_on_shutdown === 'all';
    try {
      for (let busy = true; busy; ) {
        const next = drained.signal.aborted ? undefined : this.#to.waiting.nextResult;
        if (next) await Promise.race([next, timeUp]);
        await this.#inTurn(() => this.#collectScores());
        busy = next !== undefined || (closesSessions && (await this.#inTurn(() => this.#closeSessions(0))));
      }
    } finally {
      drained.abort();
    }
  }

  async #workUntilIdle(): Promise<void> {
    try {
      do {
        this.#isWanted = false;
      } while ((await this.#inTurn(() => this.#workOnce())) || this.#isWanted);
    } finally {
      this.#working = undefined;
    }
  }

  /** A little of each kind of work, so that none starves the others. True if there may be more. */
  async #workOnce(): Promise<boolean> {
    const { assembly, uptime } = this.#space;
    if (this.#isStopping) return false;
    const charged = await this.#charge();
    const tookLate = await this.#takeLate();
    const decided = await this.#decideWaits();
    const finished = await this.#finish(assembly.due(this.#intake.heardUntil()));
    const collected = await this.#collectScores();
    if (uptime.now() - this.#lastUpkeep >= UPKEEP_EVERY_MS) {
      if (await this.#upkeep()) return true;
      this.#lastUpkeep = uptime.now();
    }
    return charged || tookLate || decided || finished || collected;
  }

  async #charge(): Promise<boolean> {
    const { uncharged, uptime } = this.#space;
    const now = uptime.now();
    const traces = this.#take(uncharged.grown(now), itself, (trace) => uncharged.take(trace, now));
    if (traces.length === 0) return false;
    await this.#watching(traces, async () => {
      const record = startRecord(this.#to, this.#space);
      await chargeArrivals(this.#space, traces, record.books);
      await this.#commit(await record.finish());
    });
    return true;
  }

  async #takeLate(): Promise<boolean> {
    const { late, keeper, committer } = this.#space;
    if (!late.oldest) return false;
    const { traces, change } = await committer.persist(() => late.read(keeper));
    const record = startRecord(this.#to, this.#space);
    for (const received of traces) await record.addLate(received);
    await this.#commit([change, ...(await record.finish())]);
    return true;
  }

  async #decideWaits(): Promise<boolean> {
    const traces = this.#take(this.#space.assembly.undecided(this.#intake.heardUntil()), itself);
    if (traces.length === 0) return false;
    await this.#watching(traces, () => this.#decide(traces));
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

  async #finish(due: Iterable<[OpenTrace, Ending]>): Promise<boolean> {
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

  #take<Item>(items: Iterable<Item>, traceOf: (item: Item) => OpenTrace, onTaken?: (trace: OpenTrace) => void): Item[] {
    return takeBatch(
      this.#space.keeper,
      this.#suspects.apart(items, (item) => traceOf(item).id),
      traceOf,
      onTaken,
    );
  }

  /** `traces` are all still open, or all closed. */
  async #watching(traces: readonly OpenTrace[], work: () => Promise<void>): Promise<void> {
    const ids = traces.flatMap(({ id, firstSeen }) => (firstSeen <= this.#recoveredAt ? id : []));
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
      await this.#commit([marks, keeper.release([trace])]);
    });
  }

  async #score(batch: readonly [OpenTrace, Ending][], marks: Change): Promise<void> {
    const { keeper, uptime } = this.#space;
    const traces = batch.map(([trace]) => trace);
    const gathered = await this.#space.committer.persist(() => keeper.gather(traces));
    const received: ClosedTrace[] = [];
    for (const [index, [trace, ending]] of batch.entries()) {
      const whole = this.#toScore(trace, gathered[index] as Telemetry, ending);
      const closing = { ending, waited: uptime.now() - trace.firstSeen, spans: trace.spanIds.size };
      if (whole) received.push({ trace: whole, receivers: trace.receivers, closing });
    }
    const record = startRecord(this.#to, this.#space);
    for (let from = 0; from < received.length; from += SLICE_TRACES) {
      if (from > 0) await new Promise(setImmediate);
      const charged = await record.books.chargeClosed(received.slice(from, from + SLICE_TRACES));
      await record.add(await this.#to.pipelines.run(charged), charged);
    }
    const queued = await record.finish();
    const release = keeper.release(traces);
    await this.#commit([marks, release, ...queued], this.#replayStart(release.oldestLeft()).position);
  }

  async #collectScores(): Promise<boolean> {
    const { outcomes, changes } = await this.#to.waiting.collect();
    if (changes.length === 0) return false;
    const record = startRecord(this.#to, this.#space);
    for (const outcome of outcomes) await record.add(outcome);
    await this.#commit([...changes, ...(await record.finish())]);
    return true;
  }

  async #closeSessions(idle: number): Promise<boolean> {
    const { closed, changes } = await this.#to.sessions.close(idle, this.#to.pipelines.names);
    if (changes.length === 0) return false;
    const record = startRecord(this.#to, this.#space);
    for (const progress of closed) await record.add(await this.#to.pipelines.resume(progress));
    await this.#commit([...changes, ...(await record.finish())]);
    return true;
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
    host.counters.add('traces', { ended_by: ending });
    return toTrace(open, telemetry, ending === 'max_age');
  }

  /** Scores idle sessions, parks old requests, forgets what is old and frees the log. True if there is more of that to do. */
  async #upkeep(): Promise<boolean> {
    const { keeper, finished, settings, uptime } = this.#space;
    const closed = await this.#closeSessions(settings.sessions.idle);
    const forgotten = [await this.#to.sessions.expire(), await expireBudgets(this.#space)].filter(
      ({ writes }) => writes.length > 0,
    );
    const parkBefore = uptime.now() - Math.max(PARK_AFTER_MS, 2 * settings.assembly.quiet);
    const parking = await this.#space.committer.persist(() => keeper.park(parkBefore));
    const start = this.#replayStart(parking.oldestLeft());
    const expired = await this.#space.committer.persist(() => finished.expire(start.receivedAt));
    const tidied = this.#space.history.upkeep().filter(({ writes }) => writes.length > 0);
    if (
      parking.writes.length + expired.length + forgotten.length + tidied.length > 0 ||
      start.position !== this.#checkpointed
    ) {
      await this.#commit([parking, ...forgotten, ...tidied, { writes: expired, apply() {} }], start.position);
    }
    return closed || forgotten.length > 0 || (parking.writes.length > 0 && start.receivedAt < parkBefore);
  }

  /** Where a restart would begin to read: at the oldest request still needed, or else at the next to arrive. */
  #replayStart(oldestNeeded: KeptRequest | undefined): Pick<KeptRequest, 'position' | 'receivedAt'> {
    const late = this.#space.late.oldest;
    if (late && late.position < (oldestNeeded?.position ?? Infinity)) return late;
    return oldestNeeded ?? { position: this.#intake.readThrough, receivedAt: this.#intake.heardUntil() };
  }

  /** With no position, the log is needed from where it was. */
  async #commit(changes: readonly Change[], position = this.#checkpointed): Promise<void> {
    const { storage, uptime, committer } = this.#space;
    const checkpoint = {
      writes: [writeCheckpoint({ position, uptime: uptime.now(), read: this.#intake.readThrough })],
      apply() {},
    };
    await committer.commit([...changes, checkpoint]);
    this.#checkpointed = position;
    await committer.persist(() => storage.log.release(position));
  }
}
