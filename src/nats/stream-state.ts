import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { messageOf } from '../lib/errors.js';
import { pause } from '../lib/pause.js';
import { DamageReporter } from '../store/damage.js';
import { retryWhileUnavailable } from '../store/shared.js';
import { isSameValue, type KeyValue, type State, type Write } from '../store/state.js';
import type { Link } from './link.js';
import { type Message, Stream } from './stream.js';
import { decodeWrites, encodeWrites } from './writes.js';

const RETRY_AFTER_MS = 250;
/** The stream is compacted when it reaches twice the size of the live state plus this much. */
const SLACK_BYTES = 8 * 2 ** 20;
const PAGE_BYTES = 256 * 1024;
const LOAD_BATCH_SIZE = 5000;

/** Labels part `index` of a commit's `count` parts. `parent` is the `id` of the previous valid message. */
interface CommitLabel {
  readonly id: string;
  readonly parent: string | undefined;
  readonly index: number;
  readonly count: number;
}

/**
 * Key-value state stored as a stream of commits. Reads come from a local copy.
 *
 * - Fencing: a message is stored only if the stream's last message is ours, and `open` publishes one. So once another
 *   process has opened the stream, no commit of this process can succeed, however long it was stalled.
 * - A commit is retried until its result is known. It takes effect only when its last part is stored.
 * - Compaction commits every key again, a page at a time, and then purges all earlier messages.
 * - A commit whose message the server has lost is reported and left out. Compaction then removes the gap.
 */
export class StreamState implements State {
  /** The error that the current commit is retrying after, if any. */
  failure: string | undefined;
  readonly #stream: Stream<CommitLabel>;
  readonly #link: Link;
  readonly #local: State;
  readonly #ending = new AbortController();
  readonly #serially = pLimit(1);
  #lastSequence = 0;
  #lastId: string | undefined;
  #bytes = 0;
  #compactAt = SLACK_BYTES;
  #compacting: Promise<void> | undefined;

  private constructor(link: Link, subject: string, local: State) {
    this.#stream = new Stream(link, subject);
    this.#link = link;
    this.#local = local;
  }

  /** `local` must be empty, and is closed with this state. Once `signal` aborts, pending and future commits fail. */
  static async open(link: Link, subject: string, local: State, signal: AbortSignal): Promise<StreamState> {
    const state = new StreamState(link, subject, local);
    signal.addEventListener('abort', () => state.#end(messageOf(signal.reason)));
    try {
      signal.throwIfAborted();
      await state.#load();
      await state.commit([]);
      return state;
    } catch (error) {
      await state.close();
      throw error;
    }
  }

  /** Aborts, with the reason, once nothing more can be committed. */
  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  get(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    return this.#local.get(keys);
  }

  scan(prefix: string): AsyncIterable<KeyValue> {
    return this.#local.scan(prefix);
  }

  commit(writes: readonly Write[]): Promise<void> {
    return this.#serially(() => this.#commit(writes));
  }

  compareAndSwap(key: string, expected: Buffer | undefined, value: Buffer | undefined): Promise<boolean> {
    return this.#serially(async () => {
      const [current] = await this.#local.get([key]);
      const unchanged = isSameValue(current, expected);
      if (unchanged) await this.#commit([value ? { key, value } : { key }]);
      return unchanged;
    });
  }

  async close(): Promise<void> {
    this.#end('it is closed');
    await this.#compacting;
    await this.#serially(() => this.#local.close());
  }

  #end(reason: string): void {
    this.#ending.abort(new Error(reason));
  }

  async #load(): Promise<void> {
    let parts: Buffer[] = [];
    let writes: Write[][] = [];
    let held = 0;
    let lost = 0;
    let isAfterLoss = false;
    const flush = async () => {
      await this.#local.commit(writes.flat());
      [writes, held] = [[], 0];
    };
    try {
      for await (const { sequence, label, data, lostRace } of this.#messages()) {
        this.ended.throwIfAborted();
        if (this.#lastSequence > 0 && sequence !== this.#lastSequence + 1) {
          // If another process has compacted the stream, deletions in the gap would be missed.
          if ((await this.#stream.firstSequence()) > this.#lastSequence)
            throw new Error('its state was purged while it was read');
          lost += sequence - this.#lastSequence - 1;
          [parts, isAfterLoss] = [[], true];
        }
        this.#lastSequence = sequence;
        this.#bytes += data.length;
        // Messages that lost a race are skipped. They are found by id, since a server restart may shift sequences.
        const followsLoss = isAfterLoss && !lostRace;
        if (this.#lastId !== undefined && label.parent !== this.#lastId && !followsLoss) continue;
        isAfterLoss = false;
        this.#lastId = label.id;
        if (label.index === 0) parts = [];
        if (label.index !== parts.length || parts.push(data) < label.count) continue;
        const commit = decodeWrites(Buffer.concat(parts));
        if (commit) writes.push(commit);
        else lost++;
        held += (commit?.length ?? 0) + (parts.length * data.length) / 1024;
        if (held >= LOAD_BATCH_SIZE) await flush();
      }
      await flush();
    } finally {
      void this.#stream.close();
    }
    for await (const { key, value } of this.#local.scan('')) this.#compactAt += 2 * (key.length + value.length);
    if (lost === 0) return;
    new DamageReporter(this.#link.host).lostCommits(this.#stream.name, lost);
    this.#compactAt = 0;
  }

  /** If the last messages are lost, no commit can directly follow the last one read. An empty commit closes that gap. */
  async *#messages(): AsyncIterable<Message<CommitLabel>> {
    yield* this.#stream.read(0);
    if (!this.#stream.hasLostTail) return;
    await this.#stream.closeGap({ id: randomUUID(), parent: this.#lastId, index: 0, count: 1 });
    yield* this.#stream.read(this.#lastSequence + 1);
  }

  async #commit(writes: readonly Write[]): Promise<void> {
    await this.#publish(writes);
    await this.#local.commit(writes).catch((error) => {
      this.#end(`its local copy could not be written: ${messageOf(error)}`);
      throw error;
    });
    if (this.#bytes < this.#compactAt) return;
    this.#compacting ??= this.#compact()
      // The next commit starts a failed compaction again.
      .catch(() => {})
      .finally(() => {
        this.#compacting = undefined;
      });
  }

  async #publish(writes: readonly Write[]): Promise<number> {
    const bytes = encodeWrites(writes);
    const parts = await retryWhileUnavailable(this.#link.host.clock, this.ended, () => this.#stream.inParts(bytes));
    for (const [index, part] of parts.entries()) {
      const id = randomUUID();
      await this.#publishOnce({ id, parent: this.#lastId, index, count: parts.length }, part);
      this.#lastSequence++;
      this.#lastId = id;
    }
    this.#bytes += bytes.length;
    return bytes.length;
  }

  async #publishOnce(label: CommitLabel, part: Buffer): Promise<void> {
    for (;;) {
      this.ended.throwIfAborted();
      try {
        const isStored =
          (await this.#stream.publishAfter(label, part, this.#lastSequence)) || (await this.#wasStored(label));
        this.failure = undefined;
        if (isStored) return;
      } catch (error) {
        this.failure = messageOf(error);
      }
      await pause(this.#link.host.clock, RETRY_AFTER_MS, this.ended);
    }
  }

  /** An earlier attempt may have been stored although its acknowledgement was lost. */
  async #wasStored({ id }: CommitLabel): Promise<boolean> {
    const last = await this.#stream.last();
    if (last?.label.id === id && !last.lostRace) return true;
    if ((last?.sequence ?? 0) !== this.#lastSequence) this.#end('another process has written its state');
    return false;
  }

  async #compact(): Promise<void> {
    const start = await this.#serially(() => ({ sequence: this.#lastSequence + 1, bytes: this.#bytes }));
    let live = 0;
    // Values are read again between commits, because a commit may have changed them since the scan.
    const rewrite = (keys: readonly string[]) =>
      this.#serially(async () => {
        const values = await this.#local.get(keys);
        live += await this.#publish(keys.flatMap((key, index) => (values[index] ? { key, value: values[index] } : [])));
      });
    let page = { keys: [] as string[], bytes: 0 };
    for await (const { key, value } of this.#local.scan('')) {
      page.keys.push(key);
      page.bytes += key.length + value.length;
      if (page.bytes < PAGE_BYTES) continue;
      await rewrite(page.keys);
      page = { keys: [], bytes: 0 };
    }
    await rewrite(page.keys);
    await retryWhileUnavailable(this.#link.host.clock, this.ended, () => this.#stream.purgeBefore(start.sequence));
    this.#bytes -= start.bytes;
    this.#compactAt = 2 * live + SLACK_BYTES;
  }
}
