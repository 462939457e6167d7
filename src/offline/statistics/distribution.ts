import { PagedArray } from './paged-array.js';

export interface Distribution {
  /** The number of rows that have a value. The total, mean and percentiles cover only these rows. */
  readonly rows: number;
  readonly unknown_rows: number;
  readonly total: number;
  readonly mean: number;
  readonly p50: number;
  readonly p95: number;
  readonly p99: number;
  readonly max: number;
}

/** Neumaier's compensated sum, so that a million small costs add up without rounding drift. */
export class Sum {
  #sum = 0;
  #lost = 0;

  add(value: number): void {
    const sum = this.#sum + value;
    this.#lost += Math.abs(this.#sum) >= Math.abs(value) ? this.#sum - sum + value : value - sum + this.#sum;
    this.#sum = sum;
  }

  get value(): number {
    return this.#sum + this.#lost;
  }
}

/** Keeps every value, at eight bytes each, so that the percentiles are exact. */
export class Measurements {
  readonly #values = new PagedArray(Float64Array);
  readonly #total = new Sum();
  #count = 0;
  #unknown = 0;

  add(value: number | null): void {
    if (value === null) this.#unknown++;
    else {
      this.#values.set(this.#count++, value);
      this.#total.add(value);
    }
  }

  /** Takes an amount that two of the values share out of the total and the mean. */
  deduct(amount: number): void {
    this.#total.add(-amount);
  }

  describe(): Distribution | null {
    const rows = this.#count;
    if (rows === 0) return null;
    const sorted = new Float64Array(rows).map((_, index) => this.#values.get(index)).sort();
    const at = (quantile: number) => sorted[roundHalfToEven(quantile * (rows - 1))] as number;
    const total = this.#total.value;
    return {
      rows,
      unknown_rows: this.#unknown,
      total,
      mean: total / rows,
      p50: at(0.5),
      p95: at(0.95),
      p99: at(0.99),
      max: at(1),
    };
  }
}

function roundHalfToEven(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}
