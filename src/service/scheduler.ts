import pLimit from 'p-limit';
import type { ServiceSettings } from '../config/service-settings.js';
import type { Clock } from '../lib/clock.js';
import { pause } from '../lib/pause.js';
import { yieldIfDue } from '../lib/time-slices.js';
import type { Pipelines } from '../pipelines/pipelines.js';
import type { Assembly } from './assembly/assembly.js';
import type { Charger } from './budgets/charger.js';
import type { Transaction } from './commit/transaction.js';
import type { WaitingRows } from './lanes/waiting-rows.js';
import type { Reopener } from './scoring/reopener.js';
import { CLOSE_EVERY_MS, type TraceBatcher } from './scoring/trace-batcher.js';
import type { TraceScorer } from './scoring/trace-scorer.js';
import type { Sessions } from './sessions/sessions.js';
import type { SpanPath } from './span-path.js';
import type { Uptime } from './uptime.js';

const MAINTAIN_EVERY_MS = 1000;
/** How long shutdown waits for the lanes. What is left is scored after the next start. */
const DRAIN_MS = 10_000;
/** After this much of the drain, lanes start no new work. A judge's call would likely be cut off, and paid for twice. */
const WIND_DOWN_MS = 3000;

interface SchedulerParts {
  readonly settings: ServiceSettings;
  readonly spanPath: SpanPath;
  readonly assembly: Assembly;
  readonly batcher: TraceBatcher;
  readonly scorer: TraceScorer;
  readonly charger: Charger;
  readonly reopener: Reopener;
  readonly waitingRows: WaitingRows;
  readonly sessions: Sessions;
  readonly pipelines: Pipelines;
  readonly uptime: Uptime;
  readonly clock: Clock;
  watermark(): number;
  begin(): Transaction;
  maintain(): Promise<boolean>;
}

/**
 * A partition's work loop. It runs one task at a time, and a task makes at most one transaction at a time, so every
 * transaction sees what the previous one wrote. Each task resolves to true if it found work, and so may find more.
 */
export class Scheduler {
  /** Runs a task from outside the loop, such as a message from another partition, between the loop's own tasks. */
  readonly runExclusive = pLimit(1);
  readonly #parts: SchedulerParts;
  #isStopping = false;
  #working: Promise<void> | undefined;
  /** Whether the loop has been woken since its present round began. */
  #wasWoken = false;
  /** Traces that were due by this time are closed. It moves only on a wake, so that the loop can go idle under load. */
  #closeThrough = 0;
  #cooldownUntil = 0;
  #lastMaintenance = -Infinity;

  constructor(parts: SchedulerParts) {
    this.#parts = parts;
  }

  /**
   * Does the work that is due. Unless `force` is set, traces wait a little if others have just been closed, so that
   * they share a commit. It rejects only for a bug in evalcol.
   */
  wake({ force = false } = {}): Promise<void> {
    const now = this.#parts.uptime.now();
    if (force) this.#cooldownUntil = 0;
    if (now >= this.#cooldownUntil) this.#closeThrough = now;
    this.#wasWoken = true;
    this.#working ??= this.#workUntilIdle();
    return this.#working;
  }

  /** Resolves when the loop has nothing more to do. */
  async idle(): Promise<void> {
    await this.#working?.catch(() => {});
  }

  /** Stops the loop. A shutdown first finishes the traces that `finish_on_shutdown` names. The rest stay in the log. */
  async stop(isShutdown: boolean): Promise<void> {
    const { spanPath, assembly, reopener, settings } = this.#parts;
    this.#isStopping = true;
    await this.#working;
    while (isShutdown && (await this.runExclusive(() => reopener.reopenLate())));
    while (isShutdown && (await this.runExclusive(() => spanPath.finish(assembly.dueAtShutdown()))));
    await this.#drainLanes(isShutdown && settings.assembly.finish_on_shutdown === 'all');
  }

  async #workUntilIdle(): Promise<void> {
    try {
      do this.#wasWoken = false;
      while ((await this.runExclusive(() => this.#runRound())) || this.#wasWoken);
    } finally {
      this.#working = undefined;
    }
  }

  /** Does one batch of each kind of work, so that none starves the others. */
  async #runRound(): Promise<boolean> {
    const { assembly, batcher, scorer, charger, reopener, watermark } = this.#parts;
    if (this.#isStopping) return false;
    const foundWork = [
      await reopener.reopenLate(),
      await reopener.reopenOverdue(watermark()),
      await reopener.reopenRefused(watermark()),
      await charger.chargeGrown(),
      // A trace with no root is read once, to choose how long it waits.
      await batcher.withOpen(assembly.undecided(watermark()), (traces) => scorer.decideWaits(traces)),
      await this.#finishDueTraces(),
      await this.#resumeWaitingRows(),
      await this.#maintain(),
    ];
    return foundWork.includes(true);
  }

  async #finishDueTraces(): Promise<boolean> {
    const { spanPath, assembly, watermark } = this.#parts;
    // Quiet periods end by the watermark and not by the clock, so that a slow disk is not taken for a quiet sender.
    const through = Math.min(this.#closeThrough, watermark());
    const foundWork = await spanPath.finish(assembly.due(through));
    if (foundWork) this.#cooldownUntil = through + CLOSE_EVERY_MS;
    return foundWork;
  }

  async #resumeWaitingRows(): Promise<boolean> {
    const { results, changes } = await this.#parts.waitingRows.resume();
    if (changes.length === 0) return false;
    const transaction = this.#parts.begin();
    for (const result of results) await transaction.addResult(result).then(yieldIfDue);
    await transaction.commit(changes);
    return true;
  }

  async #scoreIdleSessions(idle: number): Promise<boolean> {
    const { sessions, pipelines, waitingRows, begin } = this.#parts;
    const { closed, changes } = await sessions.close(idle, pipelines.names, waitingRows);
    if (changes.length === 0) return false;
    const transaction = begin();
    for (const progress of closed) await transaction.addResult(await pipelines.resume(progress)).then(yieldIfDue);
    await transaction.commit(changes);
    return true;
  }

  /** Runs once a second, or in every round while it keeps finding work. */
  async #maintain(): Promise<boolean> {
    const { settings, uptime, maintain } = this.#parts;
    if (uptime.now() - this.#lastMaintenance < MAINTAIN_EVERY_MS) return false;
    const foundWork = [await this.#scoreIdleSessions(settings.sessions.idle), await maintain()].includes(true);
    if (!foundWork) this.#lastMaintenance = uptime.now();
    return foundWork;
  }

  /** Commits slow scores as they arrive, for up to `DRAIN_MS`. With `closesSessions`, also scores every open session. */
  async #drainLanes(closesSessions: boolean): Promise<void> {
    const { waitingRows, pipelines, clock } = this.#parts;
    const drained = new AbortController();
    const timeUp = pause(clock, DRAIN_MS, drained.signal).then(() => drained.abort());
    void pause(clock, WIND_DOWN_MS, drained.signal).then(() => {
      for (const lane of pipelines.lanes.values()) lane.windDown?.();
    });
    try {
      for (let isBusy = true; isBusy; ) {
        const next = drained.signal.aborted ? undefined : waitingRows.nextResult;
        if (next) await Promise.race([next, timeUp]);
        await this.runExclusive(() => this.#resumeWaitingRows());
        isBusy = next !== undefined || (closesSessions && (await this.runExclusive(() => this.#scoreIdleSessions(0))));
      }
    } finally {
      drained.abort();
    }
  }
}
