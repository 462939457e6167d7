import { groupBy, sumOf } from '../../lib/lists.js';
import { exportedRow, type Row } from '../../model/row.js';
import type { Run } from '../../model/run.js';
import type { Score } from '../../model/score.js';
import { rootErrorOf } from '../../user-code/request.js';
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

/** Returns the cases in the dataset's order. A row that a `filter` dropped has no case. */
export function casesOf(trials: readonly Trial[], runs: readonly Run[]): Case[] {
  const runsByRow = groupBy(runs, ({ row }) => row.id);
  return trials.flatMap(({ id, example, repetition }) => {
    const own = runsByRow.get(id) ?? [];
    const row = own.findLast(({ isNew, revision }) => isNew && revision === undefined)?.row;
    if (!row) return [];
    return {
      index: example.index,
      example_id: example.row.id,
      repetition,
      error: rootErrorOf(row),
      row: exportedRow(row),
      scores: own.flatMap(({ scores }) => scores),
    };
  });
}

export function summaryOf(trials: readonly Trial[], runs: readonly Run[]): Summary {
  const scores = runs.flatMap((run) => run.scores);
  const numeric = scores.filter(({ value }) => typeof value === 'number' || typeof value === 'boolean');
  const means = [...groupBy(numeric, ({ name }) => name)].map(
    ([name, group]) => [name, sumOf(group, ({ value }) => Number(value)) / group.length] as const,
  );
  const error_count = trials.filter(({ attempt }) => attempt.error !== undefined).length;
  return {
    example_count: new Set(trials.map(({ example }) => example)).size,
    run_count: trials.length,
    success_count: trials.length - error_count,
    error_count,
    evaluator_error_count: scores.filter(({ status }) => status === 'error').length,
    score_means: Object.fromEntries(means.sort(([a], [b]) => (a < b ? -1 : 1))),
  };
}
