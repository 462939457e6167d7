import { isFromExperiment, type Row } from '../../model/row.js';
import type { Run } from '../../model/run.js';
import type { Score } from '../../model/score.js';
import { Sum } from '../statistics/distribution.js';
import type { KeyIndex } from '../statistics/key-index.js';
import { wilson } from '../statistics/rates.js';
import { Trials } from '../statistics/trials.js';
import { Frequencies } from './frequencies.js';
import { defaultThreshold, gateVerdict } from './gate.js';
import { type Quote, quoteScore } from './quotes.js';
import type { QuotedScore, Section } from './scorecard.js';

const MAX_FAILURES = 25;

/** The facts about an evaluator that do not come from its scores. */
interface SectionOptions extends Pick<Section, 'evaluator' | 'type' | 'left_out'> {
  readonly threshold: number | undefined;
  readonly k: number;
}

const withoutNumbers = (text: string) => text.replace(/\d+/g, '0');

/** True when an experiment expected tool calls or steps but could not see any, which means that tracing is broken. */
function isTracingBroken({ comment }: Score, row: Row): boolean {
  return (
    isFromExperiment(row) &&
    Boolean(row.expected?.messages ?? row.expected?.steps) &&
    /missing_(tool_calls|steps)/.test(comment ?? '')
  );
}

/** Summarizes the scores of one name, one run at a time. Only the counts for each case grow with the number of rows. */
export class SectionTally {
  readonly #counts = {
    passed: 0,
    failed: 0,
    unjudged: 0,
    skipped: 0,
    errors: 0,
    unresolved: 0,
    skipped_without_output: 0,
  };
  readonly #skips = new Frequencies(withoutNumbers);
  readonly #errors = new Frequencies(withoutNumbers);
  readonly #categories = new Frequencies();
  readonly #numbers = { count: 0, sum: new Sum(), min: Infinity, max: -Infinity };
  readonly #failures: QuotedScore[] = [];
  readonly #trials: Trials;
  #judge: Section['judge'] = null;

  constructor(cases: KeyIndex) {
    this.#trials = new Trials(cases);
  }

  get hasScored(): boolean {
    const { passed, failed, unjudged } = this.#counts;
    return passed + failed + unjudged > 0;
  }

  /** Adds all of one run's scores of this name. They count as one trial, which passes if none of them fails. */
  add(scores: readonly Score[], run: Run, quote: Quote): void {
    let trial: boolean | undefined;
    for (const score of scores) {
      const { model, rubric_hash, mock } = score.metadata;
      const reachedJudge = typeof rubric_hash === 'string';
      if (reachedJudge) this.#judge ??= { model: String(model), rubric_hash, mock: mock === true };
      if (score.status === 'scored') {
        this.#addScored(score, run, quote);
        if (score.passed !== null) trial = score.passed && (trial ?? true);
        continue;
      }
      const isError = score.status === 'error';
      this.#counts[isError ? 'errors' : 'skipped']++;
      (isError ? this.#errors : this.#skips).add(quote(score.comment) ?? 'no reason was given');
      if (isError || reachedJudge || run.row.error || isTracingBroken(score, run.row)) this.#counts.unresolved++;
      else if (!run.row.output) this.#counts.skipped_without_output++;
    }
    if (trial !== undefined) this.#trials.add(run.row.case_id ?? run.row.id, trial);
  }

  /** Adds the skips and errors of another tally to this one. */
  inherit(other: SectionTally): void {
    for (const kind of ['skipped', 'errors', 'unresolved', 'skipped_without_output'] as const)
      this.#counts[kind] += other.#counts[kind];
    for (const { reason, count } of other.#skips.reasons()) this.#skips.add(reason, count);
    for (const { reason, count } of other.#errors.reasons()) this.#errors.add(reason, count);
  }

  finish(name: string, { evaluator, type, left_out, threshold: chosen, k }: SectionOptions): Section {
    const { passed, failed } = this.#counts;
    const { count, sum, min, max } = this.#numbers;
    const threshold = chosen ?? defaultThreshold(type);
    const [verdict, verdict_reason] = gateVerdict(this.#counts, threshold, chosen !== undefined);
    return {
      name,
      evaluator,
      type,
      verdict,
      verdict_reason,
      threshold,
      pass_rate: passed + failed === 0 ? null : passed / (passed + failed),
      interval: passed + failed === 0 ? null : wilson(passed, passed + failed),
      ...this.#counts,
      left_out,
      skip_reasons: this.#skips.reasons(),
      error_reasons: this.#errors.reasons(),
      values: count === 0 ? null : { count, mean: sum.value / count, min, max },
      categories: this.#categories.reasons().map(({ reason, count }) => ({ value: reason, count })),
      judge: this.#judge,
      reliability: this.#trials.reliability(k),
      failures: this.#failures,
    };
  }

  #addScored(score: Score, run: Run, quote: Quote): void {
    const { type, value, passed, span_id } = score;
    this.#counts[passed === null ? 'unjudged' : passed ? 'passed' : 'failed']++;
    if (type === 'categorical') this.#categories.add(quote(String(value)) ?? '');
    if (typeof value === 'number') {
      const numbers = this.#numbers;
      numbers.count++;
      numbers.sum.add(value);
      numbers.min = Math.min(numbers.min, value);
      numbers.max = Math.max(numbers.max, value);
    }
    if (passed !== false || this.#failures.length >= MAX_FAILURES) return;
    const spanRow = span_id === null ? undefined : run.spanRows().find((row) => row.span_id === span_id);
    this.#failures.push(quoteScore(score, spanRow ?? run.row, quote));
  }
}
