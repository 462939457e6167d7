import type { KeyIndex } from './key-index.js';
import { Counts } from './paged-array.js';
import { passHatK } from './rates.js';

export interface Reliability {
  readonly cases: number;
  readonly repeated_cases: number;
  readonly trials: number;
  /** The share of repeated cases whose trials all agree. */
  readonly consistency: number;
  readonly flaky_count: number;
  /** The first 1,000 flaky cases that were found, sorted. A case is flaky when it both passed and failed. */
  readonly flaky_cases: readonly string[];
  readonly k: number;
  /** The mean of pass^k over the cases that have at least k trials. */
  readonly pass_hat_k: number | null;
  readonly pass_hat_k_cases: number;
}

const MAX_FLAKY_CASES = 1000;

/** Counts one evaluator's passes and failures for each case, in two bytes a case. All evaluators share `cases`. */
export class Trials {
  readonly #cases: KeyIndex;
  readonly #passes = new Counts();
  readonly #failures = new Counts();
  readonly #flaky: string[] = [];

  constructor(cases: KeyIndex) {
    this.#cases = cases;
  }

  add(caseId: string, passed: boolean): void {
    const index = this.#cases.add(caseId);
    const [same, other] = passed ? [this.#passes, this.#failures] : [this.#failures, this.#passes];
    // The index does not keep case ids, so the id is saved now, at the trial that makes the case flaky.
    if (same.increment(index) === 1 && other.get(index) > 0 && this.#flaky.length < MAX_FLAKY_CASES)
      this.#flaky.push(caseId);
  }

  /** Returns null when no case was tried more than once. */
  reliability(k: number): Reliability | null {
    let [cases, repeated, trials, flaky, withK, chances] = [0, 0, 0, 0, 0, 0];
    for (let index = 0; index < this.#cases.size; index++) {
      const passes = this.#passes.get(index);
      const tried = passes + this.#failures.get(index);
      const chance = passHatK(passes, tried, k);
      trials += tried;
      if (tried > 0) cases++;
      if (tried > 1) repeated++;
      if (passes > 0 && passes < tried) flaky++;
      if (chance !== null) withK++;
      chances += chance ?? 0;
    }
    if (repeated === 0) return null;
    return {
      cases,
      repeated_cases: repeated,
      trials,
      consistency: (repeated - flaky) / repeated,
      flaky_count: flaky,
      flaky_cases: this.#flaky.toSorted(),
      k,
      pass_hat_k: withK === 0 ? null : chances / withK,
      pass_hat_k_cases: withK,
    };
  }
}
