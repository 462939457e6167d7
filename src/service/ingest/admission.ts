import { formatDuration, formatSize } from '../../component/settings.js';
import type { ServiceSettings } from '../../config/service-settings.js';
import type { Storage } from '../../store/storage.js';
import type { Assembler } from '../assembly/assembler.js';
import type { Assembly } from '../assembly/assembly.js';
import type { Fragments } from '../assembly/fragments.js';
import type { Uptime } from '../uptime.js';
import type { Pace } from './pace.js';

const DISK_CHECK_EVERY_MS = 1000;

interface AdmissionParts {
  readonly settings: ServiceSettings;
  readonly storage: Pick<Storage, 'wal' | 'freeBytes'>;
  readonly store: { readonly error: string | undefined };
  readonly ingester: { readonly isFull: boolean };
  readonly buffer: { readonly spilledBytes: number };
  readonly partitionOutboxes: readonly { readonly isFull: boolean }[];
  readonly assembler: Assembler;
  readonly assembly: Assembly;
  readonly pace: Pace;
  readonly uptime: Uptime;
  watermark(): number;
}

/** Decides which requests are refused. A sender that is refused may give up, so a burst is not refused but waits on disk. */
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
    const { settings, storage, store, ingester, buffer, partitionOutboxes, pace } = this.#parts;
    const { max_size, min_free } = settings.storage;
    const walSize = storage.wal.size;
    if (store.error) return store.error;
    if (ingester.isFull) return 'requests are arriving faster than the disk takes them';
    if (partitionOutboxes.some(({ isFull }) => isFull)) return 'too many charges or turns are waiting for NATS';
    if (walSize + buffer.spilledBytes >= max_size)
      return `spans that wait to be scored fill ${formatSize(max_size)} (service.storage.max_size)`;
    // Some disk must stay free, because the commit that frees the log needs room of its own.
    if (this.#disk.free - (walSize - this.#disk.walSize) < min_free)
      return `the disk has less than ${formatSize(min_free)} free (service.storage.min_free)`;
    const { max_lag } = settings.limits;
    if (pace.lag < max_lag) return undefined;
    return `scoring is more than ${formatDuration(max_lag)} behind (service.limits.max_lag)`;
  }

  /** Why this request must be refused, if it must. Traces that are due will make room, so it can wait for them on disk. */
  refusalOf(fragments: Fragments): string | undefined {
    const { assembler, assembly, watermark } = this.#parts;
    const tooManyOpen = assembler.refusal(fragments);
    return this.refusal() ?? (tooManyOpen && !assembly.hasDue(watermark()) ? tooManyOpen : undefined);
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
}
