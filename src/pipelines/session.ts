import { makeRow } from '../model/row.js';
import { runOf } from '../model/run.js';
import { RowProgress } from './progress.js';
import { withoutRepeatedCalls } from './repeated-calls.js';
import { serializeRun } from './serialized-run.js';
import { newPieces, type Pieces, partsOf } from './session-pieces.js';
import { joinTurns } from './session-row.js';
import { packTurn, sharedIdsOf, type Turn, turnReader } from './session-turn.js';

export type { Turn };

/** A session's turns in order of arrival, and the pieces of those that are packed. */
export interface SessionTurns {
  readonly turns: Turn[];
  readonly pieces: Pieces;
}

/** Adds a turn to sessions that are kept in memory. */
export async function keepTurn(sessions: Map<string, SessionTurns>, whole: Turn): Promise<void> {
  const kept: SessionTurns = sessions.get(whole.session) ?? { turns: [], pieces: new Map() };
  sessions.set(whole.session, kept);
  const { turn, pieces } = packTurn(whole);
  kept.turns.push(turn);
  const fresh = await newPieces(pieces, sharedIdsOf(turn), (ids) => ids.map((id) => kept.pieces.has(id)));
  // A slice of a string keeps the whole string in memory, so each piece is copied.
  for (const [id, piece] of fresh) kept.pieces.set(id, Buffer.from(piece).toString());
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
  { turns, pieces }: SessionTurns,
  { revision, startTime, isPartial }: SessionHistory,
  pipelines: readonly string[],
) {
  const read = turnReader(pieces);
  const needed = [...turns.flatMap(sharedIdsOf), ...[...pieces.values()].flatMap(partsOf)];
  const isIncomplete = isPartial || needed.some((id) => !pieces.has(id));
  const joined = pipelines.flatMap((pipeline) => {
    // The turns of a pipeline that has been renamed or removed go to every pipeline.
    const own = turns.filter((turn) => turn.pipeline === pipeline || !pipelines.includes(turn.pipeline));
    // Of the turns with one row id, the last stands.
    const distinct = [...new Map(own.map((turn) => [turn.row.id, turn])).values()].filter((turn) => !turn.isRemoved);
    const [first] = distinct;
    if (!first) return [];
    // Turns that were stored under different configs have passed different processors, so their row starts over.
    const after = distinct.every((turn) => turn.after.join() === first.after.join()) ? first.after : [];
    const rows = withoutRepeatedCalls(distinct.map(({ row, calls = [] }) => ({ row: makeRow(row), calls })));
    const restored = rows.map((row, at) => read(row, distinct[at]?.shared));
    return { pipeline, after, row: joinTurns(first.session, restored) };
  });
  const start_time = startTime ?? joined[0]?.row.start_time ?? null;
  const progress = new RowProgress();
  progress.resumePoints = joined.map(({ row, ...point }) => {
    const flags = isIncomplete ? [...new Set([...row.flags, 'incomplete' as const])] : row.flags;
    return { ...point, run: serializeRun(runOf({ ...row, start_time, flags }, { revision })) };
  });
  return { progress, startTime: start_time };
}
