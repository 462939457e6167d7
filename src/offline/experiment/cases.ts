import { appended } from '../../lib/lists.js';
import { exportedRow, type Row } from '../../model/row.js';
import type { Run } from '../../model/run.js';
import type { Score } from '../../model/score.js';
import type { Trial } from './trial.js';

/** One run of one example, with its scores. The text has passed through the pipeline's `redact` processors. */
export interface Case {
  /** The example's position in the dataset, from 0. */
  readonly index: number;
  readonly example_id: string;
  readonly repetition: number;
  /** Why the agent's run failed. */
  readonly error: string | null;
  readonly row: Omit<Row, 'spans'>;
  readonly scores: readonly Score[];
}

export interface Summary {
  readonly example_count: number;
  readonly run_count: number;
  /** The number of runs that ended with no error, whatever their scores. */
  readonly success_count: number;
  readonly error_count: number;
  readonly evaluator_error_count: number;
  /** The mean of the numeric and boolean values of each score name. */
  readonly score_means: Readonly<Record<string, number>>;
}

/** Collects each row with its scores, as they come from the pipelines. */
export class CaseCollector {
  readonly #trials: readonly Trial[];
  readonly #rows = new Map<string, Row>();
  readonly #scores = new Map<string | null, Score[]>();

  constructor(trials: readonly Trial[]) {
    this.#trials = trials;
  }

  add(updates: readonly Run[]): void {
    for (const { row, scores, isNew, revision } of updates) {
      if (isNew && revision === undefined) this.#rows.set(row.id, row);
      for (const score of scores) this.#scores.set(row.id, appended(this.#scores.get(row.id) ?? [], score));
    }
  }

  /** Returns the cases in the dataset's order. A row that a `filter` dropped has no case. */
  cases(): Case[] {
    return this.#trials.flatMap(({ id, example, repetition }) => {
      const row = this.#rows.get(id);
      if (!row) return [];
      const error = row.error ? (row.errors.find(({ span_id }) => span_id === row.span_id)?.message ?? 'error') : null;
      return {
        index: example.index,
        example_id: example.row.id,
        repetition,
        error,
        row: exportedRow(row),
        scores: this.#scores.get(id) ?? [],
      };
    });
  }

  summary(): Summary {
    const scores = [...this.#scores.values()].flat();
    const totals = new Map<string, { sum: number; count: number }>();
    for (const score of scores.filter(({ value }) => typeof value === 'number' || typeof value === 'boolean')) {
      const { sum = 0, count = 0 } = totals.get(score.name) ?? {};
      totals.set(score.name, { sum: sum + Number(score.value), count: count + 1 });
    }
    const error_count = this.#trials.filter(({ attempt }) => attempt.error !== undefined).length;
    return {
      example_count: new Set(this.#trials.map(({ example }) => example)).size,
      run_count: this.#trials.length,
      success_count: this.#trials.length - error_count,
      error_count,
      evaluator_error_count: scores.filter(({ status }) => status === 'error').length,
      score_means: Object.fromEntries(
        [...totals].sort(([a], [b]) => (a < b ? -1 : 1)).map(([name, { sum, count }]) => [name, sum / count]),
      ),
    };
  }
}
