import type { PassRateRule } from '../model/budget.js';
import type { Run } from '../model/run.js';
import type { Score } from '../model/score.js';
import type { RowProgress } from './progress.js';
import type { Turn } from './session.js';

/** A score that an `alert` processor has counted towards its pass rate. */
export interface CountedScore {
  readonly processorId: string;
  readonly rule: PassRateRule;
  readonly score: Pick<Score, 'id' | 'row_id' | 'passed' | 'timestamp' | 'trace_id'>;
  /** Set if an earlier revision of the score was counted: whether that passed. */
  readonly replaces?: boolean | undefined;
}

/** What one pass of a batch through the pipelines produced. None of it has been stored yet. */
export interface PipelineResult {
  /** The runs for each channel, by its id. A channel that is in several pipelines gets each row and score once. */
  readonly exports: ReadonlyMap<string, readonly Run[]>;
  /** One for each row of the batch, in order. A row that `isWaiting` must be resumed when its lanes have scored it. */
  readonly progress: readonly RowProgress[];
  readonly turns: readonly Turn[];
  readonly countedScores: readonly CountedScore[];
}

/** Joins what two pipelines have for one channel. A row in both keeps its first version, with the scores of both. */
export function mergeRuns(earlier: readonly Run[] | undefined, later: readonly Run[]): readonly Run[] {
  if (!earlier) return later;
  const byRow = new Map(earlier.map((run) => [run.row.id, run]));
  for (const run of later) {
    const first = byRow.get(run.row.id) ?? run;
    byRow.set(run.row.id, {
      ...first,
      scores: union(first.scores, run.scores),
      alerts: union(first.alerts, run.alerts),
    });
  }
  return [...byRow.values()];
}

function union<Item extends { readonly id: string }>(first: readonly Item[], second: readonly Item[]): Item[] {
  const ids = new Set(first.map(({ id }) => id));
  return [...first, ...second.filter(({ id }) => !ids.has(id))];
}
