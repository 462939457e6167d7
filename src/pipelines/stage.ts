import type { Effect, Processor, Stage } from '../component/processor.js';
import { formatSize } from '../component/settings.js';
import { appended } from '../lib/lists.js';
import { withoutModelName } from '../model/call-record.js';
import { exportedRow } from '../model/row.js';
import type { Run } from '../model/run.js';
import type { RowProgress } from './progress.js';
import type { CountedScore } from './result.js';
import { serializeRun } from './serialized-run.js';
import type { Turn } from './session.js';

/** A lane holds a few dozen jobs in memory, so one job must not be huge. */
const MAX_JOB_SIZE = 64 * 2 ** 20;

/** One processor at its place in one pipeline. */
export interface StagePosition {
  readonly id: string;
  readonly processor: Processor;
  readonly pipeline: string;
  /** The ids of the processors before this one. */
  readonly after: readonly string[];
  /** Whether a run that waits in this pipeline is stored with its spans. */
  readonly keepsSpans: boolean;
}

/** What the stages share while one batch goes through. They add to its two lists. */
export interface BatchContext {
  progressOf(run: { readonly row: Pick<Run['row'], 'id'> }): RowProgress;
  laneRefusal(lane: string): string | undefined;
  effect(run: Run, effect: Effect): void;
  readonly turns: Turn[];
  readonly countedScores: [RowProgress | undefined, CountedScore][];
}

/** Makes the `Stage` that a processor gets for one batch. */
export function createStage(position: StagePosition, batch: BatchContext): Stage {
  const { id, processor, pipeline, after, keepsSpans } = position;
  const { progressOf, effect } = batch;
  const resumeHere = (run: Run, serialized?: string) => {
    const { resumePoints } = progressOf(run);
    if (!resumePoints.some((point) => point.pipeline === pipeline))
      resumePoints.push({ pipeline, after, run: serialized ?? serializeRun(run, keepsSpans) });
  };
  return {
    once(run, decide) {
      const { decided } = progressOf(run);
      const earlier = decided.get(id);
      if (earlier) return earlier;
      const scores = decide();
      if (scores) decided.set(id, scores);
      return scores;
    },
    omit: (run, reason) => progressOf(run).omit(id, reason),
    effect(run, each) {
      const progress = progressOf(run);
      const { standing } = progress;
      if (!standing?.earlier) {
        if (each.counts) standing?.counted.push(each.counts);
        effect(run, each);
      } else if (each.counts) progress.evaluations = appended(progress.evaluations ?? [], each.counts);
    },
    lane: {
      hasAnswered: (run) => progressOf(run).takeAnswer(id),
      has(run) {
        // Another pipeline may have queued the job. This pipeline must resume when its score arrives, too.
        const isQueued = progressOf(run).isQueuedIn(id);
        if (isQueued) resumeHere(run);
        return isQueued;
      },
      add(run, targets) {
        const refusal = batch.laneRefusal(id);
        if (refusal !== undefined) return refusal;
        const serialized = serializeRun(run, keepsSpans);
        if (serialized.length > MAX_JOB_SIZE) return `the row and its spans are over ${formatSize(MAX_JOB_SIZE)}`;
        progressOf(run).addJob({ lane: id, targets, run: serialized });
        resumeHere(run, serialized);
        return undefined;
      },
    },
    sessions: {
      addTurn(run) {
        const { row, calls } = run;
        const progress = progressOf(run);
        if (row.session_id === null || !progress.isFirstTime(`turn in ${pipeline}`)) return;
        const { standing } = progress;
        if (standing) standing.joined = [...(standing.joined ?? []), [pipeline, row.session_id]];
        batch.turns.push({
          session: row.session_id,
          pipeline,
          after,
          // A turn replaces one with the same id, and a row that lacks its earlier spans must not.
          row: exportedRow(row.flags.includes('spans_expired') ? { ...row, id: `${row.id}/late` } : row),
          calls: calls?.map(withoutModelName),
        });
      },
    },
    ledger: {
      balances: (run) => progressOf(run).balances?.[id],
      countScore(score) {
        if (processor.passRate)
          batch.countedScores.push([
            batch.progressOf({ row: { id: score.row_id } }),
            { processorId: id, rule: processor.passRate, score },
          ]);
      },
    },
  };
}
