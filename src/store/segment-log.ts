import { readdir, rm, stat, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../lib/errors.js';
import { BLOCK_BYTES, BlockWriter, isPadding } from './block-writer.js';
import { syncDirectory } from './files.js';
import { decodeRecord, encodeHeader, MARK } from './record-format.js';
import { readRange, readRecords } from './segment-reader.js';
import { sortable } from './state.js';
import type { WalLocation, WalRecord, WriteAheadLog } from './wal.js';

const SEGMENT_BYTES = 16 * 2 ** 20;
/** A sync costs as much CPU as several small requests do. While small requests overlap, a write waits this long for more. */
const LINGER_MS = 2;
const SMALL_REQUEST_BYTES = 128 * 1024;

const unlessGone = (error: unknown) => (codeOf(error) === 'ENOENT' ? undefined : Promise.reject(error));

/** A file named after the position of its first byte. */
interface Segment {
  readonly start: number;
  end: number;
  /** The reads that were asked for in this tick of the event loop, which are made together. */
  reading?: { readonly locations: WalLocation[]; readonly records: ReturnType<typeof readRecords> } | undefined;
}

interface Append {
  readonly record: WalRecord;
  resolve(location: WalLocation): void;
  reject(error: unknown): void;
}

/**
 * The write-ahead log as a directory of append-only files.
 *
 * - Requests that arrive during one sync share the next: one write and one sync for all of them.
 * - A file is never written again after a restart or a failed write, so a torn record can only be a file's last.
 * - Space comes back by deleting whole files. The file being written is closed as soon as any of it is released,
 *   so that raw prompts do not linger when traffic is light.
 */
export class SegmentLog implements WriteAheadLog {
  readonly #directory: string;
  /** Oldest first. */
  readonly #segments: Segment[];
  readonly #writer = new BlockWriter();
  #active: Segment | undefined;
  #nextPosition: number;
  #waiting: Append[] = [];
  /** Whether small requests overlapped at the last sync. A lone sender is never kept waiting. */
  #shouldLinger = false;
  #size: number;
  /** Writes and the closing of files run one at a time, chained on this promise. */
  #lastTask: Promise<unknown> = Promise.resolve();

  private constructor(directory: string, segments: Segment[]) {
    this.#directory = directory;
    this.#segments = segments;
    this.#nextPosition = segments.at(-1)?.end ?? 0;
    this.#size = segments.reduce((bytes, { start, end }) => bytes + end - start, 0);
  }

  static async open(directory: string): Promise<SegmentLog> {
    const names = (await readdir(directory)).filter((name) => /^\d{16}\.log$/.test(name)).sort();
    const segments: Segment[] = [];
    for (const name of names) {
      const start = Number.parseInt(name, 10);
      const { size } = await stat(join(directory, name));
      if (size === 0) await rm(join(directory, name));
      else segments.push({ start, end: start + size });
    }
    return new SegmentLog(directory, segments);
  }

  get size(): number {
    return this.#size;
  }

  append(record: WalRecord): Promise<WalLocation> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ record, resolve, reject }) === 1) void this.#enqueue(() => this.#writeWaiting());
    });
  }

  async read(location: WalLocation): Promise<WalRecord | undefined> {
    const segment = this.#segments.findLast(({ start }) => start <= location.position);
    if (!segment) return undefined;
    if (!segment.reading) {
      const locations: WalLocation[] = [];
      const records = Promise.resolve().then(() => {
        segment.reading = undefined;
        return readRecords(this.#pathOf(segment), segment.start, locations);
      });
      segment.reading = { locations, records };
    }
    segment.reading.locations.push(location);
    // A file that is gone is damage like any other. Trying again would hold up all scoring for ever.
    return segment.reading.records.then((records) => records.get(location.position), unlessGone);
  }

  async *replay(from: number, onDamage: (bytes: number) => void): AsyncIterable<WalRecord & WalLocation> {
    this.#nextPosition = Math.max(this.#nextPosition, from);
    for (const segment of this.#segments.filter(({ end }) => end > from)) {
      // The body is copied, or one open trace would keep the whole file in memory.
      for (const record of await this.#scan(segment, from, onDamage))
        yield { ...record, body: Buffer.from(record.body) };
    }
  }

  async tail(): Promise<Pick<WalRecord & WalLocation, 'end' | 'receivedAt'> | undefined> {
    for (const segment of this.#segments.toReversed()) {
      const last = [...(await this.#scan(segment, segment.start, () => {}))].at(-1);
      if (!last) continue;
      const { body: _, ...tail } = last;
      return tail;
    }
    return undefined;
  }

  /** Deleting a file takes as long as several appends, so appends do not wait for it. Calls must not overlap. */
  async release(position: number): Promise<void> {
    const isActiveReleased = () => this.#active !== undefined && this.#active.start < position;
    if (isActiveReleased()) await this.#enqueue(async () => (isActiveReleased() ? this.#seal() : undefined));
    const isFree = (segment: Segment) => segment.end <= position && segment !== this.#active;
    for (let oldest = this.#segments[0]; oldest && isFree(oldest); oldest = this.#segments[0]) {
      await unlink(this.#pathOf(oldest)).catch(unlessGone);
      this.#segments.shift();
      this.#size -= oldest.end - oldest.start;
    }
  }

  close(): Promise<void> {
    return this.#enqueue(() => this.#seal());
  }

  /** Reads a segment from position `from` to its present end. A file that is gone is damage like any other. */
  async #scan(segment: Segment, from: number, onDamage: (bytes: number) => void) {
    const skipped = Math.max(0, from - segment.start);
    // The read begins at the start of a block, because padding is recognized by where it lies in its block.
    const start = segment.start + skipped - (skipped % BLOCK_BYTES);
    const length = Math.max(0, segment.end - start);
    const bytes = await readRange(this.#pathOf(segment), start - segment.start, length).catch(unlessGone);
    if (!bytes) onDamage(segment.end - segment.start - skipped);
    return bytes ? this.#recordsIn(segment, bytes, start, skipped % BLOCK_BYTES, onDamage) : [];
  }

  /** `bytes` begin at position `start`, and the first record at `offset` in them. */
  *#recordsIn(
    segment: Segment,
    bytes: Buffer,
    start: number,
    offset: number,
    onDamage: (bytes: number) => void,
  ): Iterable<WalRecord & WalLocation> {
    while (offset < bytes.length) {
      const position = start + offset;
      const found = decodeRecord(bytes.subarray(offset), position);
      if (found) {
        yield { ...found.record, position, end: position + found.length };
        offset += found.length;
      } else if (segment !== this.#active && isPadding(bytes, offset)) {
        // The segment must end at its last record. No checkpoint falls in the padding, so it would never be released.
        this.#size -= segment.end - position;
        segment.end = position;
        return;
      } else {
        const mark = bytes.indexOf(MARK, offset + 1);
        const resumeAt = mark < 0 ? bytes.length : mark;
        onDamage(resumeAt - offset);
        offset = resumeAt;
      }
    }
  }

  #enqueue(task: () => Promise<void>): Promise<void> {
    const done = this.#lastTask.then(task);
    this.#lastTask = done.catch(() => {});
    return done;
  }

  async #writeWaiting(): Promise<void> {
    if (this.#shouldLinger) await sleep(LINGER_MS);
    const group = this.#waiting;
    this.#waiting = [];
    try {
      const locations = await this.#write(group.map(({ record }) => record));
      const overlapping = [...group, ...this.#waiting];
      this.#shouldLinger = overlapping.filter(({ record }) => record.body.length < SMALL_REQUEST_BYTES).length > 1;
      for (const [index, location] of locations.entries()) group[index]?.resolve(location);
    } catch (error) {
      await this.#abandonActive();
      for (const { reject } of group) reject(error);
    }
  }

  async #write(records: readonly WalRecord[]): Promise<WalLocation[]> {
    if (this.#active && this.#active.end - this.#active.start >= SEGMENT_BYTES) await this.#seal();
    const segment = this.#active ?? (await this.#startSegment());
    const buffers: Buffer[] = [];
    const locations = records.map((record) => {
      const position = this.#nextPosition;
      const header = encodeHeader(record, position);
      buffers.push(header, record.body);
      this.#nextPosition += header.length + record.body.length;
      return { position, end: this.#nextPosition };
    });
    await this.#writer.append(buffers);
    this.#size += this.#nextPosition - segment.end;
    segment.end = this.#nextPosition;
    return locations;
  }

  async #startSegment(): Promise<Segment> {
    const segment = { start: this.#nextPosition, end: this.#nextPosition };
    await this.#writer.create(this.#pathOf(segment));
    this.#active = segment;
    this.#segments.push(segment);
    await syncDirectory(this.#directory);
    return segment;
  }

  /** Frees the space of a failed write. If that fails too, replay skips the remains. */
  async #abandonActive(): Promise<void> {
    const segment = this.#active;
    if (!segment) return;
    await this.#writer.truncate().catch(() => {});
    await this.#seal().catch(() => {});
    if (segment.end > segment.start) return;
    this.#segments.pop();
    await rm(this.#pathOf(segment), { force: true }).catch(() => {});
  }

  #seal(): Promise<void> {
    this.#active = undefined;
    return this.#writer.close();
  }

  #pathOf({ start }: Segment): string {
    return join(this.#directory, `${sortable(start)}.log`);
  }
}
