import pLimit from 'p-limit';
import { pause } from '../lib/pause.js';
import type { Change } from '../store/state.js';
import { expireBudgets } from './charging.js';
import { Checkpoints } from './commit/checkpoints.js';
import { type Destinations, Recorder } from './commit/transaction.js';
import type { IntakeDesk } from './ingest/ingester.js';
import { LateWork } from './scoring/late-spans.js';
import type { Rehearsals } from './scoring/speculation.js';
import { TraceWork } from './scoring/trace-scorer.js';
import type { Workspace } from './workspace.js';

const UPKEEP_EVERY_MS = 1000;
/** A commit and its delivery cost as much CPU as twenty traces, so after one those that fall due gather for this long. */
export const CLOSE_EVERY_MS = 200;
/** How long shutdown waits for the lanes. What is left goes after the next start. */
const DRAIN_MS = 10_000;
/** A judge's call that began later than this into the wait would likely be cut off, and paid for twice. */
const WIND_DOWN_MS = 3000;
/** Most traces are done well within this, and are never copied out of the log. */
const PARK_AFTER_MS = 30_000;

/**
 * Does the work that is due on traces, slow scores and idle sessions, and the upkeep. It makes one commit at a time, so
 * that every outbox has one order.
 */
export class Finisher {
  readonly #space: Workspace;
  readonly #intake: IntakeDesk;
  readonly #to: Destinations;
  readonly #checkpoints: Checkpoints;
  readonly #traces: TraceWork;
  readonly #late: LateWork;
  /** A record reads what the last commit wrote, so only one is ever being made. */
  readonly #inTurn = pLimit(1);
  #isStopping = false;
  /** Whether something may have fallen due since the pass under way began. */
  #isWanted = false;
  /** The traces that were due by then are to be closed. It stands still during a pass, or commits would never cease. */
  #closeThrough = 0;
  #restsUntil = 0;
  #working: Promise<void> | undefined;
  #lastUpkeep = -Infinity;

  constructor(space: Workspace, intake: IntakeDesk, destinations: Destinations, rehearsals: Rehearsals) {
    this.#space = space;
    this.#intake = intake;
    this.#to = destinations;
    this.#checkpoints = new Checkpoints(space, intake);
    this.#traces = new TraceWork(space, intake, destinations, this.#checkpoints, rehearsals);
    this.#late = new LateWork(space, destinations, this.#checkpoints);
  }

  async recover(): Promise<void> {
    await this.#checkpoints.recover();
    await this.#to.waiting.recover();
    this.#space.stats.countRecovered(this.#to.waiting.size);
    await this.#to.sessions.recover();
    await this.#late.recover();
    await this.#traces.recover();
  }

  /** Does whatever is due. Rejects only for a fault in evalcol itself. */
  work(): Promise<void> {
    this.#restsUntil = 0;
    return this.workThriftily();
  }

  /** The same, but traces wait if others have just been closed. */
  workThriftily(): Promise<void> {
    const now = this.#space.uptime.now();
    if (now >= this.#restsUntil) this.#closeThrough = now;
    this.#isWanted = true;
    this.#working ??= this.#workUntilIdle();
    return this.#working;
  }

  /** Makes a commit for something that does not come of this partition's traces. */
  submit(make: (record: Recorder) => Promise<readonly Change[]>): Promise<void> {
    return this.#inTurn(async () => {
      const record = new Recorder(this.#to, this.#space);
      await this.#checkpoints.commit([...(await make(record)), ...(await record.finish())]);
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
    while (isShutdown && (await this.#inTurn(() => this.#traces.finish(assembly.dueAtShutdown()))));
    while (isShutdown && (await this.#inTurn(() => this.#late.take())));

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
    const charged = await this.#traces.charge();
    const tookLate = await this.#late.take();
    const decided = await this.#traces.decideWaits();
    const through = Math.min(this.#closeThrough, this.#intake.heardUntil());
    const finished = await this.#traces.finish(assembly.due(through));
    if (finished) this.#restsUntil = through + CLOSE_EVERY_MS;
    const collected = await this.#collectScores();
    if (uptime.now() - this.#lastUpkeep >= UPKEEP_EVERY_MS) {
      if (await this.#upkeep()) return true;
      this.#lastUpkeep = uptime.now();
    }
    return charged || tookLate || decided || finished || collected;
  }

  async #collectScores(): Promise<boolean> {
    const { outcomes, changes } = await this.#to.waiting.collect();
    if (changes.length === 0) return false;
    const record = new Recorder(this.#to, this.#space);
    for (const outcome of outcomes) await record.add(outcome);
    await this.#checkpoints.commit([...changes, ...(await record.finish())]);
    return true;
  }

  async #closeSessions(idle: number): Promise<boolean> {
    const { closed, changes } = await this.#to.sessions.close(idle, this.#to.pipelines.names);
    if (changes.length === 0) return false;
    const record = new Recorder(this.#to, this.#space);
    for (const progress of closed) await record.add(await this.#to.pipelines.resume(progress));
    await this.#checkpoints.commit([...changes, ...(await record.finish())]);
    return true;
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
    const start = this.#checkpoints.replayStart(parking.oldestLeft());
    const expired = await this.#space.committer.persist(() => finished.expire(start.receivedAt));
    const tidied = this.#space.history.upkeep().filter(({ writes }) => writes.length > 0);
    if (
      parking.writes.length + expired.writes.length + forgotten.length + tidied.length > 0 ||
      start.position !== this.#checkpoints.position
    ) {
      await this.#checkpoints.commit([parking, ...forgotten, ...tidied, expired], start.position);
    }
    return closed || forgotten.length > 0 || (parking.writes.length > 0 && start.receivedAt < parkBefore);
  }
}
