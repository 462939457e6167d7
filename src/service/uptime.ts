import type { Clock } from '../lib/clock.js';

const TICK_MS = 50;
/** A longer gap between ticks means that the process was stalled, and could not have received anything. */
const MAX_STEP_MS = 2 * TICK_MS;

/**
 * The clock that assembly and sessions wait by: the milliseconds for which the service has been listening, summed over
 * restarts. Downtime, stalls and changes of the system time do not move it, so they cannot close a trace early. Its tick
 * drives the scheduler.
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
    return Math.floor(this.#atLastTick + Math.min(sinceTick, MAX_STEP_MS));
  }

  /** Continues from a time that an earlier process recorded. It must be called before `start`. */
  resumeFrom(time: number): void {
    this.#atLastTick = Math.max(this.#atLastTick, time);
  }

  start(onTick: () => void): void {
    const tick = () => {
      const now = this.#clock.now();
      this.#atLastTick += Math.min(now - (this.#lastTick ?? now), MAX_STEP_MS);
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
