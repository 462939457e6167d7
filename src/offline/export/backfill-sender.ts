import type { Host } from '../../component/host.js';
import { formatDuration } from '../../component/settings.js';
import { type ConfiguredChannel, encodeRecords } from '../../delivery/channels.js';
import type { DeliveryEvents } from '../../delivery/events.js';
import { linesOf } from '../../delivery/lines.js';
import { Outbox } from '../../delivery/outbox.js';
import { QueueSender } from '../../delivery/queue-sender.js';
import { MAX_INTERACTIVE_WAIT_MS } from '../../lib/backoff.js';
import { describeForUser, SetupError } from '../../lib/errors.js';
import { sumOf } from '../../lib/lists.js';
import type { Run } from '../../model/run.js';
import { MemoryState } from '../../store/memory-state.js';
import { commitChanges } from '../../store/state.js';
import { Frequencies } from '../scorecard/frequencies.js';
import type { ReasonCount } from '../scorecard/scorecard.js';

/** Every score that the exporter selects is in exactly one of the three counts. */
export interface ExportReport {
  readonly exporter: string;
  readonly delivered: number;
  readonly rejected: number;
  readonly undelivered: number;
  readonly reasons: readonly ReasonCount[];
}

/** Scoring waits while more records than this are queued, because the queue is in memory. */
const MAX_QUEUED = 10_000;
/** Keeps each append to a file small enough to be one write, because a live service may be appending too. */
const MAX_BATCH_SIZE = 500;
const POLL_MS = 10;

/** Sends scores through one exporter, with the service's outbox and queue sender. Unlike the service, it can give up. */
export class BackfillSender {
  readonly #channel: ConfiguredChannel;
  readonly #host: Host;
  readonly #timeout: number;
  readonly #state = new MemoryState();
  readonly #outbox: Outbox;
  readonly #sender: QueueSender;
  readonly #rejections = new Frequencies();
  readonly #counts = { offered: 0, delivered: 0, rejected: 0 };
  #closing: Promise<void> | undefined;
  #hasWarned = false;
  #gaveUpFor: string | undefined;

  constructor(configured: ConfiguredChannel, host: Host, timeout: number) {
    const { id, channel, settings } = configured;
    const events: DeliveryEvents = {
      count: (outcome, records) => {
        if (outcome === 'delivered') this.#counts.delivered += records;
      },
    };
    const shared = { retry: settings.retry, clock: host.clock, events };
    this.#channel = configured;
    this.#host = host;
    this.#timeout = timeout;
    this.#outbox = new Outbox(id, {
      ...shared,
      queue: { max_size: Number.MAX_SAFE_INTEGER },
      batchSize: Math.min(channel.batchSize ?? Infinity, MAX_BATCH_SIZE),
      sequence: { next: 0 },
      state: this.#state,
    });
    this.#sender = new QueueSender({ ...shared, outbox: this.#outbox, channel });
    this.#outbox.onChange = () => this.#sender.wake();
  }

  async send(runs: readonly Run[]): Promise<void> {
    // An exporter may put all of a run's scores in one record. It gets them one at a time, so that records count scores.
    const lines = runs
      .flatMap((run) => run.scores.map((score): Run => ({ ...run, scores: [score], alerts: [], isNew: true })))
      .map((run) => linesOf(this.#select(run)));
    this.#counts.offered += sumOf(lines, ({ records }) => records);
    if (this.#gaveUpFor !== undefined) return;
    await commitChanges(this.#state, [this.#outbox.enqueue(lines)]);
    await this.#drainTo(MAX_QUEUED);
  }

  async finish(): Promise<ExportReport> {
    await this.#drainTo(0);
    await this.close();
    await this.#collectRejections();
    const { offered, delivered, rejected } = this.#counts;
    const undelivered = offered - delivered - rejected;
    const reasons = this.#rejections.reasons();
    if (undelivered > 0) reasons.push({ reason: this.#gaveUpFor ?? 'sending was stopped', count: undelivered });
    return { exporter: this.#channel.id, delivered, rejected, undelivered, reasons };
  }

  close(): Promise<void> {
    this.#closing ??= this.#sender.stop();
    return this.#closing;
  }

  #select(run: Run): string[] {
    const { id, channel } = this.#channel;
    try {
      return encodeRecords(channel, channel.select(run));
    } catch (error) {
      throw new SetupError(`Exporter ${id} failed on row ${run.row.id}: ${describeForUser(error)}`, { cause: error });
    }
  }

  /** Waits until the queue is this short. Gives up on a permanent error, or if no record leaves within the timeout. */
  async #drainTo(records: number): Promise<void> {
    const { clock, log } = this.#host;
    const { id } = this.#channel;
    let [fewest, since] = [Infinity, clock.now()];
    await this.#collectRejections();
    while (this.#gaveUpFor === undefined && this.#outbox.records > records) {
      if (this.#outbox.records < fewest) [fewest, since] = [this.#outbox.records, clock.now()];
      const { error } = this.#sender;
      const cause = error?.reason ?? this.#outbox.postponedFor;
      const allowed = this.#timeout + Math.min(error?.afterMs ?? 0, MAX_INTERACTIVE_WAIT_MS);
      if (error?.isPermanent) this.#gaveUpFor = error.reason;
      else if (clock.now() - since >= allowed)
        this.#gaveUpFor = `${cause ?? 'there was no reply'} (gave up after ${formatDuration(this.#timeout)}: --export-timeout)`;
      else if (cause && !this.#hasWarned) {
        this.#hasWarned = true;
        log.warn({ exporter: id }, `Exporter ${id} is trying again: ${cause}`);
      }
      await (this.#gaveUpFor === undefined ? new Promise<void>((wake) => clock.after(POLL_MS, wake)) : this.close());
    }
  }

  /** Keeps only the reasons. A destination's own words are left out, because they may quote a record. */
  async #collectRejections(): Promise<void> {
    for await (const letter of this.#outbox.deadLetters()) {
      this.#rejections.add(letter.reason, letter.records);
      this.#counts.rejected += letter.records;
      await this.#outbox.clearDeadLetter(letter, 'discard');
    }
  }
}
