import { type exportedRow, makeRow } from '../model/row.js';
import { runOf } from '../model/run.js';
import { type Place, Progress } from './progress.js';
import { freeze } from './serialized-run.js';
import { joinTurns } from './session-row.js';

/** A row as it reached a pipeline's first evaluator of sessions. */
export interface Turn {
  readonly session: string;
  readonly pipeline: string;
  readonly after: Place['after'];
  readonly row: ReturnType<typeof exportedRow>;
}

export interface SessionHistory {
  readonly revision: number;
  /** The start that earlier revisions gave. A score's timestamp must not move. */
  readonly startTime?: string | null | undefined;
  /** Whether some of its turns were not kept. */
  readonly isPartial?: boolean;
}

/** A session ready to be resumed: in each of the pipelines named, one row made of the turns that reached it. */
export function closeSession(
  turns: readonly Turn[],
  { revision, startTime, isPartial }: SessionHistory,
  pipelines: readonly string[],
) {
  const joined = pipelines.flatMap((pipeline) => {
    // The turns of a pipeline that has been renamed or removed go to all.
    const own = turns.filter((turn) => turn.pipeline === pipeline || !pipelines.includes(turn.pipeline));
    const distinct = [...new Map(own.map((turn) => [turn.row.id, turn])).values()];
    const [first] = distinct;
    if (!first) return [];
    // Turns that were kept under different configs have not all passed the same processors.
    const after = distinct.every((turn) => turn.after.join() === first.after.join()) ? first.after : [];
    return [
      {
        pipeline,
        after,
        row: joinTurns(
          first.session,
          distinct.map(({ row }) => makeRow(row)),
        ),
      },
    ];
  });
  const start_time = startTime ?? joined[0]?.row.start_time ?? null;
  const places = joined.map(({ row, ...place }) => {
    const flags = isPartial ? [...new Set([...row.flags, 'incomplete' as const])] : row.flags;
    return { ...place, run: freeze(runOf({ ...row, start_time, flags }, undefined, revision)) };
  });
  return { progress: Progress.at(places), startTime: start_time };
}
