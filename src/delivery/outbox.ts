import type { DeliverySettings, RecordResult } from '../component/exporter.js';
import { formatSize } from '../component/settings.js';
import { backoff } from '../lib/backoff.js';
import type { Clock } from '../lib/clock.js';
import { groupBy, sumOf } from '../lib/lists.js';
import { DiskQueue } from '../store/disk-queue.js';
import { readJson } from '../store/shared.js';
import { type Change, combine, commitChanges, putJson, type State, sortable } from '../store/state.js';
import { DEAD, type DeadLetter, encodeDeadLetter, readDeadLetters } from './dead-letters.js';
import type { DeliveryEvents } from './events.js';
import { type OutboxEntry, QueuedBatch, type QueuedRecord } from './export-batch.js';
import { countLines, type Lines, linesOf, repack } from './lines.js';

export const OUTBOX = 'outbox/';
const BOOKMARK = 'bookmark/';
const LOST = 'lost/';
/** A sequence number below this one was not derived from a date, so it says nothing about age. */
const FIRST_DATED_SEQUENCE = 1e14;

const MAX_ENTRY_BYTES = 2 ** 20;
const MAX_BATCH_BYTES = 4 * 2 ** 20;
const MAX_BATCH_ENTRIES = 1000;
/** A retried dead letter gets this as its wait so far, which only marks its records as having been sent before. */
const RETRIED_WAIT_MS = 1;
const LONG_POSTPONEMENT_MS = 60_000;

type Size = Pick<DeadLetter, 'bytes' | 'records'>;

export interface OutboxOptions extends Pick<DeliverySettings, 'queue' | 'retry'> {
  readonly batchSize: number;
  /** The outboxes of a partition share one counter, so that records of different outboxes can be ordered. */
  readonly sequence: { next: number };
  readonly state: State;
  readonly clock: Clock;
  readonly events: DeliveryEvents;
}

/** The first `taken` records fitted the quota, and are in the entries whose sequence numbers are `from` to `to`. */
export interface Enqueued extends Change {
  readonly taken: number;
  readonly from: number;
  readonly to: number;
}

/** One channel's undelivered records and dead letters. Postponed records are the held entries of its queue. */
export class Outbox {
  readonly id: string;
  /** Called when records have been queued, have left, or have ended a postponement. */
  onChange = () => {};
  bookmark: unknown;
  readonly #options: OutboxOptions;
  readonly #queue: DiskQueue<OutboxEntry>;
  readonly #timers = new Set<() => void>();
  #lastPostponement: string | undefined;
  /** The size of each dead letter, by its key, and of all together. */
  readonly #letters = new Map<string, Size>();
  readonly #dead = { bytes: 0, records: 0 };

  constructor(id: string, options: OutboxOptions) {
    this.id = id;
    this.#options = options;
    this.#queue = new DiskQueue(options.state, this.#prefix(OUTBOX));
  }

  /** How many records are undelivered, including postponed ones. */
  get records(): number {
    return this.#queue.records;
  }

  /** How many records are in dead letters. */
  get rejected(): number {
    return this.#dead.records;
  }

  /** The sequence number of the next entry to send. */
  get front(): number {
    return this.#queue.front?.sequence ?? Infinity;
  }

  /** The latest reason for a postponement, while any record is postponed. */
  get postponedFor(): string | undefined {
    return this.#queue.held.size > 0 || this.#queue.front?.waited ? this.#lastPostponement : undefined;
  }

  /** For how many milliseconds the oldest record has waited. */
  get age(): number | null {
    let since = Infinity;
    for (const entry of [this.#queue.front, ...this.#queue.held.values()])
      if (entry && entry.sequence >= FIRST_DATED_SEQUENCE)
        since = Math.min(since, entry.sequence / 1000 - entry.waited);
    return since === Infinity ? null : Math.max(0, Math.round(this.#options.clock.date() - since));
  }

  async recover(): Promise<void> {
    const { sequence: counter, state } = this.#options;
    await this.#queue.recover((name, value) => {
      const [sequence = 0, waited = 0] = name.split('/').map(Number);
      counter.next = Math.max(counter.next, sequence + 1);
      return { name, sequence, waited, bytes: value.length, records: countLines(value) };
    });
    for await (const { key, sequence, bytes, records } of this.deadLetters()) {
      counter.next = Math.max(counter.next, sequence + 1);
      this.#countLetter(key, { bytes, records });
    }
    this.bookmark = await readJson(state, this.#prefix(BOOKMARK));
  }

  /** A full queue drops its newest records. Refusing spans instead would let one dead backend stop every exporter. */
  enqueue(lines: readonly Lines[]): Enqueued {
    const { queue, batchSize, events } = this.#options;
    const added: (Change & { entry: OutboxEntry })[] = [];
    let room = queue.max_size - this.#queue.bytes;
    let dropped = 0;
    for (const packed of repack(lines, Math.min(MAX_ENTRY_BYTES, queue.max_size), batchSize)) {
      if (room > 0) added.push(this.#add(packed));
      else dropped += packed.records;
      room -= packed.block.length;
    }
    const taken = sumOf(added, ({ entry }) => entry.records);
    const change = combine(added, () => {
      events.count?.('queued', taken);
      this.drop(dropped, 'queue_full', `its queue is full at ${formatSize(queue.max_size)} (queue.max_size)`);
      if (taken > 0) this.onChange();
    });
    return { ...change, taken, from: added[0]?.entry.sequence ?? 0, to: added.at(-1)?.entry.sequence ?? 0 };
  }

  /**
   * Reads the next batch, from entries with a sequence number below `before`. They stay queued until `settle`. Resolves
   * to undefined if all of the batch was damaged.
   */
  async peek(before: number): Promise<QueuedBatch | undefined> {
    const entries: OutboxEntry[] = [];
    let [bytes, records] = [0, 0];
    for (const entry of this.#queue.ready.values()) {
      records += entry.records;
      const isFull =
        bytes >= MAX_BATCH_BYTES || entries.length >= MAX_BATCH_ENTRIES || records > this.#options.batchSize;
      if (entries.length > 0 && (isFull || entry.sequence >= before)) break;
      bytes += entry.bytes;
      entries.push(entry);
    }
    const values = await this.#queue.read(entries);
    // An entry with no value was damaged. The store has set it aside, and has counted its records as dropped.
    const removals = entries.flatMap((entry, index) => (values[index] ? [] : this.#queue.remove(entry)));
    if (removals.length > 0) {
      await commitChanges(this.#options.state, removals);
      this.onChange();
    }
    const intact = entries.filter((_, index) => values[index]);
    return intact.length > 0
      ? new QueuedBatch(
          intact,
          values.filter((value) => value !== undefined),
        )
      : undefined;
  }

  /** Commits a bookmark, together with any other changes. An undefined bookmark leaves the stored one as it is. */
  saveBookmark(bookmark: unknown, changes: readonly Change[] = []): Promise<void> {
    const saved = () => ({
      writes: [putJson(this.#prefix(BOOKMARK), bookmark)],
      apply: () => (this.bookmark = bookmark),
    });
    return commitChanges(this.#options.state, bookmark === undefined ? changes : [...changes, saved()]);
  }

  /** Commits each record's own result, or else `rest`. A record with neither keeps its place in the queue. */
  async settle(batch: QueuedBatch, rest: RecordResult | undefined, bookmark: unknown): Promise<void> {
    const { entries, hasRecordResults } = batch;
    if (!rest && !hasRecordResults) return bookmark === undefined ? undefined : this.saveBookmark(bookmark);
    // A batch that was delivered whole need not be split into records.
    const records = rest?.status === 'delivered' && !hasRecordResults ? [] : batch.split();
    for (const record of records) record.result ??= rest;
    const byStatus = groupBy(records, ({ result }) => result?.status);
    const unsent = groupBy(byStatus.get(undefined) ?? [], ({ entry }) => entry);
    const postponed = byStatus.get('postponed') ?? [];

    await this.saveBookmark(bookmark, [
      ...entries.map((entry) => {
        const kept = unsent.get(entry);
        return kept ? this.#add(linesOf(textsOf(kept)), entry.waited, entry.sequence) : this.#queue.remove(entry);
      }),
      ...[...groupBy(postponed, ({ entry }) => entry.waited).values()].map((group) => this.#postpone(group)),
      this.#toDeadLetters(byStatus.get('rejected') ?? []),
    ]);
    const undelivered = records.length - (byStatus.get('delivered')?.length ?? 0);
    this.#options.events.count?.('postponed', postponed.length);
    this.#options.events.count?.('delivered', sumOf(entries, (entry) => entry.records) - undelivered);
    this.onChange();
  }

  async *deadLetters(): AsyncIterable<DeadLetter> {
    const unseen = new Set(this.#letters.keys());
    for await (const letter of readDeadLetters(this.#options.state, this.#prefix(DEAD))) {
      unseen.delete(letter.key);
      yield letter;
    }
    // The store has set these aside as damaged, so they no longer count against the quota.
    for (const key of unseen) this.#countLetter(key, undefined);
  }

  /** Deletes a dead letter. With `retry`, its records go to the back of the queue. */
  async clearDeadLetter({ key, records, lines }: DeadLetter, action: 'retry' | 'discard'): Promise<void> {
    const replacement = action === 'retry' ? this.#add({ block: lines, records }, RETRIED_WAIT_MS) : this.#noteLoss();
    await commitChanges(this.#options.state, [{ writes: [{ key }] }, replacement]);
    this.#countLetter(key, undefined);
    if (action === 'retry') this.onChange();
    else this.drop(records, 'discarded', 'they were discarded with "evalcol outbox discard"');
  }

  drop(records: number, reason: string, why: string): void {
    if (records > 0) this.#options.events.dropped?.(records, reason, why);
  }

  /** Whether an entry in this range of sequence numbers is ready to be sent. */
  holds(from: number, to: number): boolean {
    return [...this.#queue.ready.values()].some(({ sequence }) => sequence >= from && sequence <= to);
  }

  /** Reads the records that were postponed or retried, and so are no longer in the entries that they were queued in. */
  async *requeued(): AsyncIterable<Buffer> {
    for (const entry of [...this.#queue.ready.values(), ...this.#queue.held.values()])
      if (entry.waited > 0) yield (await this.#queue.read([entry]))[0] ?? Buffer.alloc(0);
  }

  /** The sequence number at which rejected or damaged records were last deleted, or -1. */
  async lastLoss(): Promise<number> {
    return (await readJson<number>(this.#options.state, this.#prefix(LOST))) ?? -1;
  }

  close(): void {
    for (const cancel of this.#timers) cancel();
  }

  #add({ block, records }: Pick<Lines, 'block' | 'records'>, waited = 0, sequence = this.#nextSequence()) {
    const name = sortable(sequence) + (waited > 0 ? `/${waited}` : '');
    const entry: OutboxEntry = { name, sequence, waited, records, bytes: block.length };
    return { entry, ...this.#queue.add(entry, block) };
  }

  /** Queues the records again, and holds them until a backoff ends. They must all have waited equally long. */
  #postpone(records: readonly QueuedRecord[]): Change {
    const { retry, clock, events } = this.#options;
    const { entry, result } = records[0] as QueuedRecord & { result: { status: 'postponed' } };
    this.#lastPostponement = result.reason;
    if (entry.waited >= LONG_POSTPONEMENT_MS) events.postponedForLong?.(result.reason);
    // Only the total wait is stored. Waits double, so the number of failures follows from it.
    const failures = 1 + Math.log2(1 + entry.waited / retry.initial_interval);
    const delay = Math.max(1, backoff(failures, { initial: retry.initial_interval, max: retry.max_interval }));
    const added = this.#add(linesOf(textsOf(records)), entry.waited + delay);
    return combine([added], () => {
      this.#queue.hold(added.entry);
      const cancel = clock.after(delay, () => {
        this.#timers.delete(cancel);
        this.#queue.release(added.entry);
        this.onChange();
      });
      this.#timers.add(cancel);
    });
  }

  /** Dead letters have a quota of their own, so that they never crowd out the queue. */
  #toDeadLetters(rejected: readonly QueuedRecord[]): Change {
    const { queue, clock, events } = this.#options;
    if (rejected.length === 0) return { writes: [] };
    if (this.#dead.bytes >= queue.max_size) {
      const why = 'they were rejected, and its dead letters are at their quota';
      return combine([this.#noteLoss()], () => this.drop(rejected.length, 'dead_letters_full', why));
    }
    const time = new Date(clock.date()).toISOString();
    const letters = [...groupBy(rejected, ({ result }) => JSON.stringify(result)).values()].map((group) => {
      const { reason, detail } = (group[0] as QueuedRecord).result as Extract<RecordResult, { status: 'rejected' }>;
      const key = this.#prefix(DEAD) + sortable(this.#nextSequence());
      return { reason, key, records: group.length, value: encodeDeadLetter({ reason, detail, time }, textsOf(group)) };
    });
    return {
      writes: letters,
      apply: () => {
        for (const { key, value, records } of letters) this.#countLetter(key, { bytes: value.length, records });
        events.rejected?.(rejected.length, letters[0]?.reason ?? '');
      },
    };
  }

  /** An undefined size means that the letter is gone. */
  #countLetter(key: string, size: Size | undefined): void {
    const was = this.#letters.get(key);
    this.#dead.bytes += (size?.bytes ?? 0) - (was?.bytes ?? 0);
    this.#dead.records += (size?.records ?? 0) - (was?.records ?? 0);
    if (size) this.#letters.set(key, size);
    else this.#letters.delete(key);
  }

  /** Records that rejected records were deleted, so that `explain` does not report them as delivered. */
  #noteLoss(): Change {
    return { writes: [putJson(this.#prefix(LOST), this.#nextSequence())] };
  }

  #nextSequence(): number {
    const { sequence, clock } = this.#options;
    sequence.next = Math.max(sequence.next, Math.floor(clock.date()) * 1000);
    return sequence.next++;
  }

  #prefix(table: string): string {
    return `${table}${encodeURIComponent(this.id)}/`;
  }
}

const textsOf = (records: readonly QueuedRecord[]) => records.map(({ text }) => text);
