import type { SavedScore } from '../saved-result.js';
import { quoteUnmasked } from '../scorecard/quotes.js';
import { labelOf } from '../scorecard/scorecard.js';
import { PagedArray } from '../statistics/paged-array.js';
import { mcnemar } from '../statistics/rates.js';
import type { Slots } from './slots.js';

export interface Flip {
  /** The row's id in the current result. */
  readonly row_id: string;
  readonly reason: string | null;
}

/** One evaluator's verdicts in two results, paired by row. A row with several verdicts passes if none of them fails. */
export interface Pairs {
  /** The number of rows that have a verdict in both results. */
  readonly paired: number;
  readonly only_in_baseline: number;
  readonly only_in_current: number;
  readonly pass_to_fail: number;
  readonly fail_to_pass: number;
  /** The p-value of McNemar's test on the paired rows, or null if there are none. */
  readonly paired_p: number | null;
  readonly newly_failing: readonly Flip[];
  readonly newly_passing: readonly Flip[];
}

const [NONE, PASS, FAIL] = [0, 1, 2];

/** Pairs one evaluator's verdicts, using one byte for each row of each result. */
class PairTally {
  readonly #baseline = new PagedArray(Uint8Array);
  readonly #current = new PagedArray(Uint8Array);
  readonly #failing = new Map<number, Flip>();
  readonly #passing = new Map<number, Flip>();
  readonly #maxListed: number;

  constructor(maxListed: number) {
    this.#maxListed = maxListed;
  }

  addBaseline(slot: number, { passed }: SavedScore): void {
    mergeVerdict(this.#baseline, slot, passed);
  }

  /** Call this only after the whole baseline has been added. */
  addCurrent(slot: number, { passed, row_id, comment }: SavedScore): void {
    const [before, now] = [this.#baseline.get(slot), mergeVerdict(this.#current, slot, passed)];
    if (now === FAIL) this.#passing.delete(slot);
    const flips = now === FAIL ? this.#failing : this.#passing;
    if (before !== NONE && before !== now && flips.size < this.#maxListed && !flips.has(slot))
      flips.set(slot, { row_id, reason: quoteUnmasked(comment) });
  }

  finish(slots: number): Pairs {
    const cells = new Uint32Array(9);
    const cell = (before: number, now: number) => cells[3 * before + now] ?? 0;
    for (let slot = 0; slot < slots; slot++) {
      const [before, now] = [this.#baseline.get(slot), this.#current.get(slot)];
      cells[3 * before + now] = cell(before, now) + 1;
    }
    const [pass_to_fail, fail_to_pass] = [cell(PASS, FAIL), cell(FAIL, PASS)];
    const paired = cell(PASS, PASS) + cell(FAIL, FAIL) + pass_to_fail + fail_to_pass;
    return {
      paired,
      only_in_baseline: cell(PASS, NONE) + cell(FAIL, NONE),
      only_in_current: cell(NONE, PASS) + cell(NONE, FAIL),
      pass_to_fail,
      fail_to_pass,
      paired_p: paired === 0 ? null : mcnemar(pass_to_fail, fail_to_pass),
      newly_failing: [...this.#failing.values()],
      newly_passing: [...this.#passing.values()],
    };
  }
}

/** Records a verdict and returns the row's combined one. FAIL is the largest value, so one failure fails the row. */
function mergeVerdict(verdicts: PagedArray, slot: number, passed: boolean | null): number {
  const verdict = Math.max(verdicts.get(slot), passed ? PASS : FAIL);
  verdicts.set(slot, verdict);
  return verdict;
}

/** Returns the pairs of each section that both scorecards have, by the section's label. */
export function pairVerdicts({ baseline, current, size }: Slots, maxListed: number): Map<string, Pairs> {
  const earlier = new Set(baseline.result.scorecard.evaluators.map(labelOf));
  const labels = current.result.scorecard.evaluators.map(labelOf).filter((label) => earlier.has(label));
  const tallies = new Map(labels.map((label) => [label, new PairTally(maxListed)]));
  for (const score of baseline.result.scores())
    if (score.passed !== null) tallies.get(labelOf(score))?.addBaseline(baseline.slotOf(score.row_id), score);
  for (const score of current.result.scores())
    if (score.passed !== null) tallies.get(labelOf(score))?.addCurrent(current.slotOf(score.row_id), score);
  return new Map([...tallies].map(([label, tally]) => [label, tally.finish(size())]));
}
