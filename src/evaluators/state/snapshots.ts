import pLimit from 'p-limit';
import type { Observer } from '../../component/processor.js';
import type { SnapshotPlan } from '../../databases/snapshot.js';
import type { Clock } from '../../lib/clock.js';
import { messageOf, SetupError } from '../../lib/errors.js';
import type { Fields } from '../../lib/json.js';
import type { StateDiff } from '../../state-diff/diff.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import type { Workers } from './workers.js';

export interface Observed {
  readonly diff: StateDiff;
  readonly tables: readonly string[];
}

interface Entry {
  readonly outcome: Promise<Observed>;
  /** Gone once the snapshot is over. */
  finish: (() => void) | undefined;
  /** Of the diff, as JSON. */
  size: number;
}

const MOST_KEPT = 1000;
const LARGEST_TOTAL = 64 * 2 ** 20;

/** Snapshots around runs, and what came of the latest, until their traces are scored. It is all in memory. */
export class Snapshots implements Observer {
  readonly #entries = new Map<string, Entry>();
  readonly #inTurn = pLimit(1);
  readonly #plan: SnapshotPlan;
  readonly #worker: Workers;
  readonly #clock: Clock;

  /** One worker takes every snapshot, so that it sees which overlap. */
  constructor(plan: SnapshotPlan, worker: Workers, clock: Clock) {
    this.#plan = plan;
    this.#worker = worker;
    this.#clock = clock;
  }

  async start(id: string): Promise<Fields> {
    if (this.#entries.has(id)) throw new SetupError('a snapshot was started for this run already');
    this.#forgetOldest();
    if (this.#entries.size >= MOST_KEPT) throw new SetupError(`${MOST_KEPT} snapshots are unfinished`);

    const started = this.#inTurn(() => this.#worker.run('startSnapshot', id, this.#plan));
    let end = (_isInTime: boolean) => {};
    const ended = new Promise<boolean>((resolve) => {
      end = resolve;
    });
    const cancel = this.#clock.after(this.#plan.max_age, () => end(false));
    const observe = async (): Promise<Observed> => {
      const tables = await started;
      const isInTime = await ended;
      const diff = await this.#inTurn(() => this.#worker.run('finishSnapshot', id));
      if (!isInTime) throw new Inconclusive('the snapshot was not finished within its max_age');
      entry.size = JSON.stringify(diff).length;
      return { diff, tables };
    };
    const entry: Entry = { outcome: observe(), finish: () => end(true), size: 0 };
    const retire = () => {
      cancel();
      entry.finish = undefined;
    };
    entry.outcome.then(retire, retire);
    this.#entries.set(id, entry);
    return started.then(() => ({ status: 'started' }), faultOf);
  }

  async finish(id: string): Promise<Fields> {
    const entry = this.#entries.get(id);
    if (!entry) throw new SetupError('no snapshot was started for this run');
    entry.finish?.();
    return entry.outcome.then(({ diff: { inserts, updates, deletes } }) => {
      return { status: 'finished', inserts: inserts.length, updates: updates.length, deletes: deletes.length };
    }, faultOf);
  }

  /** Waits for a snapshot that is under way, since a trace may close first. */
  outcomeOf(id: string): Promise<Observed> | undefined {
    return this.#entries.get(id)?.outcome;
  }

  #forgetOldest(): void {
    let total = [...this.#entries.values()].reduce((sum, { size }) => sum + size, 0);
    for (const [id, { finish, size }] of this.#entries) {
      if (this.#entries.size < MOST_KEPT && total < LARGEST_TOTAL) return;
      if (!finish && this.#entries.delete(id)) total -= size;
    }
  }
}

function faultOf(error: unknown): Fields {
  return { status: error instanceof Inconclusive ? 'skipped' : 'error', reason: messageOf(error) };
}
