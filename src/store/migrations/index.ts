import type { State } from '../state.js';
import { migrateFinishedTraces } from './finished-traces.js';

/** Oldest first. Each finds its own work by looking at the keys, so one that a crash interrupts simply runs again. */
const MIGRATIONS = [migrateFinishedTraces];

/** Brings a partition's state, on disk or in NATS, up to the current format. It runs before anything reads the state. */
export async function migrate(state: State): Promise<void> {
  for (const migration of MIGRATIONS) await migration(state);
}
