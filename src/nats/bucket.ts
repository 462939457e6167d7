import type { StoredMsg } from '@nats-io/jetstream';
import { Kvm } from '@nats-io/kv';
import { headers, nanos } from '@nats-io/transport-node';
import type { SharedState } from '../store/shared.js';
import { isSameValue } from '../store/state.js';
import { predecessorOf, publishAfter } from './fence.js';
import { asBuffer, type Client, isClustered, type Link } from './link.js';
import { provisioned } from './provision.js';

/** In a cluster, each key keeps this many messages so that losing writes do not evict the winner. See `fence.ts`. */
const HISTORY_DEPTH = 64;

const VERSION = 'Evalcol-Version';

/** What a compare-and-swap expects: the sequence of the key's last message, and the version of its value. */
interface Revision {
  readonly after: number;
  readonly version: number;
}

const ABSENT: Revision = { after: 0, version: 0 };
const versionOf = ({ header }: StoredMsg) => Number(header.get(VERSION));

/** The shared key-value store, on a JetStream bucket. The leader answers every read, so no read is stale. */
export class Bucket implements SharedState {
  readonly isShared = true;
  readonly #name: string;
  readonly #use: Link['use'];
  /** The revision of each value that `get` returned, which saves a compare-and-swap from reading it again. */
  readonly #revisions = new WeakMap<Buffer, Revision>();
  /** The latest swap of each key. Swaps of a key run one at a time, so a process never races with itself. */
  readonly #swaps = new Map<string, Promise<unknown>>();

  /** Keys expire `ttlMs` after their last write, or never if it is 0. An existing bucket's TTL is never shortened. */
  constructor(link: Link, name: string, ttlMs = 0) {
    this.#name = name;
    this.#use = provisioned(link, {
      name: `KV_${name}`,
      create: (client, replicas) =>
        new Kvm(client.jetStream).create(name, {
          ...{ replicas, ttl: ttlMs, allow_direct: false },
          history: isClustered(client) ? HISTORY_DEPTH : 1,
        }),
      revise: ({ max_age }) => (max_age > 0 && max_age < nanos(ttlMs) ? { max_age: nanos(ttlMs) } : undefined),
    });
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

  async #write(client: Client, key: string, { after, version }: Revision, value: Buffer): Promise<boolean> {
    const header = headers();
    header.set(VERSION, String(version + 1));
    const sequence = await publishAfter(client, this.#subjectOf(key), after, value, header);
    if (sequence === undefined || sequence === after + 1 || !isClustered(client)) return sequence !== undefined;
    if ((await this.#firstFrom(client, key, after + 1))?.seq !== sequence) return false;
    if (after === 0 || (await this.#firstFrom(client, key, after))?.seq === after) return true;
    throw new Error('a key changed too fast to tell who had written it first');
  }

  async #read(client: Client, key: string): Promise<{ revision: Revision; value?: Buffer }> {
    const last = await client.manager.streams.getMessage(`KV_${this.#name}`, { last_by_subj: this.#subjectOf(key) });
    if (!last) return { revision: ABSENT };
    const winner = isClustered(client) ? await this.#winnerOf(client, key, last) : last;
    const revision = { after: last.seq, version: versionOf(winner) };
    if (predecessorOf(winner.header) === undefined) return { revision };
    const value = asBuffer(winner.data);
    this.#revisions.set(value, revision);
    return { revision, value };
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

  #firstFrom({ manager }: Client, key: string, seq: number): Promise<StoredMsg | null> {
    const request = { seq, next_by_subj: this.#subjectOf(key) };
    return manager.streams.getMessage(`KV_${this.#name}`, request);
  }

  /** NATS allows few characters in a key, so the others are escaped as hex between `=` signs. */
  #subjectOf(key: string): string {
    return `$KV.${this.#name}.${key.replace(/[^\w/-]/gu, (character) => `=${Buffer.from(character).toString('hex')}=`)}`;
  }
}
