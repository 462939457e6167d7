import type { Channel, DeliverySettings, ExportBatch, SendResult } from '../component/exporter.js';
import type { Host } from '../component/host.js';
import { traced } from '../component/self-tracing.js';
import { ApiError } from '../http/api.js';
import { backoff } from '../lib/backoff.js';
import { messageOf } from '../lib/errors.js';
import { pause } from '../lib/pause.js';
import type { DeliveryEvents, Retry } from './events.js';
import { withReason } from './export-batch.js';
import type { Outbox } from './outbox.js';

/** How long shutdown waits for a backlog to be sent. What is left is sent after the next start. */
const FLUSH_MS = 10_000;
export const MAX_RETRY_AFTER_MS = 3_600_000;

export interface QueueSenderOptions extends Pick<Host, 'clock' | 'tracer'> {
  readonly outbox: Outbox;
  readonly channel: Channel;
  readonly retry: DeliverySettings['retry'];
  readonly events: DeliveryEvents;
  /** The outbox of the channel that this one follows. Its earlier records are sent first. */
  readonly leader?: Outbox | undefined;
}

/** Sends one outbox's records through its channel, in order. It backs off after an error, and never gives up. */
export class QueueSender {
  /** The error of the last send, if that failed. */
  error: Retry | undefined;
  readonly #options: QueueSenderOptions;
  /** Aborts when shutdown begins, and ends a backoff early. */
  readonly #stopping = new AbortController();
  /** Aborts when shutdown has stopped waiting. */
  readonly #stopped = new AbortController();
  #sending: Promise<void> | undefined;
  #isBackingOff = false;
  #failures = 0;

  constructor(options: QueueSenderOptions) {
    this.#options = options;
  }

  get isBusy(): boolean {
    return this.#sending !== undefined && !this.#isBackingOff;
  }

  /** Starts sending, if the outbox has records to send. */
  wake(): void {
    if (this.#hasWork() && !(this.#stopping.signal.aborted && this.error)) this.#sending ??= this.#sendAll();
  }

  /** Sends what it can within `FLUSH_MS`, after the leader has stopped. A failing channel gets one more attempt. */
  async stop(leaderStopped?: Promise<void>): Promise<void> {
    this.#stopping.abort();
    const flushed = leaderStopped ? leaderStopped.then(() => this.#sending) : this.#sending;
    await Promise.race([flushed, pause(this.#options.clock, FLUSH_MS, this.#stopped.signal)]);
    this.#stopped.abort();
    this.#options.outbox.close();
  }

  #hasWork(): boolean {
    const { outbox, leader } = this.#options;
    return outbox.front < (leader?.front ?? Infinity) && !this.#stopped.signal.aborted;
  }

  async #sendAll(): Promise<void> {
    const { outbox, retry, clock, events } = this.#options;
    const { signal } = this.#stopping;
    do {
      const isLastAttempt = signal.aborted;
      const result = await traced(this.#options, 'deliver', { 'evalcol.exporter': outbox.id }, async (span) => {
        const sent = await this.#sendBatch().catch(toRetry);
        span?.setAttribute('evalcol.outcome', sent?.status ?? 'damaged');
        return sent;
      });
      if (!result) continue;
      if (result.status !== 'retry') {
        if (this.error) events.recovered?.(this.error);
        [this.error, this.#failures] = [undefined, 0];
        continue;
      }
      this.error = result;
      this.#failures++;
      events.sendFailed?.(result);
      if (isLastAttempt) break;

      // Only a person can fix a permanent error, so it gets the longest wait from the start.
      const failures = result.isPermanent ? Infinity : this.#failures;
      const ownWait = backoff(failures, { initial: retry.initial_interval, max: retry.max_interval });
      const serverWait = Math.min(result.afterMs ?? 0, MAX_RETRY_AFTER_MS);
      const allowedAt = clock.now() + serverWait;
      this.#isBackingOff = true;
      await pause(clock, Math.max(ownWait, serverWait), signal);
      this.#isBackingOff = false;
      // Shutdown cuts our own backoff short, but not the wait that the server asked for.
      if (signal.aborted && clock.now() < allowedAt) break;
    } while (this.#hasWork());
    this.#sending = undefined;
  }

  /** Resolves to undefined if the batch was damaged, so that nothing was sent. */
  async #sendBatch(): Promise<SendResult | undefined> {
    const { outbox, channel, leader } = this.#options;
    const { signal } = this.#stopped;
    const batch = await outbox.peek(leader?.front ?? Infinity);
    if (!batch) return undefined;
    const result = await trySend(channel, {
      lines: batch.lines,
      records: () => batch.records(),
      bookmark: outbox.bookmark,
      saveBookmark: (bookmark) => outbox.saveBookmark(bookmark),
      signal,
    });
    // After `stop` the store may be closed. The records are sent again after the next start.
    if (signal.aborted) return result;
    const rest = result.status === 'retry' || result.status === 'partial' ? undefined : result;
    await outbox.settle(batch, rest, result.bookmark);
    // A channel that gets some records through between errors is being throttled, so its backoff does not grow.
    if (batch.hasRecordResults) this.#failures = 0;
    const isStuck = result.status === 'partial' && !batch.hasRecordResults;
    return isStuck ? { status: 'retry', reason: 'the reply said nothing of any record, so none was settled' } : result;
  }
}

function toRetry(error: unknown): SendResult {
  return error instanceof ApiError
    ? { status: 'retry', reason: error.summary, afterMs: error.retryAfter, isPermanent: error.kind !== 'transient' }
    : { status: 'retry', reason: messageOf(error) };
}

const STATUSES: readonly unknown[] = ['delivered', 'rejected', 'postponed', 'partial', 'retry'];

/** Calls a channel's `send`, and always returns a valid result. An unknown status must not take records off the queue. */
export async function trySend(channel: Channel, batch: ExportBatch): Promise<SendResult> {
  try {
    const result = await channel.send(batch);
    if (STATUSES.includes(result?.status)) return withReason(result);
    return { status: 'retry', isPermanent: true, reason: `send() must return a status: ${STATUSES.join(', ')}` };
  } catch (error) {
    return toRetry(error);
  }
}
