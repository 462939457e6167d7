import { randomUUID } from 'node:crypto';
import type { Clock } from '../lib/clock.js';
import { DamageReporter } from '../store/damage.js';
import { Unavailable } from '../store/shared.js';
import type { WalLocation, WalRecord, WriteAheadLog } from '../store/wal.js';
import type { Link } from './link.js';
import { type Message, Stream } from './stream.js';

const PURGE_EVERY_MS = 1000;
/** A record that is split into parts is acknowledged only if all parts were stored within this time. */
const MAX_APPEND_MS = 60_000;
/** Parts with no final message after this long were never acknowledged, so they are safe to purge. */
const KEEP_PARTS_MS = 5 * MAX_APPEND_MS;

/** A record's final message has `record`, and lists any earlier `parts`. All messages of a split record share `id`. */
type WalLabel = { readonly record?: Omit<WalRecord, 'body'>; readonly parts?: readonly number[]; readonly id?: string };

/** A record that is split over several messages. Other records' messages may lie between `first` and `last`. */
interface SplitRecord {
  readonly first: number;
  readonly seenAt: number;
  last?: number;
}

/** The write-ahead log as a stream that all replicas append to. A record's position is its last message's sequence. */
export class StreamWal implements WriteAheadLog {
  readonly isShared = true;
  readonly #stream: Stream<WalLabel>;
  readonly #link: Link;
  readonly #clock: Clock;
  /** The split records that a purge must not cut through, by id and oldest first. */
  readonly #splitRecords = new Map<string, SplitRecord>();
  /** `next` is the first unread sequence, and `end` is the sequence after the last complete record that was read. */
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

  /** The first call reads from the start of the stream, to find every part that must not be purged. */
  async *replay(from: number, onDamage: (bytes: number) => void): AsyncIterable<WalRecord & WalLocation> {
    const began = this.#clock.now();
    const start = this.#isRewound ? 0 : from;
    for await (const message of this.#stream.read(start < this.#read.end ? start : this.#read.next)) {
      const { sequence: position, label, data } = message;
      if (position > start) await this.#reportGapBefore(position);
      if (label.id) this.#notePart(label.id, message);
      const record = label.record && position >= start ? await this.#reassemble(message) : undefined;
      this.#read = { next: position + 1, end: label.record ? position + 1 : this.#read.end };
      if (record) {
        this.#isRewound = false;
        yield { ...record, position, end: position + 1 };
      } else if (label.record && position >= start) onDamage(data.length);
    }
    if (this.#stream.hasLostTail) await this.#stream.closeGap({});
    if (Math.max(start, this.#read.next) > this.#stream.end) {
      this.#rewind();
      return yield* this.replay(0, onDamage);
    }
    this.#caughtUpAt = began;
    await this.#purge();
  }

  async tail(): Promise<{ end: number } | undefined> {
    const end = await this.#stream.nextSequence();
    return end > 1 ? { end } : undefined;
  }

  async release(position: number): Promise<void> {
    // A position past the end of the stream dates from before a rewind, so it is ignored.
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
    // Even a single part is copied, because it may be a view that keeps a much larger buffer alive.
    return record && { ...record, body: Buffer.concat([...bodies, data]) };
  }

  /** Messages that were purged meanwhile leave a gap too, but then none before the gap is left. */
  async #reportGapBefore(position: number): Promise<void> {
    const { next } = this.#read;
    if (next === 0 || position <= next || (await this.#stream.firstSequence()) > next) return;
    new DamageReporter(this.#link.host).lostRequests(this.#stream.name, position - next);
  }

  /** A stream that lost its tail reuses sequences, so reading restarts. Trace assembly drops the duplicate spans. */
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

  /** Purges are rate-limited, because each needs a consensus round among the stream's servers. */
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

/** Encodes each sequence as the difference from the previous one, so that a long list fits in a header. */
const deltaEncode = (sequences: readonly number[]) =>
  sequences.map((each, index) => each - (sequences[index - 1] ?? 0));
