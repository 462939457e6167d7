import type { CallRecord } from '../model/call-record.js';
import { type exportedRow, makeRow } from '../model/row.js';
import { runOf } from '../model/run.js';
import { type ResumePoint, RowProgress } from './progress.js';
import { withoutRepeatedCalls } from './repeated-calls.js';
import { serializeRun } from './serialized-run.js';
import { joinTurns } from './session-row.js';

/** One row of a session, as it was when it reached a pipeline's first session evaluator. */
export interface Turn {
  readonly session: string;
  readonly pipeline: string;
  readonly after: ResumePoint['after'];
  readonly row: ReturnType<typeof exportedRow>;
  readonly calls?: readonly CallRecord[] | undefined;
}

export interface SessionHistory {
  readonly revision: number;
  /** The start time that earlier revisions had. It is kept, because a score's timestamp must not move. */
  readonly startTime?: string | null | undefined;
  /** Whether some of the session's turns were not kept. */
  readonly isPartial?: boolean;
}

/** Joins a session's turns into one row for each pipeline, and returns the progress from which to resume those rows. */
export function closeSession(
  turns: readonly Turn[],
  { revision, startTime, isPartial }: SessionHistory,
  pipelines: readonly string[],
) {
  const joined = pipelines.flatMap((pipeline) => {
    // The turns of a pipeline that has been renamed or removed go to every pipeline.
    const own = turns.filter((turn) => turn.pipeline === pipeline || !pipelines.includes(turn.pipeline));
    const distinct = [...new Map(own.map((turn) => [turn.row.id, turn])).values()];
    const [first] = distinct;
    if (!first) return [];
    // Turns that were stored under different configs have passed different processors, so their row starts over.
    const after = distinct.every((turn) => turn.after.join() === first.after.join()) ? first.after : [];
    const rows = withoutRepeatedCalls(distinct.map(({ row, calls = [] }) => ({ row: makeRow(row), calls })));
    return { pipeline, after, row: joinTurns(first.session, rows) };
  });
  const start_time = startTime ?? joined[0]?.row.start_time ?? null;
  const progress = new RowProgress();
  progress.resumePoints = joined.map(({ row, ...point }) => {
    const flags = isPartial ? [...new Set([...row.flags, 'incomplete' as const])] : row.flags;
    return { ...point, run: serializeRun(runOf({ ...row, start_time, flags }, { revision })) };
  });
  return { progress, startTime: start_time };
}
