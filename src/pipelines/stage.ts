import type { Effect, Stage } from '../component/processor.js';
import { formatSize } from '../component/settings.js';
import type { PassRateRule } from '../model/budget.js';
import { exportedRow } from '../model/row.js';
import type { Run } from '../model/run.js';
import type { Score } from '../model/score.js';
import type { Progress } from './progress.js';
import { freeze } from './serialized-run.js';
import type { Turn } from './session.js';

/** A lane holds a few dozen jobs in memory. */
const LARGEST_JOB = 64 * 2 ** 20;

/** One processor at its place in one pipeline. */
export interface StagePosition {
  readonly id: string;
  readonly pipeline: string;
  /** The ids of the processors before it. */
  readonly after: readonly string[];
  /** Whether a run that waits in this pipeline keeps its spans. */
  readonly keepsSpans: boolean;
  readonly watch: PassRateRule | undefined;
}

export interface Tally {
  readonly stage: string;
  readonly watch: PassRateRule;
  readonly score: Score;
}

/** What all the stages share while one batch goes through, and where they leave what is to be stored. */
export interface Batch {
  progressOf(run: Run): Progress;
  admit(lane: string): string | undefined;
  effect(run: Run, effect: Effect): void;
  readonly turns: Turn[];
  readonly tallies: Tally[];
}

export function passAt(
  { id, pipeline, after, keepsSpans, watch }: StagePosition,
  { progressOf, admit, effect, turns, tallies }: Batch,
): Stage {
  const notePlace = (run: Run, frozen?: string) => {
    const { places } = progressOf(run);
    if (!places.some((place) => place.pipeline === pipeline))
      places.push({ pipeline, after, run: frozen ?? freeze(run, keepsSpans) });
  };
  return {
    recall: (run) => progressOf(run).decided.get(id),
    remember: (run, scores) => void progressOf(run).decided.set(id, scores),
    omit: (run, why) => progressOf(run).omit(id, why),
    isDeferred(run) {
      const isQueued = progressOf(run).isQueuedFor(id);
      if (isQueued) notePlace(run);
      return isQueued;
    },
    defer(run, targets) {
      const refusal = admit(id);
      if (refusal !== undefined) return refusal;
      const frozen = freeze(run, keepsSpans);
      if (frozen.length > LARGEST_JOB) return `the row and its spans are over ${formatSize(LARGEST_JOB)}`;
      progressOf(run).queue({ lane: id, targets, run: frozen });
      return void notePlace(run, frozen);
    },
    keepTurn(run) {
      const { row } = run;
      if (row.session_id !== null && progressOf(run).once(`turn in ${pipeline}`))
        turns.push({ session: row.session_id, pipeline, after, row: exportedRow(row) });
    },
    standings: (run) => progressOf(run).standings?.[id],
    effect,
    tally(score) {
      if (watch) tallies.push({ stage: id, watch, score });
    },
  };
}
