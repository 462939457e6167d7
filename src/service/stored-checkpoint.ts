import { fromJson, putJson, type State, type Write } from '../store/state.js';

const KEY = 'checkpoint';

/** Committed with every batch of results. Everything in the log before `position` is finished or parked. */
export interface Checkpoint {
  readonly position: number;
  readonly uptime: number;
  /** How far the log had been read. */
  readonly read?: number;
}

export async function readCheckpoint(state: State): Promise<Checkpoint> {
  const [value] = await state.get([KEY]);
  return value ? fromJson(value) : { position: 0, uptime: 0 };
}

export function writeCheckpoint(checkpoint: Checkpoint): Write {
  return putJson(KEY, checkpoint);
}
