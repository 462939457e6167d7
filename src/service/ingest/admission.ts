import { formatSize } from '../../component/settings.js';
import type { ServiceSettings } from '../../config/service-settings.js';
import type { Clock } from '../../lib/clock.js';
import { pause } from '../../lib/pause.js';
import type { Storage } from '../../store/storage.js';
import type { Assembly } from '../assembly/assembly.js';
import { CLOSE_EVERY_MS } from '../scoring/trace-batcher.js';
import type { Uptime } from '../uptime.js';

const DISK_CHECK_EVERY_MS = 1000;
/** How far scoring may fall behind before replies are delayed, and before requests are refused. */
const THROTTLE_AT_LAG_MS = CLOSE_EVERY_MS + 100;
const REFUSE_AT_LAG_MS = 2000;
const MAX_THROTTLE_MS = 250;

interface AdmissionParts {
  readonly settings: ServiceSettings;
  readonly storage: Pick<Storage, 'wal' | 'freeBytes'>;
  readonly store: { readonly error: string | undefined };
  readonly ingester: { readonly isBacklogged: boolean };
  readonly buffer: { readonly spilledBytes: number };
  readonly partitionOutboxes: readonly { readonly isFull: boolean }[];
  readonly assembly: Assembly;
  readonly uptime: Uptime;
  readonly clock: Clock;
  watermark(): number;
  schedulerIdle(): Promise<void>;
}

/** Backpressure. RxJS has none, so it is applied here, before a request is stored: first by delay, then by refusal. */
export class Admission {
  readonly #parts: AdmissionParts;
  /** The disk's free bytes when last measured, and the log's size at that moment. */
  #disk = { free: Infinity, walSize: 0 };
  #measuring = { at: -Infinity, done: Promise.resolve() };

  constructor(parts: AdmissionParts) {
    this.#parts = parts;
  }

  /** Why requests must be refused just now, if they must. */
  refusal(): string | undefined {
    const { settings, storage, store, ingester, buffer, partitionOutboxes } = this.#parts;
    const { max_size, min_free } = settings.storage;
    const walSize = storage.wal.size;
    if (store.error) return store.error;
    if (ingester.isBacklogged) return 'requests are arriving faster than the disk takes them';
    if (partitionOutboxes.some(({ isFull }) => isFull)) return 'too many charges or turns are waiting for NATS';
    if (walSize + buffer.spilledBytes >= max_size)
      return `open traces fill ${formatSize(max_size)} (service.storage.max_size)`;
    // Some disk must stay free, because the commit that frees the log needs room of its own.
    if (this.#disk.free - (walSize - this.#disk.walSize) < min_free)
      return `the disk has less than ${formatSize(min_free)} free (service.storage.min_free)`;
    return this.#isBehind(REFUSE_AT_LAG_MS) ? 'traces are arriving faster than they can be scored' : undefined;
  }

  /** Delays a reply briefly while scoring is behind. A sender that waits loses nothing, but one that is refused may. */
  async throttle(): Promise<void> {
    if (!this.#isBehind(THROTTLE_AT_LAG_MS)) return;
    const caughtUp = new AbortController();
    await Promise.race([this.#parts.schedulerIdle(), pause(this.#parts.clock, MAX_THROTTLE_MS, caughtUp.signal)]);
    caughtUp.abort();
  }

  /** Measures the free disk space, at most once a second. Resolves when the latest measurement is in. */
  checkDisk(): Promise<void> {
    const { storage, uptime } = this.#parts;
    if (uptime.now() - this.#measuring.at < DISK_CHECK_EVERY_MS) return this.#measuring.done;
    // If free space cannot be measured, a failed write still ends in a 503.
    const done = storage
      .freeBytes()
      .catch(() => Infinity)
      .then((free) => {
        this.#disk = { free, walSize: storage.wal.size };
      });
    this.#measuring = { at: uptime.now(), done };
    return done;
  }

  /** Whether some trace has been due for longer than `lag`. A log that is small beside `span_memory` is only a burst. */
  #isBehind(lag: number): boolean {
    const { storage, settings, assembly, uptime, watermark } = this.#parts;
    if (storage.wal.size < settings.limits.span_memory / 4) return false;
    return assembly.hasDue(uptime.now() - lag) && assembly.hasDue(watermark());
  }
}
