import type { Clock } from '../lib/clock.js';

const BURST_SECONDS = 100;

/** Allows so many a second on average, and a burst after a quiet time. */
export class Ration {
  readonly #perSecond: number;
  readonly #clock: Clock;
  #left: number;
  #at: number;

  constructor(perSecond: number, clock: Clock) {
    this.#perSecond = perSecond;
    this.#clock = clock;
    this.#left = perSecond * BURST_SECONDS;
    this.#at = clock.now();
  }

  refill(): void {
    const now = this.#clock.now();
    this.#left = Math.min(this.#left + ((now - this.#at) / 1000) * this.#perSecond, this.#perSecond * BURST_SECONDS);
    this.#at = now;
  }

  get hasRoom(): boolean {
    return this.#left >= 1;
  }

  /** It may run into debt, since what a thing costs is known only once it is made. */
  spend(amount: number): void {
    this.#left -= amount;
  }
}
