import { randomUUID } from 'node:crypto';
import { type Host, occasionalWarnings } from '../../component/host.js';
import { messageOf } from '../../lib/errors.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { pause } from '../../lib/pause.js';
import { DiskQueue, type QueueEntry } from '../../store/disk-queue.js';
import { readJson } from '../../store/shared.js';
import { type Change, combine, fromExactJson, putJson, type State, sortable } from '../../store/state.js';

const FULL_AT_BYTES = 64 * 2 ** 20;
const MAX_SEND_BYTES = 2 ** 20;
const RETRY_AFTER_MS = 500;
const FLUSH_MS = 5000;

/** The items of one commit. A receiver stores the highest `number` from each sender, and so applies each packet once. */
export interface Packet<Item> {
  readonly number: number;
  readonly items: readonly Item[];
}

/** Delivers packets, and then commits `dequeue`. If it throws, the packets are delivered again. */
export type DeliverPackets<Item> = (sender: string, packets: readonly Packet<Item>[], dequeue: Change) => Promise<void>;

/**
 * A transactional outbox for writes that a partition's commit cannot make: to another partition, or to a total that
 * replicas share. The items are committed with the transaction, and are sent afterwards, in order.
 */
export class PartitionOutbox<Item> {
  readonly #name: string;
  readonly #headKey: string;
  readonly #state: State;
  readonly #host: Host;
  readonly #warn: ReturnType<typeof occasionalWarnings>;
  readonly #queue: DiskQueue<QueueEntry & { readonly packet: Packet<Item> }>;
  readonly #stopped = new AbortController();
  #head = { sender: randomUUID(), next: 1 };
  #deliver: DeliverPackets<Item> | undefined;
  #sending: Promise<void> | undefined;

  constructor(name: string, state: State, host: Host) {
    this.#name = name;
    this.#headKey = `relay/${name}`;
    this.#state = state;
    this.#host = host;
    this.#warn = occasionalWarnings(host);
    this.#queue = new DiskQueue(state, `${this.#headKey}/`);
  }

  get sender(): string {
    return this.#head.sender;
  }

  /** The packets that are committed, and not known to have arrived. */
  get pending(): Packet<Item>[] {
    return [...this.#queue.ready.values()].map(({ packet }) => packet);
  }

  get isFull(): boolean {
    return this.#queue.bytes >= FULL_AT_BYTES;
  }

  async recover(): Promise<void> {
    this.#head = (await readJson(this.#state, this.#headKey)) ?? this.#head;
    await this.#queue.recover((name, value) => ({ name, bytes: value.length, packet: fromExactJson(value) }));
  }

  start(deliver: DeliverPackets<Item>): void {
    this.#deliver = deliver;
    this.#wake();
  }

  /** Each change must be committed before the next is made, because packets are numbered in order. */
  add(items: readonly Item[]): Change {
    if (items.length === 0) return { writes: [] };
    const packet = { number: this.#head.next++, items };
    const value = Buffer.from(stringifyJson(packet));
    const queued = this.#queue.add({ name: sortable(packet.number), bytes: value.length, packet }, value);
    return combine([queued, { writes: [putJson(this.#headKey, this.#head)] }], () => this.#wake());
  }

  /** Sends what it can within `FLUSH_MS`. The rest stays stored. */
  async stop(): Promise<void> {
    await Promise.race([this.#sending, pause(this.#host.clock, FLUSH_MS, this.#stopped.signal)]);
    this.#stopped.abort();
  }

  #wake(): void {
    if (this.#deliver && this.#queue.front && !this.#stopped.signal.aborted)
      this.#sending ??= this.#sendAll(this.#deliver);
  }

  async #sendAll(deliver: DeliverPackets<Item>): Promise<void> {
    const { signal } = this.#stopped;
    do {
      const packets: Packet<Item>[] = [];
      const removals: Change[] = [];
      let bytes = 0;
      for (const entry of this.#queue.ready.values()) {
        if (bytes >= MAX_SEND_BYTES) break;
        bytes += entry.bytes;
        packets.push(entry.packet);
        removals.push(this.#queue.remove(entry));
      }
      await deliver(this.sender, packets, combine(removals)).catch((error) => {
        if (!signal.aborted)
          this.#warn(this.#name, `Some ${this.#name} wait to be passed on, and are kept: ${messageOf(error)}`);
        return pause(this.#host.clock, RETRY_AFTER_MS, signal);
      });
    } while (this.#queue.front && !signal.aborted);
    this.#sending = undefined;
  }
}
