import type { Clock } from '../lib/clock.js';

const TICK_MS = 50;
/** A longer gap between ticks means that the process was stalled, and could not have heard from a sender. */
const LONGEST_STEP_MS = 2 * TICK_MS;

/**
 * The clock that every wait is measured on: milliseconds for which the service has been listening, over all its runs.
 * Downtime, stalls, a changed system time and senders' clocks all leave it unmoved. It is the service's one timer.
 */
export class Uptime {
  readonly #clock: Clock;
  #atLastTick = 0;
  #lastTick: number | undefined;
  #cancel: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  now(): number {
    const sinceTick = this.#lastTick === undefined ? 0 : this.#clock.now() - this.#lastTick;
    return Math.floor(this.#atLastTick + Math.min(sinceTick, LONGEST_STEP_MS));
  }

  /** Carries on from a time that an earlier run recorded. Only before `start`. */
  resumeFrom(time: number): void {
    this.#atLastTick = Math.max(this.#atLastTick, time);
  }

  start(onTick: () => void): void {
    const tick = () => {
      const now = this.#clock.now();
      this.#atLastTick += Math.min(now - (this.#lastTick ?? now), LONGEST_STEP_MS);
      this.#lastTick = now;
      this.#cancel = this.#clock.after(TICK_MS, tick);
      onTick();
    };
    tick();
  }

  stop(): void {
    this.#cancel?.();
  }
}
