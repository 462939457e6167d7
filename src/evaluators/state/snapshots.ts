import pLimit from 'p-limit';
import type { SnapshotPlan } from '../../databases/snapshot.js';
import type { Clock } from '../../lib/clock.js';
import { messageOf, SetupError } from '../../lib/errors.js';
import { stringifyJson } from '../../lib/exact-json.js';
import type { Fields } from '../../lib/json.js';
import { sumOf } from '../../lib/lists.js';
import type { StateDiff } from '../../state-diff/diff.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import type { RunTask } from './workers.js';

interface SnapshotOutcome {
  readonly diff: StateDiff;
  readonly tables: readonly string[];
}

interface TrackedSnapshot {
  readonly outcome: Promise<SnapshotOutcome>;
  /** Ends the snapshot. Undefined once the snapshot has finished or failed. */
  finish: (() => void) | undefined;
  /** The length of the diff as JSON. */
  size: number;
}

const MAX_SNAPSHOTS = 1000;
const MAX_TOTAL_CHARACTERS = 64 * 2 ** 20;

/**
 * Takes database snapshots around runs, and keeps the most recent diffs in memory for their traces to be scored. One
 * worker process takes every snapshot, so that it can detect snapshots that overlap.
 */
export function snapshotObserver(plan: SnapshotPlan, runTask: RunTask, clock: Clock) {
  const entries = new Map<string, TrackedSnapshot>();
  const oneAtATime = pLimit(1);

  const evictOldest = () => {
    let total = sumOf(entries.values(), ({ size }) => size);
    for (const [id, { finish, size }] of entries) {
      if (entries.size < MAX_SNAPSHOTS && total < MAX_TOTAL_CHARACTERS) return;
      if (!finish && entries.delete(id)) total -= size;
    }
  };

  return {
    async start(id: string): Promise<Fields> {
      if (entries.has(id)) throw new SetupError('a snapshot was started for this run already');
      evictOldest();
      if (entries.size >= MAX_SNAPSHOTS) throw new SetupError(`${MAX_SNAPSHOTS} snapshots are unfinished`);

      const started = oneAtATime(() => runTask('startSnapshot', id, plan));
      let end = (_isInTime: boolean) => {};
      const ended = new Promise<boolean>((resolve) => {
        end = resolve;
      });
      const cancel = clock.after(plan.max_age, () => end(false));
      const observe = async (): Promise<SnapshotOutcome> => {
        const tables = await started;
        const isInTime = await ended;
        const diff = await oneAtATime(() => runTask('finishSnapshot', id));
        if (!isInTime) throw new Inconclusive('the snapshot was not finished within its max_age');
        entry.size = stringifyJson(diff).length;
        return { diff, tables };
      };
      const entry: TrackedSnapshot = { outcome: observe(), finish: () => end(true), size: 0 };
      const markEnded = () => {
        cancel();
        entry.finish = undefined;
      };
      entry.outcome.then(markEnded, markEnded);
      entries.set(id, entry);
      return started.then(() => ({ status: 'started' }), failureStatus);
    },

    async finish(id: string): Promise<Fields> {
      const entry = entries.get(id);
      if (!entry) throw new SetupError('no snapshot was started for this run');
      entry.finish?.();
      return entry.outcome.then(({ diff: { inserts, updates, deletes } }) => {
        return { status: 'finished', inserts: inserts.length, updates: updates.length, deletes: deletes.length };
      }, failureStatus);
    },

    /** The promise waits for an unfinished snapshot, because a trace may close before its snapshot does. */
    outcomeOf: (id: string) => entries.get(id)?.outcome,
  };
}

function failureStatus(error: unknown): Fields {
  return { status: error instanceof Inconclusive ? 'skipped' : 'error', reason: messageOf(error) };
}
