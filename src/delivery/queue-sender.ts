import type { Channel, DeliverySettings, SendResult } from '../component/exporter.js';
import type { Host } from '../component/host.js';
import { traced } from '../component/self-tracing.js';
import { ApiError } from '../http/api.js';
import { messageOf } from '../lib/errors.js';
import { pause } from '../lib/pause.js';
import type { Outbox } from './outbox.js';

type Retry = Extract<SendResult, { status: 'retry' }>;

/** How long shutdown waits for a backlog to go out. What is left goes after the next start. */
const FLUSH_MS = 10_000;
export const LONGEST_RETRY_AFTER_MS = 3_600_000;

export interface Round {
  readonly outbox: Outbox;
  readonly channel: Channel;
  readonly retry: DeliverySettings['retry'];
  /** The outbox whose earlier records go first. */
  readonly leader: Outbox | undefined;
  /** The faults that stand logged, shared by an exporter's channels so that a wrong key is reported once. */
  readonly reported: Set<string>;
}

/** Empties one outbox into its channel, in order. It backs off on a fault, and never gives up on one. */
export class Courier {
  /** Why it is not delivering, while it is not. */
  fault: Retry | undefined;
  readonly #round: Round;
  readonly #host: Host;
  readonly #stopping = new AbortController();
  readonly #stopped = new AbortController();
  #working: Promise<void> | undefined;
  #isResting = false;
  #failures = 0;

  constructor(round: Round, host: Host) {
    this.#round = round;
    this.#host = host;
  }

  get isBusy(): boolean {
    return this.#working !== undefined && !this.#isResting;
  }

  wake(): void {
    if (this.#hasWork() && !(this.#stopping.signal.aborted && this.fault)) this.#working ??= this.#work();
  }

  /** Sends what it can in a bounded time, once `leader` is done, with one more try for a channel that is failing. */
  async stop(leader: Promise<void> | undefined): Promise<void> {
    const { outbox } = this.#round;
    this.#stopping.abort();
    const flushed = leader ? leader.then(() => this.#working) : this.#working;
    await Promise.race([flushed, pause(this.#host.clock, FLUSH_MS, this.#stopped.signal)]);
    this.#stopped.abort();
    outbox.close();
    if (outbox.records > 0)
      this.#host.log.warn(
        { exporter: outbox.id },
        `Exporter ${outbox.id} has ${outbox.records} undelivered record(s), which stay queued`,
      );
  }

  #hasWork(): boolean {
    const { outbox, leader } = this.#round;
    return outbox.front < (leader?.front ?? Infinity) && !this.#stopped.signal.aborted;
  }

  async #work(): Promise<void> {
    const { initial_interval, max_interval } = this.#round.retry;
    const { signal } = this.#stopping;
    do {
      const isLastTry = signal.aborted;
      const delivery = await traced(
        this.#host,
        'deliver',
        { 'evalcol.exporter': this.#round.outbox.id },
        async (span) => {
          const result = await this.#ship().catch(retryFor);
          span?.setAttribute('evalcol.outcome', result.status);
          return result;
        },
      );
      this.#report(delivery.status === 'retry' ? delivery : undefined);
      if (delivery.status !== 'retry') continue;
      if (isLastTry) break;
      const { isPermanent, afterMs = 0 } = delivery;
      const backoff = isPermanent ? max_interval : Math.min(initial_interval * 2 ** (this.#failures - 1), max_interval);
      const allowedAt = this.#host.clock.now() + Math.min(afterMs, LONGEST_RETRY_AFTER_MS);
      this.#isResting = true;
      await pause(this.#host.clock, Math.max(backoff, allowedAt - this.#host.clock.now()), signal);
      this.#isResting = false;
      // Shutdown cuts our own wait short, but not the server's.
      if (signal.aborted && this.#host.clock.now() < allowedAt) break;
    } while (this.#hasWork());
    this.#working = undefined;
  }

  async #ship(): Promise<SendResult> {
    const { outbox, channel, leader } = this.#round;
    const { signal } = this.#stopped;
    const parcel = await outbox.peek(leader?.front ?? Infinity);
    const delivery = await channel
      .send({
        lines: parcel.bytes,
        records: () => parcel.items(),
        bookmark: outbox.bookmark,
        saveBookmark: (bookmark) => outbox.saveBookmark(bookmark),
        signal,
      })
      .catch(retryFor);
    // After `stop` the store may be closed. The records come again at the next start.
    if (signal.aborted) return delivery;
    const rest = delivery.status === 'retry' || delivery.status === 'partial' ? undefined : delivery;
    await outbox.settle(parcel, rest, delivery.bookmark);
    // A channel that is getting records through between its faults is only being slowed down.
    if (parcel.isPartlySettled) this.#failures = 0;
    const isStuck = delivery.status === 'partial' && !parcel.isPartlySettled;
    return isStuck ? { status: 'retry', reason: 'the reply said nothing of any record' } : delivery;
  }

  #report(fault: Retry | undefined): void {
    const { log, counters } = this.#host;
    const { outbox, reported } = this.#round;
    const { id } = outbox;
    const topicOf = ({ isPermanent, reason }: Retry) => (isPermanent ? reason : id);
    if (!fault && this.fault) {
      log.info({ exporter: id }, `Exporter ${id} works again`);
      for (const topic of [id, topicOf(this.fault)]) reported.delete(topic);
    }
    this.fault = fault;
    this.#failures = fault ? this.#failures + 1 : 0;
    if (!fault) return;
    counters.add('exports', { exporter: id, outcome: 'failed_attempts' });
    if (reported.size === reported.add(topicOf(fault)).size) return;
    const [exporter, channel] = id.split('#');
    const others = channel ? `. The rest of ${exporter} will pause on the same fault without saying so again` : '';
    if (fault.isPermanent)
      log.error({ exporter: id }, `Exporter ${id} is paused, and its records wait on disk: ${fault.reason}${others}`);
    else
      log.warn(
        { exporter: id },
        `Exporter ${id} failed. Its records wait on disk, and it will be retried: ${fault.reason}`,
      );
  }
}

export function retryFor(error: unknown): SendResult {
  return error instanceof ApiError
    ? { status: 'retry', reason: error.summary, afterMs: error.retryAfter, isPermanent: error.kind !== 'transient' }
    : { status: 'retry', reason: messageOf(error) };
}
