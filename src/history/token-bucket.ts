import type { Clock } from '../lib/clock.js';

const BURST_SECONDS = 100;

/** A rate limit that allows `perSecond` tokens a second on average, and a burst after a quiet time. */
export class TokenBucket {
  readonly #perSecond: number;
  readonly #clock: Clock;
  #tokens: number;
  #refilledAt: number;

  constructor(perSecond: number, clock: Clock) {
    this.#perSecond = perSecond;
    this.#clock = clock;
    this.#tokens = perSecond * BURST_SECONDS;
    this.#refilledAt = clock.now();
  }

  refill(): void {
    const now = this.#clock.now();
    const earned = ((now - this.#refilledAt) / 1000) * this.#perSecond;
    this.#tokens = Math.min(this.#tokens + earned, this.#perSecond * BURST_SECONDS);
    this.#refilledAt = now;
  }

  get hasToken(): boolean {
    return this.#tokens >= 1;
  }

  /** The balance may go negative, because the size of a trace's content is known only once it is encoded. */
  spend(tokens: number): void {
    this.#tokens -= tokens;
  }
}
