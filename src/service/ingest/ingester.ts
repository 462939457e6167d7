import type { Decoded, Payload } from '../../component/receiver.js';
import type { WriteAheadLog } from '../../store/wal.js';
import { type LoggedRequest, memorySize } from '../assembly/span-buffer.js';
import type { Uptime } from '../uptime.js';

/** The memory for requests that are waiting for the disk. It holds a full batch from each of a hundred senders. */
export const MAX_PENDING_BYTES = 256 * 2 ** 20;

/** Appends requests to the write-ahead log, and hands them on in log order, so that a replay makes the same decisions. */
export class Ingester {
  readonly #wal: WriteAheadLog;
  readonly #uptime: Uptime;
  /** The requests that are not yet in assembly or the backlog, oldest first. */
  readonly #pending = new Set<{ readonly receivedAt: number }>();
  #pendingBytes = 0;
  #lastRequest: Promise<unknown> = Promise.resolve();

  constructor(wal: WriteAheadLog, uptime: Uptime) {
    this.#wal = wal;
    this.#uptime = uptime;
  }

  get isFull(): boolean {
    return this.#pendingBytes >= MAX_PENDING_BYTES;
  }

  /** Every request that arrived before this time is in assembly or the backlog. */
  get watermark(): number {
    const [oldest] = this.#pending;
    return oldest?.receivedAt ?? this.#uptime.now();
  }

  /** Calls `onDurable` once the request has been synced, and every earlier request has been handled. */
  append<Result>(
    receiver: string,
    { signal, format, compression, body }: Payload,
    decoded: Decoded,
    onDurable: (request: LoggedRequest) => Promise<Result>,
  ): Promise<Result> {
    const bytes = memorySize(decoded);
    const receivedAt = this.#uptime.now();
    const pending = { receivedAt };
    this.#pending.add(pending);
    this.#pendingBytes += bytes;
    const appended = this.#wal.append({ signal, format, compression, body, receiver, receivedAt });
    // The append may fail before it is awaited below, which must not count as an unhandled rejection.
    appended.catch(() => {});
    const handled = this.#lastRequest
      .then(async () => {
        const { position, end } = await appended;
        return onDurable({ position, end, receiver, receivedAt, bytes });
      })
      .finally(() => {
        this.#pending.delete(pending);
        this.#pendingBytes -= bytes;
      });
    this.#lastRequest = handled.catch(() => {});
    return handled;
  }

  /** Resolves once every request in flight has been handled. */
  async drain(): Promise<void> {
    await this.#lastRequest;
  }
}
