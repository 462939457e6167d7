import pLimit from 'p-limit';
import type { Observer } from '../../component/processor.js';
import type { SnapshotPlan } from '../../databases/snapshot.js';
import type { Clock } from '../../lib/clock.js';
import { messageOf, SetupError } from '../../lib/errors.js';
import type { Fields } from '../../lib/json.js';
import type { StateDiff } from '../../state-diff/diff.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import type { Workers } from './workers.js';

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

/** Takes database snapshots around runs, and keeps the most recent diffs in memory for their traces to be scored. */
export class Snapshots implements Observer {
  readonly #entries = new Map<string, TrackedSnapshot>();
  readonly #oneAtATime = pLimit(1);
  readonly #plan: SnapshotPlan;
  readonly #worker: Workers;
  readonly #clock: Clock;

  /** One worker process takes every snapshot, so that it can detect snapshots that overlap. */
  constructor(plan: SnapshotPlan, worker: Workers, clock: Clock) {
    this.#plan = plan;
    this.#worker = worker;
    this.#clock = clock;
  }

  async start(id: string): Promise<Fields> {
    if (this.#entries.has(id)) throw new SetupError('a snapshot was started for this run already');
    this.#evictOldest();
    if (this.#entries.size >= MAX_SNAPSHOTS) throw new SetupError(`${MAX_SNAPSHOTS} snapshots are unfinished`);

    const started = this.#oneAtATime(() => this.#worker.run('startSnapshot', id, this.#plan));
    let end = (_isInTime: boolean) => {};
    const ended = new Promise<boolean>((resolve) => {
      end = resolve;
    });
    const cancel = this.#clock.after(this.#plan.max_age, () => end(false));
    const observe = async (): Promise<SnapshotOutcome> => {
      const tables = await started;
      const isInTime = await ended;
      const diff = await this.#oneAtATime(() => this.#worker.run('finishSnapshot', id));
      if (!isInTime) throw new Inconclusive('the snapshot was not finished within its max_age');
      entry.size = JSON.stringify(diff).length;
      return { diff, tables };
    };
    const entry: TrackedSnapshot = { outcome: observe(), finish: () => end(true), size: 0 };
    const markEnded = () => {
      cancel();
      entry.finish = undefined;
    };
    entry.outcome.then(markEnded, markEnded);
    this.#entries.set(id, entry);
    return started.then(() => ({ status: 'started' }), failureStatus);
  }

  async finish(id: string): Promise<Fields> {
    const entry = this.#entries.get(id);
    if (!entry) throw new SetupError('no snapshot was started for this run');
    entry.finish?.();
    return entry.outcome.then(({ diff: { inserts, updates, deletes } }) => {
      return { status: 'finished', inserts: inserts.length, updates: updates.length, deletes: deletes.length };
    }, failureStatus);
  }

  /** The promise waits for an unfinished snapshot, because a trace may close before its snapshot does. */
  outcomeOf(id: string): Promise<SnapshotOutcome> | undefined {
    return this.#entries.get(id)?.outcome;
  }

  #evictOldest(): void {
    let total = [...this.#entries.values()].reduce((sum, { size }) => sum + size, 0);
    for (const [id, { finish, size }] of this.#entries) {
      if (this.#entries.size < MAX_SNAPSHOTS && total < MAX_TOTAL_CHARACTERS) return;
      if (!finish && this.#entries.delete(id)) total -= size;
    }
  }
}

function failureStatus(error: unknown): Fields {
  return { status: error instanceof Inconclusive ? 'skipped' : 'error', reason: messageOf(error) };
}
