import type { StoredMsg } from '@nats-io/jetstream';
import { headers } from '@nats-io/transport-node';
import { checksumOf } from '../store/checksum.js';
import { DamageReporter } from '../store/damage.js';
import { isWellFormed } from '../store/migrations/unchecked-values.js';
import type { SharedState } from '../store/shared.js';
import { isSameValue } from '../store/state.js';
import { tableOf } from '../store/tables.js';
import { predecessorOf, publishAfter } from './fence.js';
import { asBuffer, type Client, isClustered, type Link } from './link.js';
import { provisionedBucket, subjectOf, unreadable } from './provision.js';
import { Witnesses } from './witnesses.js';

/** In a cluster, each key keeps this many messages so that losing writes do not evict the winner. See `fence.ts`. */
const HISTORY_DEPTH = 64;

const VERSION = 'Evalcol-Version';
/** The checksum is in a header and not in the value, because processes of an earlier format share the buckets. */
const CHECKSUM = 'Evalcol-Checksum';
const MAX_REMEMBERED_DAMAGE = 1000;

/** What a compare-and-swap expects: the sequence of the key's last message, and the version of its value. */
interface Revision {
  readonly after: number;
  readonly version: number;
  /** The server's date when the value was written. */
  readonly date?: number;
}

const ABSENT: Revision = { after: 0, version: 0 };
const versionOf = ({ header }: StoredMsg) => Number(header.get(VERSION));

/** The shared key-value store, on a JetStream bucket. The leader answers every read, so no read is stale. */
export class Bucket implements SharedState {
  readonly isShared = true;
  readonly #name: string;
  readonly #witnesses: Witnesses;
  readonly #use: Link['use'];
  /** The revision of each value that `get` returned, which saves a compare-and-swap from reading it again. */
  readonly #revisions = new WeakMap<Buffer, Revision>();
  /** The latest swap of each key. Swaps of a key run one at a time, so a process never races with itself. */
  readonly #swaps = new Map<string, Promise<unknown>>();
  readonly #damage: DamageReporter;
  /** The damaged messages that have been reported. A key with no replacement is read again and again. */
  readonly #reported = new Set<string>();

  /** Keys expire `ttlMs` after their last write, or never if it is 0. An existing bucket's TTL is never shortened. */
  constructor(link: Link, name: string, ttlMs = 0, damage = new DamageReporter(link.host)) {
    this.#damage = damage;
    this.#name = name;
    this.#use = provisionedBucket(link, name, ttlMs, HISTORY_DEPTH);
    this.#witnesses = new Witnesses(link, name, ttlMs);
  }

  get(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    return this.#use((client) => Promise.all(keys.map(async (key) => (await this.#read(client, key)).value)));
  }

  compareAndSwap(key: string, expected: Buffer | undefined, value: Buffer): Promise<boolean> {
    const swap = () => this.#use((client) => this.#swap(client, key, expected, value));
    const mine = (this.#swaps.get(key) ?? Promise.resolve()).then(swap, swap);
    this.#swaps.set(key, mine);
    return mine.finally(() => this.#swaps.get(key) === mine && this.#swaps.delete(key));
  }

  async #swap(client: Client, key: string, expected: Buffer | undefined, value: Buffer): Promise<boolean> {
    const known = expected ? this.#revisions.get(expected) : ABSENT;
    if (known !== undefined && (await this.#write(client, key, known, value))) return true;
    if (known && expected) return false;
    // A key that was deleted by hand has no value, but still has a revision.
    const { revision, value: current } = await this.#read(client, key);
    return isSameValue(current, expected) && this.#write(client, key, revision, value);
  }

  async #write(client: Client, key: string, revision: Revision, value: Buffer): Promise<boolean> {
    if (!(await this.#publish(client, key, revision, value))) return false;
    if (tableOf(key).replacement) await this.#witnesses.renew(key, revision.date);
    return true;
  }

  async #publish(client: Client, key: string, { after, version }: Revision, value: Buffer): Promise<boolean> {
    const header = headers();
    header.set(VERSION, String(version + 1));
    header.set(CHECKSUM, String(checksumOf(key, value)));
    const sequence = await publishAfter(client, this.#subjectOf(key), after, value, header);
    if (sequence === undefined || sequence === after + 1 || !isClustered(client)) return sequence !== undefined;
    if ((await this.#firstFrom(client, key, after + 1))?.seq !== sequence) return false;
    if (after === 0 || (await this.#firstFrom(client, key, after))?.seq === after) return true;
    throw new Error('a key changed too fast to tell who had written it first');
  }

  async #read(client: Client, key: string): Promise<{ revision: Revision; value?: Buffer }> {
    const last = await this.#lastOf(client, this.#subjectOf(key));
    if (!last) {
      const seq = tableOf(key).replacement && (await this.#witnesses.find(client, key));
      if (!seq) return { revision: ABSENT };
      const isStored = () => this.#lastOf(client, this.#subjectOf(key));
      // The key may have got its first value since it was read.
      if (!(await isStored()))
        await this.#replace(client, key, ABSENT, { id: `witness ${seq}`, value: Buffer.alloc(0) });
      if (!(await isStored())) throw unreadable(`KV_${this.#name}`);
      return this.#read(client, key);
    }
    const winner = isClustered(client) ? await this.#winnerOf(client, key, last) : last;
    const revision = { after: last.seq, version: versionOf(winner), date: winner.time.getTime() };
    if (predecessorOf(winner.header) === undefined) return { revision };
    const value = asBuffer(winner.data);
    const checksum = winner.header.get(CHECKSUM);
    if (checksum ? checksum !== String(checksumOf(key, value)) : !isWellFormed(key, value))
      return (await this.#replace(client, key, revision, { id: String(winner.seq), value }))
        ? this.#read(client, key)
        : { revision };
    this.#revisions.set(value, revision);
    return { revision, value };
  }

  /** Reports a damaged value, and swaps its replacement in. Resolves to false if it has none, and so counts as absent. */
  async #replace(
    client: Client,
    key: string,
    revision: Revision,
    damaged: { id: string; value: Buffer },
  ): Promise<boolean> {
    const loss = this.#damage.lossOf(key);
    if (!this.#reported.has(damaged.id)) {
      if (this.#reported.size >= MAX_REMEMBERED_DAMAGE) this.#reported.clear();
      this.#reported.add(damaged.id);
      await this.#damage.lost(loss, damaged.value);
    }
    const replacement = await tableOf(key).replacement?.(loss);
    if (replacement !== undefined) await this.#write(client, key, revision, Buffer.from(replacement));
    return replacement !== undefined;
  }

  /** The first message with the highest version wins. Sequences cannot decide, as a server restart may shift them. */
  async #winnerOf(client: Client, key: string, last: StoredMsg): Promise<StoredMsg> {
    const after = predecessorOf(last.header);
    if (after === undefined || last.seq === after + 1) return last;
    let winner: StoredMsg | undefined;
    for (let from = after + 1; from <= last.seq; ) {
      const next = (await this.#firstFrom(client, key, from)) ?? last;
      if (!winner || versionOf(next) > versionOf(winner)) winner = next;
      from = next.seq + 1;
    }
    return winner ?? last;
  }

  #lastOf({ manager }: Client, subject: string): Promise<StoredMsg | null> {
    return manager.streams.getMessage(`KV_${this.#name}`, { last_by_subj: subject });
  }

  #firstFrom({ manager }: Client, key: string, seq: number): Promise<StoredMsg | null> {
    const request = { seq, next_by_subj: this.#subjectOf(key) };
    return manager.streams.getMessage(`KV_${this.#name}`, request);
  }

  #subjectOf(key: string): string {
    return subjectOf(this.#name, key);
  }
}
