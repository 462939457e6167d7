import { randomUUID } from 'node:crypto';
import type { Clock } from '../lib/clock.js';
import { Unavailable } from '../store/shared.js';
import type { WalLocation, WalRecord, WriteAheadLog } from '../store/wal.js';
import type { Link } from './link.js';
import { type Message, Stream } from './stream.js';

const PURGE_EVERY_MS = 1000;
/** A record in parts counts as stored only if all of it took less than this. */
const MAX_APPEND_MS = 60_000;
/** So parts that have had no end for this long are of a record that its sender was told to send again. */
const KEEP_PARTS_MS = 5 * MAX_APPEND_MS;

/** A message is the end of a record, which names the sequences of any earlier parts, or one of those. */
type WalLabel = { readonly record?: Omit<WalRecord, 'body'>; readonly parts?: readonly number[]; readonly id?: string };

/** A record in parts, which messages of other records may lie between. */
interface SplitRecord {
  readonly first: number;
  readonly seenAt: number;
  last?: number;
}

/** The intake log as a stream that every replica appends to. A record's position is the sequence of its last message. */
export class StreamLog implements WriteAheadLog {
  readonly isShared = true;
  readonly #stream: Stream<WalLabel>;
  readonly #link: Link;
  readonly #clock: Clock;
  /** By id, oldest first. */
  readonly #splitRecords = new Map<string, SplitRecord>();
  /** The next message that has not been looked at, and the end of the last record among those that have. */
  #read = { next: 0, end: 0 };
  #caughtUpAt = -Infinity;
  #isRewound = false;
  #released = 0;
  #purged = { before: 0, at: -Infinity };

  constructor(link: Link, subject: string, maxBytes: number) {
    this.#stream = new Stream(link, subject, maxBytes);
    this.#link = link;
    this.#clock = link.host.clock;
  }

  get size(): number {
    return this.#stream.bytes;
  }

  async append({ body, ...record }: WalRecord): Promise<WalLocation> {
    const began = this.#clock.now();
    const earlier = await this.#stream.inParts(body);
    const last = earlier.pop() as Buffer;
    const id = earlier.length > 0 ? randomUUID() : undefined;
    const parts: number[] = [];
    for (const part of earlier) parts.push(await this.#stream.publish({ id }, part));
    const position = await this.#stream.publish({ record, ...(id && { id, parts: deltaEncode(parts) }) }, last);
    if (id && this.#clock.now() - began > MAX_APPEND_MS)
      throw new Unavailable('NATS took too long to store the request');
    return { position, end: position + 1 };
  }

  async read({ position }: WalLocation): Promise<WalRecord | undefined> {
    const message = await this.#stream.at(position);
    return message && this.#reassemble(message);
  }

  /** The first call reads from the stream's start, so as to know of every part that must be kept. */
  async *replay(from: number, onDamage: (bytes: number) => void): AsyncIterable<WalRecord & WalLocation> {
    const began = this.#clock.now();
    const start = this.#isRewound ? 0 : from;
    for await (const message of this.#stream.read(start < this.#read.end ? start : this.#read.next)) {
      const { sequence: position, label, data } = message;
      if (label.id) this.#notePart(label.id, message);
      const record = label.record && position >= start ? await this.#reassemble(message) : undefined;
      this.#read = { next: position + 1, end: label.record ? position + 1 : this.#read.end };
      if (record) {
        this.#isRewound = false;
        yield { ...record, position, end: position + 1 };
      } else if (label.record && position >= start) onDamage(data.length);
    }
    if (Math.max(start, this.#read.next) > this.#stream.end) {
      this.#rewind();
      return yield* this.replay(0, onDamage);
    }
    this.#caughtUpAt = began;
    await this.#purge();
  }

  async release(position: number): Promise<void> {
    // One beyond the end is from before a rewind.
    if (position <= this.#stream.end) this.#released = position;
    await this.#purge();
  }

  close(): Promise<void> {
    return this.#stream.close();
  }

  async #reassemble({ label: { record, parts = [] }, data }: Message<WalLabel>): Promise<WalRecord | undefined> {
    const bodies: Buffer[] = [];
    let sequence = 0;
    for (const step of parts) {
      sequence += step;
      const part = await this.#stream.at(sequence);
      if (!part) return undefined;
      bodies.push(part.data);
    }
    // A copy even of one part, which may be a view of much more than itself.
    return record && { ...record, body: Buffer.concat([...bodies, data]) };
  }

  /** Its next records would otherwise be taken for ones that had been read. Assembly drops those that really were. */
  #rewind(): void {
    this.#isRewound = true;
    this.#read = { next: 0, end: 0 };
    this.#released = this.#purged.before = 0;
    this.#splitRecords.clear();
    const { name } = this.#stream;
    this.#link.host.log.error(
      { stream: name },
      `NATS has lost the end of ${name}, as it can in a power cut. Some acknowledged spans may be gone. What is left is read again`,
    );
  }

  #notePart(id: string, { sequence, label }: Message<WalLabel>): void {
    const split = this.#splitRecords.get(id) ?? { first: sequence, seenAt: this.#clock.now() };
    if (label.record) split.last = sequence;
    this.#splitRecords.set(id, split);
  }

  /** Each purge is a round among the copies, so not every release has one. One that fails is made up for by the next. */
  async #purge(): Promise<void> {
    const now = this.#clock.now();
    if (now - this.#purged.at < PURGE_EVERY_MS) return;
    const { next, end } = this.#read;
    let before = this.#released >= end ? next : this.#released;
    for (const [id, { first, last, seenAt }] of this.#splitRecords) {
      if (last === undefined ? this.#caughtUpAt - seenAt > KEEP_PARTS_MS : last < this.#released)
        this.#splitRecords.delete(id);
      else before = Math.min(before, first);
    }
    if (before <= this.#purged.before) return;
    this.#purged.at = now;
    try {
      await this.#stream.purgeBefore(before);
      this.#purged.before = before;
    } catch {
      // The next purge removes these messages too.
    }
  }
}

/** Each as its distance from the one before, which keeps a long list within a header. */
const deltaEncode = (sequences: readonly number[]) =>
  sequences.map((each, index) => each - (sequences[index - 1] ?? 0));
