import { readJson } from '../../store/shared.js';
import { type Change, putJson } from '../../store/state.js';
import type { WriteAheadLog } from '../../store/wal.js';
import type { LoggedRequest } from '../assembly/span-buffer.js';
import type { Uptime } from '../uptime.js';
import type { Retention } from './retention.js';
import type { RetryingStore } from './retrying-store.js';

const KEY = 'checkpoint';

export interface Checkpoint {
  /** Where a restart begins to replay the write-ahead log. Every span before it is finished or spilled. */
  readonly position: number;
  readonly uptime: number;
  /** The position up to which the log had been read into assembly. */
  readonly read?: number;
}

interface CheckpointParts {
  readonly store: RetryingStore;
  readonly wal: WriteAheadLog;
  readonly uptime: Uptime;
  readonly assembler: { readonly position: number };
  readonly retention: Retention;
  watermark(): number;
}

/** Adds the checkpoint to each commit, and then frees the write-ahead log before it, except for what `Retention` keeps. */
export class Checkpoints {
  position = 0;
  readonly #parts: CheckpointParts;

  constructor(parts: CheckpointParts) {
    this.#parts = parts;
  }

  async recover(): Promise<Checkpoint> {
    const checkpoint = (await readJson<Checkpoint>(this.#parts.store, KEY)) ?? { position: 0, uptime: 0 };
    this.position = checkpoint.position;
    return checkpoint;
  }

  /** Where a restart would have to begin: at the oldest request that is still needed, or else at the next to arrive. */
  replayStart(oldestNeeded: LoggedRequest | undefined): Pick<LoggedRequest, 'position' | 'receivedAt'> {
    const { assembler, watermark } = this.#parts;
    return oldestNeeded ?? { position: assembler.position, receivedAt: watermark() };
  }

  /** Without a `position`, the checkpoint stays where it is. */
  async commit(changes: readonly Change[], position = this.position): Promise<void> {
    const { store, uptime, assembler } = this.#parts;
    const checkpoint: Checkpoint = { position, uptime: uptime.now(), read: assembler.position };
    await store.commit([...changes, { writes: [putJson(KEY, checkpoint)] }]);
    this.position = position;
    await this.#release();
  }

  /** Frees the part of the log that has expired or is over its quota, which needs no commit. */
  async trimLog(): Promise<void> {
    await this.#parts.retention.update(this.position);
    await this.#release();
  }

  #release(): Promise<void> {
    const { store, wal, retention } = this.#parts;
    return store.retry(() => wal.release(retention.releasable(this.position)));
  }
}
