import type { Clock } from '../../lib/clock.js';
import { pause } from '../../lib/pause.js';
import { Unavailable } from '../../store/shared.js';
import type { WriteAheadLog } from '../../store/wal.js';
import type { Assembler } from '../assembly/assembler.js';
import type { Assembly } from '../assembly/assembly.js';
import type { Checkpoint } from '../commit/checkpoints.js';
import type { Uptime } from '../uptime.js';
import type { ArrivalClock } from './arrival-clock.js';
import type { LogFeed } from './log-feed.js';
import type { Pace } from './pace.js';
import type { WalReader } from './wal-reader.js';

/** Without a backlog the watermark moves only when a poll ends, so this also sets how many traces share a commit. */
const POLL_MS = 250;
const REFUSE_AFTER_FAILING_MS = 10_000;

interface FollowerParts {
  readonly wal: WriteAheadLog;
  readonly reader: WalReader;
  readonly assembler: Assembler;
  readonly assembly: Assembly;
  readonly arrivals: ArrivalClock;
  readonly pace: Pace;
  readonly uptime: Uptime;
  readonly clock: Clock;
}

/** In a cluster, polls the partition's write-ahead log for what any replica has appended. A backlog waits in NATS. */
export class Follower implements LogFeed {
  watermark = Infinity;
  /** What other replicas have appended is not known until it is read. */
  readonly isEmpty = true;
  readonly #parts: FollowerParts;
  readonly #stopping = new AbortController();
  #following: Promise<unknown> | undefined;
  /** When the present poll began. Undefined between polls. */
  #pollingSince: number | undefined;
  /** Why the last poll failed, if it did, and since when polls have been failing. */
  #failure: { readonly message: string; readonly since: number } | undefined;

  constructor(parts: FollowerParts) {
    this.#parts = parts;
  }

  /** Too many open traces is not a reason, because that would keep their roots out too. */
  get refusal(): string | undefined {
    const { message, since = Infinity } = this.#failure ?? {};
    return this.#parts.uptime.now() - since >= REFUSE_AFTER_FAILING_MS ? message : undefined;
  }

  async recover({ position, uptime: time, read = 0 }: Checkpoint): Promise<void> {
    const { reader, assembler, uptime } = this.#parts;
    uptime.resumeFrom(time);
    await assembler.recover(position, async () => void (await reader.read(position, { newFrom: read })));
    this.watermark = uptime.now();
  }

  start(fail: (error: unknown) => void): void {
    this.#following = Promise.all([this.#follow(), this.#markArrivals()]).catch(fail);
  }

  async drain(): Promise<void> {}

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#following;
  }

  async #follow(): Promise<void> {
    const { assembly, arrivals, uptime, clock } = this.#parts;
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      // While the log could not be read, it could not be written either. Senders will retry, so the traces must wait.
      if (this.#failure) {
        arrivals.forget(Infinity);
        assembly.restartWaits(uptime.now());
      }
      try {
        await this.#poll();
        this.#failure = undefined;
      } catch (error) {
        if (!(error instanceof Unavailable)) throw error;
        this.#failure = { message: error.message, since: this.#failure?.since ?? uptime.now() };
      }
      this.#pollingSince = undefined;
      await pause(clock, POLL_MS, signal);
    }
  }

  async #poll(): Promise<void> {
    const { reader, assembler, arrivals, pace, uptime } = this.#parts;
    const { signal } = this.#stopping;
    const began = uptime.now();
    this.#pollingSince = began;
    const isComplete = await reader.read(assembler.position, {
      before: () => pace.room(signal).then(() => !signal.aborted),
      after: ({ end }) => {
        this.watermark = Math.max(this.watermark, arrivals.pass(end) ?? 0);
        return true;
      },
    });
    if (!isComplete) return;
    this.watermark = Math.max(this.watermark, began);
    arrivals.forget(began);
  }

  /** A shared log's records have no times. So while a poll is slow, this notes how the log grows behind it. */
  async #markArrivals(): Promise<void> {
    const { wal, arrivals, uptime, clock } = this.#parts;
    const { signal } = this.#stopping;
    for (; !signal.aborted; await pause(clock, POLL_MS, signal)) {
      const since = uptime.now();
      if (since - (this.#pollingSince ?? since) < POLL_MS || this.#failure) continue;
      // The poll meets the same failure, and reports it.
      const tail = await wal.tail().catch(() => undefined);
      if (tail) arrivals.mark(tail.end, since);
    }
  }
}
