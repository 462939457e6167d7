import { type KV, Kvm } from '@nats-io/kv';
import { nanos } from '@nats-io/transport-node';
import type { SharedState } from '../store/shared.js';
import { publishAfter } from './fence.js';
import { asBuffer, type Client, type Link } from './link.js';
import { provisioned } from './provision.js';

/** Shared keys in JetStream's key-value store. Every read is answered by the leader, so none is stale. */
export class Bucket implements SharedState {
  readonly isShared = true;
  readonly #name: string;
  readonly #use: Link['use'];
  /** Of the values that `get` gave, which spares a swap its read. */
  readonly #revisions = new WeakMap<Buffer, number>();

  /** With `keepMs`, a key goes when it has not been written for that long, or for any longer time asked before. */
  constructor(link: Link, name: string, keepMs = 0) {
    this.#name = name;
    this.#use = provisioned(link, {
      name: `KV_${name}`,
      create: ({ jetStream }, replicas) =>
        new Kvm(jetStream).create(name, { replicas, ttl: keepMs, history: 1, allow_direct: false }),
      revise: ({ max_age }) => (max_age > 0 && max_age < nanos(keepMs) ? { max_age: nanos(keepMs) } : undefined),
    });
  }

  get(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    return this.#use(async (client) => {
      const store = await this.#open(client);
      return Promise.all(keys.map((key) => this.#read(store, key)));
    });
  }

  compareAndSwap(key: string, expected: Buffer | undefined, value: Buffer): Promise<boolean> {
    return this.#use(async (client) => {
      const swapAt = async (revision: number) =>
        (await publishAfter(client, `$KV.${this.#name}.${encode(key)}`, revision, value)) !== undefined;
      const known = expected && this.#revisions.get(expected);
      if (known) return swapAt(known);
      if (!expected && (await swapAt(0))) return true;
      // A key that someone has deleted by hand is absent, but has a revision.
      const entry = await (await this.#open(client)).get(encode(key));
      if (!entry) return false;
      return (entry.operation === 'PUT' ? expected?.equals(entry.value) : !expected) ? swapAt(entry.revision) : false;
    });
  }

  #open({ jetStream }: Client): Promise<KV> {
    return new Kvm(jetStream).open(this.#name, { allow_direct: false });
  }

  async #read(store: KV, key: string): Promise<Buffer | undefined> {
    const entry = await store.get(encode(key));
    if (entry?.operation !== 'PUT') return undefined;
    const value = asBuffer(entry.value);
    this.#revisions.set(value, entry.revision);
    return value;
  }
}

/** A key may hold few kinds of character, and `=` is one. */
const encode = (key: string) => key.replace(/[^\w/-]/gu, (character) => `=${Buffer.from(character).toString('hex')}=`);
