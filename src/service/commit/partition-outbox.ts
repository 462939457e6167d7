import { randomUUID } from 'node:crypto';
import { messageOf } from '../../lib/errors.js';
import { pause } from '../../lib/pause.js';
import { readJson } from '../../store/shared.js';
import { type Change, fromJson, putJson, sortable } from '../../store/state.js';
import type { Workspace } from '../workspace.js';

const FULL_AT_BYTES = 64 * 2 ** 20;
const BYTES_AT_ONCE = 2 ** 20;
const RETRY_AFTER_MS = 500;
const FLUSH_MS = 5000;

/** The items of one commit. A receiver that notes the highest `number` from each sender takes every packet once. */
export interface Packet<Item> {
  readonly number: number;
  readonly items: readonly Item[];
}

/** Hands the oldest packets over, and then commits `done`. If it throws, they come again. */
export type Deliver<Item> = (sender: string, packets: readonly Packet<Item>[], done: Change) => Promise<void>;

/**
 * Carries what a commit owes to keys that it cannot write: those of another partition, or those that replicas share.
 * The items are committed with it and sent afterwards, in order, so nothing is ever told that a crash could undo.
 */
export class Relay<Item> {
  readonly #space: Workspace;
  readonly #name: string;
  readonly #stopped = new AbortController();
  readonly #queue: (Packet<Item> & { readonly bytes: number })[] = [];
  #head = { sender: randomUUID(), next: 1 };
  #bytes = 0;
  #deliver: Deliver<Item> | undefined;
  #working: Promise<void> | undefined;

  constructor(name: string, space: Workspace) {
    this.#name = name;
    this.#space = space;
  }

  get sender(): string {
    return this.#head.sender;
  }

  /** Committed, and not known to have arrived. */
  get pending(): readonly Packet<Item>[] {
    return this.#queue;
  }

  get isFull(): boolean {
    return this.#bytes >= FULL_AT_BYTES;
  }

  async recover(): Promise<void> {
    const { state } = this.#space.storage;
    this.#head = (await readJson(state, `relay/${this.#name}`)) ?? this.#head;
    for await (const { value } of state.scan(`relay/${this.#name}/`)) this.#hold(fromJson(value), value.length);
  }

  start(deliver: Deliver<Item>): void {
    this.#deliver = deliver;
    this.#wake();
  }

  /** Commit each change before the next is made. */
  add(items: readonly Item[]): Change {
    if (items.length === 0) return { writes: [], apply() {} };
    const packet = { number: this.#head.next++, items };
    const write = putJson(this.#keyOf(packet), packet);
    return {
      writes: [write, putJson(`relay/${this.#name}`, this.#head)],
      apply: () => {
        this.#hold(packet, write.value?.length ?? 0);
        this.#wake();
      },
    };
  }

  /** Sends what it can in a bounded time. The rest stays stored. */
  async stop(): Promise<void> {
    await Promise.race([this.#working, pause(this.#space.host.clock, FLUSH_MS, this.#stopped.signal)]);
    this.#stopped.abort();
  }

  #wake(): void {
    if (this.#deliver && this.#queue.length > 0 && !this.#stopped.signal.aborted)
      this.#working ??= this.#work(this.#deliver);
  }

  async #work(deliver: Deliver<Item>): Promise<void> {
    const { signal } = this.#stopped;
    do {
      const packets = this.#oldest();
      const apply = () => {
        for (const { bytes } of this.#queue.splice(0, packets.length)) this.#bytes -= bytes;
      };
      const done = { writes: packets.map((packet) => ({ key: this.#keyOf(packet) })), apply };
      await deliver(this.sender, packets, done).catch((error) => {
        if (!signal.aborted)
          this.#space.warn(this.#name, `Some ${this.#name} wait to be passed on, and are kept: ${messageOf(error)}`);
        return pause(this.#space.host.clock, RETRY_AFTER_MS, signal);
      });
    } while (this.#queue.length > 0 && !signal.aborted);
    this.#working = undefined;
  }

  #oldest(): Packet<Item>[] {
    const packets: Packet<Item>[] = [];
    let room = BYTES_AT_ONCE;
    for (const { bytes, ...packet } of this.#queue) {
      if (room <= 0) break;
      room -= bytes;
      packets.push(packet);
    }
    return packets;
  }

  #hold(packet: Packet<Item>, bytes: number): void {
    this.#queue.push({ ...packet, bytes });
    this.#bytes += bytes;
  }

  #keyOf({ number }: Packet<Item>): string {
    return `relay/${this.#name}/${sortable(number)}`;
  }
}
