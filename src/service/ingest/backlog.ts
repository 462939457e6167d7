import type { ServiceSettings } from '../../config/service-settings.js';
import type { WalLocation, WalRecord, WriteAheadLog } from '../../store/wal.js';
import type { Assembler } from '../assembly/assembler.js';
import type { Assembly } from '../assembly/assembly.js';
import type { LoggedRequest } from '../assembly/span-buffer.js';
import type { Checkpoint } from '../commit/checkpoints.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { Uptime } from '../uptime.js';
import type { ArrivalClock } from './arrival-clock.js';
import type { LogFeed } from './log-feed.js';
import type { Pace } from './pace.js';
import type { WalReader } from './wal-reader.js';

const MIN_UNRECORDED_BYTES = 2 ** 20;

interface BacklogParts {
  readonly settings: Pick<ServiceSettings, 'limits'>;
  readonly wal: WriteAheadLog;
  readonly reader: WalReader;
  readonly assembler: Assembler;
  readonly assembly: Assembly;
  readonly arrivals: ArrivalClock;
  readonly pace: Pace;
  readonly store: RetryingStore;
  readonly uptime: Uptime;
  storeCheckpoint(): Promise<void>;
}

/**
 * The accepted requests that wait in the write-ahead log, because scoring is behind. They are one range of positions, so
 * a backlog takes no memory. They go to assembly in log order, as it has room.
 */
export class Backlog implements LogFeed {
  /** When the oldest request of the backlog arrived. No trace closes past this, since the backlog may hold its spans. */
  watermark = Infinity;
  readonly #parts: BacklogParts;
  readonly #stopping = new AbortController();
  #next = 0;
  #end = 0;
  /** Where the requests that an earlier process accepted end, and when this one began. Set until they are read. */
  #inherited: { readonly end: number; readonly time: number } | undefined;
  /** The position that the checkpoint is known to have recorded as read. */
  #recorded = 0;
  #fail: ((error: unknown) => void) | undefined;
  #reading: Promise<void> | undefined;

  constructor(parts: BacklogParts) {
    this.#parts = parts;
  }

  get isEmpty(): boolean {
    return this.#next >= this.#end;
  }

  /** Reads little more than the last process had read. The rest of the log is the backlog, so a start is quick however long that is. */
  async recover({ position, uptime: time, read = 0 }: Checkpoint): Promise<void> {
    const { wal, reader, assembler, arrivals, uptime } = this.#parts;
    const { end = 0, receivedAt = 0 } = (await wal.tail()) ?? {};
    uptime.resumeFrom(Math.max(time, receivedAt));
    this.#recorded = Math.max(position, read);
    arrivals.replayed = 0;
    await assembler.recover(position, async () => {
      const before = (record: WalRecord & WalLocation) => {
        arrivals.replayed = record.receivedAt ?? 0;
        return record.position <= this.#recoveryLimit;
      };
      if (await reader.read(position, { newFrom: Infinity, before })) arrivals.replayed = undefined;
    });
    if (arrivals.replayed === undefined) return;
    [this.#next, this.#end, this.watermark] = [assembler.position, end, arrivals.replayed];
    this.#inherited = { end, time: uptime.now() };
  }

  /** Leaves a durable request in the log. Requests must be added in log order. */
  add({ position, end, receivedAt }: LoggedRequest): void {
    if (this.isEmpty) [this.#next, this.watermark] = [position, receivedAt];
    this.#end = end;
    this.#parts.arrivals.mark(end);
    this.#resume();
  }

  start(fail: (error: unknown) => void): void {
    this.#fail = fail;
    this.#resume();
  }

  async drain(): Promise<void> {
    await this.#reading;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#reading;
  }

  /**
   * A start reads up to this position, and the backlog is not read beyond it before a new checkpoint is stored. So a trace
   * of the backlog that crashes the process is recovered by the next one, where `Quarantine` watches it.
   */
  get #recoveryLimit(): number {
    return this.#recorded + Math.max(MIN_UNRECORDED_BYTES, this.#parts.settings.limits.span_memory / 2);
  }

  get #hasWork(): boolean {
    return !this.isEmpty && !this.#stopping.signal.aborted;
  }

  #resume(): void {
    if (this.#fail && this.#hasWork) this.#reading ??= this.#readAll().catch(this.#fail);
  }

  async #readAll(): Promise<void> {
    while (this.#hasWork) await this.#parts.store.retry(() => this.#readSome());
    this.#reading = undefined;
  }

  async #readSome(): Promise<void> {
    const { reader, assembler } = this.#parts;
    const end = this.#end;
    await reader.read(this.#next, {
      // The log may already have a record that the ingester has yet to hand on.
      before: (record) => record.position < this.#end && this.#prepare(record),
      after: (record) => {
        this.#advance(record.end);
        return !this.isEmpty;
      },
    });
    // The last records of the backlog were damaged.
    if (this.#next < end && this.#hasWork) {
      assembler.position = end;
      this.#advance(end);
    }
  }

  /** Waits until assembly can take the record. Resolves to false if the backlog is stopped meanwhile. */
  async #prepare({ position, receivedAt = 0 }: WalRecord & WalLocation): Promise<boolean> {
    const { arrivals, pace, storeCheckpoint } = this.#parts;
    const { signal } = this.#stopping;
    // Padding or damage may lie between the last record and this one.
    this.#advance(position);
    if (this.#inherited) arrivals.replayed = receivedAt;
    this.watermark = receivedAt;
    await pace.room(signal);
    if (!signal.aborted && position > this.#recoveryLimit) {
      await storeCheckpoint();
      this.#recorded = this.#parts.assembler.position;
    }
    return !signal.aborted;
  }

  #advance(position: number): void {
    const { arrivals, assembly } = this.#parts;
    this.#next = position;
    arrivals.pass(position);
    if (this.#inherited && position >= this.#inherited.end) {
      // What is still open was open when the service went down, and its senders will have retried since.
      assembly.restartWaits(this.#inherited.time);
      arrivals.replayed = this.#inherited = undefined;
    }
    if (this.isEmpty) this.watermark = Infinity;
  }
}
