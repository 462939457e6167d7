import type { OpenTrace } from '../assembly/open-trace.js';

/** A bill is worked out from the whole trace, so a long one is charged less often: each second at 5,000 spans. */
const REST_MS_PER_SPAN = 0.2;

/** What has arrived and is not yet in the budgets. All of it is in the intake log, so a restart finds it again. */
export class Uncharged {
  readonly #isWanted: boolean;
  readonly #grown = new Set<OpenTrace>();
  readonly #restsUntil = new WeakMap<OpenTrace, number>();

  /** With no budget, it notes nothing. */
  constructor(isWanted: boolean) {
    this.#isWanted = isWanted;
  }

  noteGrown(trace: OpenTrace): void {
    if (this.#isWanted) this.#grown.add(trace);
  }

  /** Call `take` for each as it is used. */
  *grown(now: number): Iterable<OpenTrace> {
    for (const trace of this.#grown) if ((this.#restsUntil.get(trace) ?? 0) <= now) yield trace;
  }

  take(trace: OpenTrace, now: number): void {
    if (this.#grown.delete(trace)) this.#restsUntil.set(trace, now + REST_MS_PER_SPAN * trace.spanIds.size);
  }
}
