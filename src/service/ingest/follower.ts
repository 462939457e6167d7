import type { Clock } from '../../lib/clock.js';
import { pause } from '../../lib/pause.js';
import { Unavailable } from '../../store/shared.js';
import type { Assembly } from '../assembly/assembly.js';
import type { Uptime } from '../uptime.js';
import type { Admission } from './admission.js';
import type { WalReader } from './wal-reader.js';

/** The watermark moves only when a poll ends, so this also sets how many traces share a commit. */
const POLL_MS = 250;
const REFUSE_AT_LAG_MS = 10_000;

interface FollowerParts {
  readonly reader: WalReader;
  readonly admission: Admission;
  readonly assembly: Assembly;
  readonly uptime: Uptime;
  readonly clock: Clock;
}

/** In a cluster, polls the partition's write-ahead log for what any replica has appended. */
export class Follower {
  readonly #parts: FollowerParts;
  readonly #stopping = new AbortController();
  #following: Promise<void> | undefined;
  /** Why the last poll failed, if it did. */
  #error: string | undefined;

  constructor(parts: FollowerParts) {
    this.#parts = parts;
  }

  /** Why no more should be appended. Too many open traces is not a reason, because that would keep their roots out too. */
  refusal(): string | undefined {
    const { uptime, reader } = this.#parts;
    if (uptime.now() - reader.watermark < REFUSE_AT_LAG_MS) return undefined;
    return this.#error ?? 'spans are arriving faster than they can be read. Add a replica';
  }

  start(fail: (error: unknown) => void): void {
    this.#following = this.#follow().catch(fail);
  }

  async stop(): Promise<void> {
    this.#stopping.abort(new Unavailable('evalcol is stopping'));
    await this.#following;
  }

  async #follow(): Promise<void> {
    const { reader, admission, assembly, uptime, clock } = this.#parts;
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      // While the log could not be read, it could not be written either. Senders will retry, so the traces must wait.
      if (this.#error) assembly.restartWaits(uptime.now());
      try {
        await reader.catchUp(() => admission.throttle().then(() => signal.throwIfAborted()));
        this.#error = undefined;
      } catch (error) {
        if (!(error instanceof Unavailable)) throw error;
        this.#error = error.message;
      }
      await pause(clock, POLL_MS, signal);
    }
  }
}
