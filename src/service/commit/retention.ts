import type { ServiceSettings } from '../../config/service-settings.js';
import type { Storage } from '../../store/storage.js';
import type { FinishedTraces } from '../assembly/finished-traces.js';
import type { SpanBuffer } from '../assembly/span-buffer.js';

interface RetentionParts {
  readonly settings: Pick<ServiceSettings, 'assembly' | 'storage'>;
  readonly storage: Pick<Storage, 'wal' | 'freeBytes'>;
  readonly finished: Pick<FinishedTraces, 'kept'>;
  readonly buffer: Pick<SpanBuffer, 'oldestSpilled' | 'spilledBytes'>;
}

/**
 * Decides how much of the write-ahead log before the checkpoint is kept, for the traces that a late span may reopen.
 * Those requests are never the reason to refuse a new one: they go first when storage or the disk is filling up.
 */
export class Retention {
  readonly #parts: RetentionParts;
  /** No remembered trace needs the log before this position, or the quota does not reach there. */
  #from = 0;
  #quota = Infinity;

  constructor(parts: RetentionParts) {
    this.#parts = parts;
  }

  /** The position before which the log can be deleted. */
  releasable(checkpoint: number): number {
    // Only in a local log is a position a number of bytes.
    const isMeasured = !this.#parts.storage.wal.isShared || this.#quota === 0;
    if (isMeasured) this.#from = Math.max(this.#from, checkpoint - this.#quota);
    return Math.min(this.#from, checkpoint);
  }

  async update(checkpoint: number): Promise<void> {
    const { settings, storage, finished, buffer } = this.#parts;
    const { wal } = storage;
    const { max_size, min_free } = settings.storage;
    const free = wal.isShared ? Infinity : await storage.freeBytes().catch(() => Infinity);
    const spare = free + wal.size - 2 * min_free;
    const isFilling = wal.size + buffer.spilledBytes > max_size / 2;
    this.#quota = isFilling
      ? 0
      : Math.floor(Math.max(0, Math.min(settings.assembly.max_kept_size, max_size / 4, spare / 4)));

    let from = Math.min(checkpoint, buffer.oldestSpilled);
    // In a shared log, the quota is met by the sizes of the traces, newest first.
    let room = wal.isShared ? this.#quota : Infinity;
    for (const { position, bytes, read } of finished.kept.toReversed()) {
      room -= bytes;
      from = room < 0 ? Math.max(from, Math.min(read, checkpoint)) : Math.min(from, position);
      if (room < 0) break;
    }
    this.#from = Math.max(Math.min(this.#from, checkpoint), from);
  }
}
