import type { DeliverySettings, RecordResult } from '../component/exporter.js';
import { type Host, occasionalWarnings } from '../component/host.js';
import { formatSize } from '../component/settings.js';
import { type Change, fromJson, putJson, type State, sortable, type Write } from '../store/state.js';
import { DEAD, type DeadLetter, encodeLetter, readLetters } from './dead-letters.js';
import { type Chunk, type Line, Parcel } from './export-batch.js';
import { countLines, inRuns, type Lines, linesOf } from './lines.js';

export const OUTBOX = 'outbox/';
const BOOKMARK = 'bookmark/';
const LOST = 'lost/';
/** A smaller sequence number is not a date. */
const FIRST_DATED = 1e14;

const CHUNK_BYTES = 2 ** 20;
const SHIPMENT_BYTES = 4 * 2 ** 20;
const SHIPMENT_CHUNKS = 1000;
/** Marks a chunk as tried before, and is too short to matter otherwise. */
const REVIVED_WAIT_MS = 1;
const WORTH_A_WARNING_MS = 60_000;

export interface OutboxSettings extends Pick<DeliverySettings, 'queue' | 'retry'> {
  /** The most records in one parcel. */
  readonly batch: number;
  /** Shared by all outboxes, so that it orders the records of one against another's. */
  readonly sequence: { next: number };
}

/** One channel's durable queue, oldest first. Only the sizes of its chunks are in memory. */
export class Outbox {
  readonly id: string;
  /** Called when records have been queued, have left, or have fallen due. */
  onChange = () => {};
  bookmark: unknown;
  /** Postponed ones included. */
  records = 0;
  /** In dead letters. */
  rejected = 0;
  #lastPostponement: string | undefined;
  readonly #settings: OutboxSettings;
  readonly #state: State;
  readonly #host: Host;
  readonly #warn: (topic: string, message: string) => void;
  readonly #due: Chunk[] = [];
  /** Each with what cancels its timer. After a restart they are due at once. */
  readonly #postponed = new Map<Chunk, () => void>();
  #bytes = 0;
  #deadBytes = 0;

  constructor(id: string, settings: OutboxSettings, state: State, host: Host) {
    this.id = id;
    this.#settings = settings;
    this.#state = state;
    this.#host = host;
    this.#warn = occasionalWarnings(host);
  }

  /** The sequence number of the first chunk that is due. */
  get front(): number {
    return this.#due[0]?.sequence ?? Infinity;
  }

  /** Why records are waiting out of the way, while any are. */
  get postponedFor(): string | undefined {
    return this.#postponed.size > 0 || this.#due[0]?.waited ? this.#lastPostponement : undefined;
  }

  /** For how long its oldest record has waited. */
  get age(): number | null {
    const since = [...this.#due.slice(0, 1), ...this.#postponed.keys()].reduce(
      (oldest, { sequence, waited }) => (sequence < FIRST_DATED ? oldest : Math.min(oldest, sequence / 1000 - waited)),
      Infinity,
    );
    return since === Infinity ? null : Math.max(0, Math.round(this.#host.clock.date() - since));
  }

  /** Whether any chunk in this range of sequence numbers is still to be sent. */
  holds(from: number, to: number): boolean {
    return this.#due.some(({ sequence }) => sequence >= from && sequence <= to);
  }

  /** The records that were postponed or revived, and so have left the chunks that they were queued in. */
  async *requeued(): AsyncIterable<Buffer> {
    for (const chunk of [...this.#due.filter(({ waited }) => waited > 0), ...this.#postponed.keys()])
      yield (await this.#state.get([this.#keyOf(chunk)]))[0] ?? Buffer.alloc(0);
  }

  /** The sequence number at which rejected records were last deleted. */
  async lastLoss(): Promise<number> {
    const [value] = await this.#state.get([this.#prefix(LOST)]);
    return value ? fromJson<number>(value) : -1;
  }

  async recover(): Promise<void> {
    const { sequence: shared } = this.#settings;
    for (const table of [OUTBOX, DEAD]) {
      for await (const { key, value } of this.#state.scan(this.#prefix(table))) {
        const [sequence = 0, waited = 0] = key.split('/').slice(2).map(Number);
        shared.next = Math.max(shared.next, sequence + 1);
        if (table === DEAD) {
          this.#deadBytes += value.length;
          this.rejected += countLines(value) - 1;
        } else this.#due.push(this.#hold({ sequence, waited, bytes: value.length, records: countLines(value) }));
      }
    }
    const [bookmark] = await this.#state.get([this.#prefix(BOOKMARK)]);
    this.bookmark = bookmark && fromJson(bookmark);
  }

  /** A full queue drops its newest records. Holding up the intake instead would let one dead backend stop them all. */
  queue(lines: readonly Lines[]): Queued {
    const quota = this.#settings.queue.max_size;
    const added: Stored[] = [];
    let room = quota - this.#bytes;
    let [taken, dropped] = [0, 0];
    for (const run of inRuns(lines, Math.min(CHUNK_BYTES, quota), this.#settings.batch)) {
      if (room <= 0) dropped += run.records;
      else {
        const stored = this.#chunkOf(run.join(), run.records);
        taken += run.records;
        added.push(stored);
        room -= stored.chunk.bytes;
      }
    }
    return {
      taken,
      from: added[0]?.chunk.sequence ?? 0,
      to: added.at(-1)?.chunk.sequence ?? 0,
      writes: added.map(({ write }) => write),
      apply: () => {
        for (const { chunk } of added) this.#due.push(this.#hold(chunk));
        this.#count('queued', taken);
        this.drop(dropped, 'queue_full', `its queue is full at ${formatSize(quota)} (queue.max_size)`);
        if (added.length > 0) this.onChange();
      },
    };
  }

  /** The oldest records that were queued `before` that sequence number. They stay queued until they are settled. */
  async peek(before: number): Promise<Parcel> {
    const chunks: Chunk[] = [];
    let [bytes, records] = [0, 0];
    for (const chunk of this.#due) {
      records += chunk.records;
      const isFull = bytes >= SHIPMENT_BYTES || chunks.length >= SHIPMENT_CHUNKS || records > this.#settings.batch;
      if (chunks.length > 0 && (isFull || chunk.sequence >= before)) break;
      bytes += chunk.bytes;
      chunks.push(chunk);
    }
    const values = await this.#state.get(chunks.map((chunk) => this.#keyOf(chunk)));
    return new Parcel(
      chunks,
      values.map((value) => value ?? Buffer.alloc(0)),
    );
  }

  async saveBookmark(bookmark: unknown, writes: readonly Write[] = []): Promise<void> {
    await this.#state.commit(bookmark === undefined ? writes : [...writes, putJson(this.#prefix(BOOKMARK), bookmark)]);
    if (bookmark !== undefined) this.bookmark = bookmark;
  }

  /** Commits each record's own fate, or else `rest`. A record with neither keeps its place. */
  async settle(parcel: Parcel, rest: RecordResult | undefined, bookmark: unknown): Promise<void> {
    const { chunks, isPartlySettled } = parcel;
    if (!rest && !isPartlySettled) return bookmark === undefined ? undefined : this.saveBookmark(bookmark);
    const lines = rest?.status === 'delivered' && !isPartlySettled ? [] : parcel.lines();
    for (const line of lines) line.fate ??= rest;
    const having = (status: RecordResult['status'] | undefined) => lines.filter(({ fate }) => fate?.status === status);

    const kept = groups(having(undefined), ({ chunk }) => chunk).map(([{ chunk }, texts]) =>
      this.#chunkOf(linesOf(texts).block, texts.length, chunk.waited, chunk.sequence),
    );
    const postponed = groups(having('postponed'), ({ chunk }) => chunk.waited).map(([{ chunk, fate }, texts]) => {
      const { reason } = fate as Extract<RecordResult, { status: 'postponed' }>;
      this.#lastPostponement = reason;
      if (chunk.waited >= WORTH_A_WARNING_MS)
        this.#warn('postponed', `Exporter ${this.id} has been trying records for over a minute: ${reason}`);
      const { initial_interval, max_interval } = this.#settings.retry;
      const delay = Math.ceil(Math.min(chunk.waited + initial_interval, max_interval));
      return { ...this.#chunkOf(linesOf(texts).block, texts.length, chunk.waited + delay), delay };
    });
    const burial = this.#bury(having('rejected'));
    await this.saveBookmark(bookmark, [
      ...chunks.map((chunk) => ({ key: this.#keyOf(chunk) })),
      ...[...kept, ...postponed].map(({ write }) => write),
      ...burial.writes,
    ]);

    for (const chunk of chunks) this.#hold(chunk, -1);
    this.#due.splice(0, chunks.length, ...kept.map(({ chunk }) => this.#hold(chunk)));
    for (const { chunk, delay } of postponed) this.#postpone(this.#hold(chunk), delay);
    burial.apply();
    this.#count('postponed', having('postponed').length);
    const sent = chunks.reduce((sum, { records }) => sum + records, 0);
    this.#count('delivered', sent - lines.length + having('delivered').length);
    this.onChange();
  }

  deadLetters(): AsyncIterable<DeadLetter> {
    return readLetters(this.#state, this.#prefix(DEAD));
  }

  /** Takes a dead letter out, and puts its records at the back of the queue unless they are to be `discarded`. */
  async revive({ key, bytes, lines }: DeadLetter, isDiscarded: boolean): Promise<void> {
    const { chunk, write } = this.#chunkOf(lines, countLines(lines), REVIVED_WAIT_MS);
    await this.#state.commit([{ key }, isDiscarded ? this.#loss() : write]);
    this.rejected -= chunk.records;
    this.#deadBytes -= bytes;
    if (isDiscarded) return this.drop(chunk.records, 'discarded', 'they were discarded with "evalcol outbox discard"');
    this.#due.push(this.#hold(chunk));
    this.onChange();
  }

  drop(records: number, reason: string, why: string): void {
    if (records === 0) return;
    this.#count('dropped', records);
    this.#host.counters.add('dropped', { item: 'record', reason }, records);
    this.#warn(reason, `Exporter ${this.id} is dropping records: ${why}`);
  }

  close(): void {
    for (const cancel of this.#postponed.values()) cancel();
  }

  /** Dead letters have a quota of their own, so that they never crowd out the queue. */
  #bury(rejected: readonly Line[]): Change {
    const time = new Date(this.#host.clock.date()).toISOString();
    const letters = groups(rejected, ({ fate }) => JSON.stringify(fate)).map(([{ fate }, texts]) => {
      const { reason, detail } = fate as Extract<RecordResult, { status: 'rejected' }>;
      const key = this.#prefix(DEAD) + sortable(this.#nextSequence());
      return { reason, key, value: encodeLetter({ reason, detail, time }, texts) };
    });
    if (this.#deadBytes >= this.#settings.queue.max_size) {
      const why = 'they were rejected, and its dead letters are at their quota';
      return {
        writes: rejected.length > 0 ? [this.#loss()] : [],
        apply: () => this.drop(rejected.length, 'dead_letters_full', why),
      };
    }
    return {
      writes: letters,
      apply: () => {
        for (const { value } of letters) this.#deadBytes += value.length;
        this.rejected += rejected.length;
        this.#count('rejected', rejected.length);
        if (letters[0])
          this.#warn(
            'rejected',
            `Exporter ${this.id} had ${rejected.length} record(s) rejected: ${letters[0].reason}. "evalcol outbox" lists and retries them`,
          );
      },
    };
  }

  #postpone(chunk: Chunk, delay: number): void {
    const cancel = this.#host.clock.after(delay, () => {
      this.#postponed.delete(chunk);
      this.#due.push(chunk);
      this.onChange();
    });
    this.#postponed.set(chunk, cancel);
  }

  #loss(): Write {
    return putJson(this.#prefix(LOST), this.#nextSequence());
  }

  #nextSequence(): number {
    const { sequence } = this.#settings;
    sequence.next = Math.max(sequence.next, Math.floor(this.#host.clock.date()) * 1000);
    return sequence.next++;
  }

  #chunkOf(value: Buffer, records: number, waited = 0, sequence = this.#nextSequence()): Stored {
    const chunk = { sequence, waited, bytes: value.length, records };
    return { chunk, write: { key: this.#keyOf(chunk), value } };
  }

  #hold(chunk: Chunk, sign = 1): Chunk {
    this.#bytes += sign * chunk.bytes;
    this.records += sign * chunk.records;
    return chunk;
  }

  #count(outcome: string, records: number): void {
    if (records > 0) this.#host.counters.add('exports', { exporter: this.id, outcome }, records);
  }

  #prefix(table: string): string {
    return `${table}${encodeURIComponent(this.id)}/`;
  }

  #keyOf({ sequence, waited }: Chunk): string {
    return this.#prefix(OUTBOX) + sortable(sequence) + (waited > 0 ? `/${waited}` : '');
  }
}

/** The first `taken` records found room, in the chunks numbered `from` to `to`. */
export interface Queued extends Change {
  readonly taken: number;
  readonly from: number;
  readonly to: number;
}

interface Stored {
  readonly chunk: Chunk;
  readonly write: Write;
}

/** Each group's first line, and the text of all of them. */
function groups(lines: readonly Line[], keyOf: (line: Line) => unknown): [Line, string[]][] {
  const found = new Map<unknown, [Line, string[]]>();
  for (const line of lines)
    if (!found.get(keyOf(line))?.[1].push(line.text)) found.set(keyOf(line), [line, [line.text]]);
  return [...found.values()];
}
