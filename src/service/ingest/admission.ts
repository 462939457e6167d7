import { formatSize } from '../../component/settings.js';
import { pause } from '../../lib/pause.js';
import { CLOSE_EVERY_MS, type Finisher } from '../scheduler.js';
import type { Workspace } from '../workspace.js';
import type { IntakeDesk } from './ingester.js';

const DISK_CHECK_EVERY_MS = 1000;
/** How far scoring may fall behind before replies are slowed, and before senders are turned away. */
const SLOW_AT_LAG_MS = CLOSE_EVERY_MS + 100;
const REFUSE_AT_LAG_MS = 2000;
const LONGEST_SLOWING_MS = 250;

/** Decides when senders must wait. The stream of processors has no backpressure, so the limits sit in front of it. */
export class Admission {
  readonly #space: Workspace;
  readonly #intake: IntakeDesk;
  readonly #finisher: Finisher;
  readonly #relays: readonly { readonly isFull: boolean }[];
  /** The disk's free bytes when last measured, and the log's size at that moment. */
  #disk = { free: Infinity, logSize: 0 };
  #measuring = { at: -Infinity, done: Promise.resolve() };

  constructor(
    space: Workspace,
    intake: IntakeDesk,
    finisher: Finisher,
    relays: readonly { readonly isFull: boolean }[],
  ) {
    this.#space = space;
    this.#intake = intake;
    this.#finisher = finisher;
    this.#relays = relays;
  }

  refusal(): string | undefined {
    const { settings, storage, keeper, committer } = this.#space;
    const { max_size, min_free } = settings.storage;
    const logSize = storage.wal.size;
    if (committer.fault) return committer.fault;
    if (this.#intake.isBacklogged) return 'requests are arriving faster than the disk takes them';
    if (this.#relays.some(({ isFull }) => isFull)) return 'too many charges or turns are waiting for NATS';
    if (logSize + keeper.parkedBytes >= max_size)
      return `open traces fill ${formatSize(max_size)} (service.storage.max_size)`;
    // The commit that frees the log needs room of its own.
    if (this.#disk.free - (logSize - this.#disk.logSize) < min_free) {
      return `the disk has less than ${formatSize(min_free)} free (service.storage.min_free)`;
    }
    return this.#isBehind(REFUSE_AT_LAG_MS) ? 'traces are arriving faster than they can be scored' : undefined;
  }

  /** Holds a reply back briefly while scoring is behind. A sender that waits loses nothing; one that is refused may. */
  async pace(): Promise<void> {
    if (!this.#isBehind(SLOW_AT_LAG_MS)) return;
    const caughtUp = new AbortController();
    await Promise.race([this.#finisher.idle(), pause(this.#space.host.clock, LONGEST_SLOWING_MS, caughtUp.signal)]);
    caughtUp.abort();
  }

  /** A backlog that is small beside the memory for spans is a burst, and will pass. */
  #isBehind(lag: number): boolean {
    const { storage, settings, assembly, uptime } = this.#space;
    if (storage.wal.size < settings.limits.span_memory / 4) return false;
    return assembly.hasDue(uptime.now() - lag) && assembly.hasDue(this.#intake.heardUntil());
  }

  /** Resolves once the latest measurement is in. */
  watchDisk(): Promise<void> {
    const { storage, uptime } = this.#space;
    if (uptime.now() - this.#measuring.at < DISK_CHECK_EVERY_MS) return this.#measuring.done;
    // Where free space cannot be measured, a failed write still ends in a 503.
    const done = storage
      .freeBytes()
      .catch(() => Infinity)
      .then((free) => {
        this.#disk = { free, logSize: storage.wal.size };
      });
    this.#measuring = { at: uptime.now(), done };
    return done;
  }
}
