import type { Change } from '../../store/state.js';
import type { KeptRequest } from '../assembly/span-buffer.js';
import type { IntakeDesk } from '../ingest/ingester.js';
import { readCheckpoint, writeCheckpoint } from '../stored-checkpoint.js';
import type { Workspace } from '../workspace.js';

/** Commits results with their place in the intake log, and frees the log behind them. */
export class Checkpoints {
  position = 0;
  readonly #space: Workspace;
  readonly #intake: IntakeDesk;

  constructor(space: Workspace, intake: IntakeDesk) {
    this.#space = space;
    this.#intake = intake;
  }

  async recover(): Promise<void> {
    const { state, wal: log } = this.#space.storage;
    this.position = (await readCheckpoint(state)).position;
    // A crash may have come between a commit and the freeing of the log.
    await log.release(this.position);
  }

  /** Where a restart would begin to read: at the oldest request still needed, or else at the next to arrive. */
  replayStart(oldestNeeded: KeptRequest | undefined): Pick<KeptRequest, 'position' | 'receivedAt'> {
    const late = this.#space.late.oldest;
    if (late && late.position < (oldestNeeded?.position ?? Infinity)) return late;
    return oldestNeeded ?? { position: this.#intake.readThrough, receivedAt: this.#intake.heardUntil() };
  }

  /** With no position, the log is needed from where it was. */
  async commit(changes: readonly Change[], position = this.position): Promise<void> {
    const { storage, uptime, committer } = this.#space;
    const checkpoint = {
      writes: [writeCheckpoint({ position, uptime: uptime.now(), read: this.#intake.readThrough })],
      apply() {},
    };
    await committer.commit([...changes, checkpoint]);
    this.position = position;
    await committer.persist(() => storage.wal.release(position));
  }
}
