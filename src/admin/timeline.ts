import type { CounterDelta } from '../component/counter-store.js';
import type { Clock } from '../lib/clock.js';
import type { Metrics } from './metrics.js';

const STEP_MS = 15_000;
const BUCKETS = 60;
const WINDOWS = { '15m': 15 * 60_000, '1h': 3_600_000, '24h': 86_400_000 } as const;

export interface Period {
  readonly times: readonly number[];
  /** What was counted in each bucket. Null before the process started. */
  readonly buckets: readonly (CounterDelta | null)[];
  readonly whole: CounterDelta;
}

/** Samples the counters on a timer, so that the dashboard's charts add no work to the hot path. */
export class Timeline {
  readonly startedAt: number;
  readonly #metrics: Metrics;
  readonly #clock: Clock;
  /** Oldest first. A sample's time is rounded to a multiple of `STEP_MS`. */
  #samples: { readonly at: number; readonly values: readonly number[] }[] = [];
  #cancel = () => {};

  constructor(metrics: Metrics, clock: Clock) {
    this.#metrics = metrics;
    this.#clock = clock;
    this.startedAt = clock.date();
    this.#schedule();
  }

  over(window: keyof typeof WINDOWS): Period {
    const width = WINDOWS[window] / BUCKETS;
    const now = this.#clock.date();
    const times = Array.from({ length: BUCKETS }, (_, at) => (Math.floor(now / width) - BUCKETS + 1 + at) * width);
    const present = this.#metrics.values();
    const edges = [...times.map((time) => this.#samples.findLast(({ at }) => at <= time)?.values ?? []), present];
    return {
      times,
      buckets: times.map((time, at) =>
        time + width <= this.startedAt ? null : this.#metrics.between(edges[at] ?? [], edges[at + 1] ?? []),
      ),
      whole: this.#metrics.between(edges[0] ?? [], present),
    };
  }

  close(): void {
    this.#cancel();
  }

  #schedule(): void {
    this.#cancel = this.#clock.after(STEP_MS - (this.#clock.date() % STEP_MS), () => {
      const now = Math.round(this.#clock.date() / STEP_MS) * STEP_MS;
      const isNeeded = (at: number) =>
        Object.values(WINDOWS).some((length) => at >= now - length && at % (length / BUCKETS) === 0);
      this.#samples = this.#samples.filter(({ at }) => at < now && isNeeded(at));
      this.#samples.push({ at: now, values: this.#metrics.values() });
      this.#schedule();
    });
  }
}
