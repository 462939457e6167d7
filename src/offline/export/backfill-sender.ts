import type { Host } from '../../component/host.js';
import { formatDuration } from '../../component/settings.js';
import type { ConfiguredChannel } from '../../delivery/channels.js';
import { linesOf } from '../../delivery/lines.js';
import { Outbox } from '../../delivery/outbox.js';
import { Courier } from '../../delivery/queue-sender.js';
import type { Run } from '../../model/run.js';
import { MemoryState } from '../../store/memory-state.js';
import { Frequencies } from '../scorecard/frequencies.js';
import type { Reason } from '../scorecard/scorecard.js';

/** Every score that the exporter takes is in exactly one of the three counts. */
export interface ExportReport {
  readonly exporter: string;
  readonly delivered: number;
  readonly rejected: number;
  readonly undelivered: number;
  readonly reasons: readonly Reason[];
}

/** Scoring waits while more than this are queued, since the queue is in memory. */
const MOST_QUEUED = 10_000;
/** Keeps each append to a file small enough to be one write, since a live service may be appending too. */
const LARGEST_SHIPMENT = 500;
const LONGEST_RETRY_AFTER_MS = 5 * 60_000;
const LOOK_EVERY_MS = 10;

const unheard = () => {};

/** One exporter's share of a backfill: the service's outbox and courier, in memory, and with an end to their patience. */
export class Consignment {
  readonly #outlet: ConfiguredChannel;
  readonly #host: Host;
  readonly #patience: number;
  readonly #state = new MemoryState();
  readonly #outbox: Outbox;
  readonly #courier: Courier;
  readonly #rejections = new Frequencies();
  readonly #counts = { offered: 0, delivered: 0, rejected: 0 };
  #closing: Promise<void> | undefined;
  #hasWarned = false;
  #gaveUpFor: string | undefined;

  constructor(outlet: ConfiguredChannel, host: Host, patience: number) {
    const { id, channel, settings } = outlet;
    const { retry } = settings;
    // The runtime's log speaks of a disk and of a next start, and here there is neither.
    const inner: Host = {
      ...host,
      log: { info: unheard, warn: unheard, error: unheard },
      counters: {
        add: (name, labels, amount = 1) => {
          if (name === 'exports' && 'outcome' in labels && labels.outcome === 'delivered')
            this.#counts.delivered += amount;
        },
      },
    };
    const batch = Math.min(channel.batchSize ?? Infinity, LARGEST_SHIPMENT);
    this.#outlet = outlet;
    this.#host = host;
    this.#patience = patience;
    this.#outbox = new Outbox(
      id,
      { queue: { max_size: Number.MAX_SAFE_INTEGER }, retry, batch, sequence: { next: 0 } },
      this.#state,
      inner,
    );
    this.#courier = new Courier(
      { outbox: this.#outbox, channel, retry, leader: undefined, reported: new Set() },
      inner,
    );
    this.#outbox.onChange = () => this.#courier.wake();
  }

  async send(updates: readonly Run[]): Promise<void> {
    // An exporter may put all of a run's scores in one record. Given one at a time, its counts are of scores.
    const lines = updates
      .flatMap((update) =>
        update.scores.flatMap((score) => this.#outlet.channel.select({ ...update, scores: [score] })),
      )
      .map((record) => JSON.stringify(record));
    this.#counts.offered += lines.length;
    if (this.#gaveUpFor !== undefined) return;
    const { writes, apply } = this.#outbox.queue(lines.map((line) => linesOf([line])));
    await this.#state.commit(writes);
    apply();
    await this.#drainTo(MOST_QUEUED);
  }

  async finish(): Promise<ExportReport> {
    await this.#drainTo(0);
    await this.close();
    await this.#collectRejections();
    const { offered, delivered, rejected } = this.#counts;
    const undelivered = offered - delivered - rejected;
    const reasons = this.#rejections.reasons();
    if (undelivered > 0) reasons.push({ reason: this.#gaveUpFor ?? 'sending was stopped', count: undelivered });
    return { exporter: this.#outlet.id, delivered, rejected, undelivered, reasons };
  }

  close(): Promise<void> {
    this.#closing ??= this.#courier.stop(undefined);
    return this.#closing;
  }

  /** Gives up on a fault that a person must mend, or once no record has left the queue for `patience`. */
  async #drainTo(records: number): Promise<void> {
    const { clock, log } = this.#host;
    const { id } = this.#outlet;
    let [fewest, since] = [Infinity, clock.now()];
    await this.#collectRejections();
    while (this.#gaveUpFor === undefined && this.#outbox.records > records) {
      if (this.#outbox.records < fewest) [fewest, since] = [this.#outbox.records, clock.now()];
      const { fault } = this.#courier;
      const obstacle = fault?.reason ?? this.#outbox.postponedFor;
      const allowed = this.#patience + Math.min(fault?.afterMs ?? 0, LONGEST_RETRY_AFTER_MS);
      if (fault?.isPermanent) this.#gaveUpFor = fault.reason;
      else if (clock.now() - since >= allowed)
        this.#gaveUpFor = `${obstacle ?? 'there was no reply'} (gave up after ${formatDuration(this.#patience)}: --export-timeout)`;
      else if (obstacle && !this.#hasWarned) {
        this.#hasWarned = true;
        log.warn({ exporter: id }, `Exporter ${id} is trying again: ${obstacle}`);
      }
      await (this.#gaveUpFor === undefined
        ? new Promise<void>((wake) => clock.after(LOOK_EVERY_MS, wake))
        : this.close());
    }
  }

  /** Only the reasons are kept. A destination's own words are not, since they may quote a record. */
  async #collectRejections(): Promise<void> {
    for await (const letter of this.#outbox.deadLetters()) {
      this.#rejections.add(letter.reason, letter.records);
      this.#counts.rejected += letter.records;
      await this.#outbox.revive(letter, true);
    }
  }
}
