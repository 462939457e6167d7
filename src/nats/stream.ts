import { randomUUID } from 'node:crypto';
import {
  AckPolicy,
  type Consumer,
  DeliverPolicy,
  DiscardPolicy,
  type JsMsg,
  type MsgRequest,
  StorageType,
  type StreamState,
} from '@nats-io/jetstream';
import { headers, type MsgHdrs, nanos } from '@nats-io/transport-node';
import { predecessorOf, publishAfter } from './fence.js';
import { asBuffer, type Client, inParts, type Link, TIMEOUT_MS } from './link.js';
import { provisioned, unreadable } from './provision.js';

const LABEL = 'Evalcol';
const FETCH_BYTES = 4 * 2 ** 20;
/** This many parts of the largest size stay under the 64 MB that a server buffers for one client. */
const MAX_FETCH_MESSAGES = 96;
const CONSUMER_IDLE_MS = 5 * 60_000;

/** A stored message. Its label is evalcol's own metadata, which travels as JSON in a header. */
export interface Message<Label> {
  readonly sequence: number;
  readonly label: Label;
  readonly data: Buffer;
  /** Whether another message was stored between this one and the predecessor that it names. See `fence.ts`. */
  readonly lostRace: boolean;
}

/** The read position. Messages are not acknowledged, so a lost delivery shows only as a gap in `delivered`. */
interface Cursor {
  readonly consumer: Consumer;
  next: number;
  delivered: number;
  usedAt: number;
}

/** A JetStream stream of one subject, with one reader at a time. Every method may throw `Unavailable`. */
export class Stream<Label> {
  readonly name: string;
  /** The stream's size, and the sequence of its next message, as of the last `read`. */
  bytes = 0;
  end = 1;
  /** Whether the last `read` ended early, because the server could not read the stream's last messages. */
  hasLostTail = false;
  readonly #subject: string;
  readonly #link: Link;
  readonly #use: Link['use'];
  #cursor: Cursor | undefined;

  /** A stream that reaches `maxBytes` rejects new messages, and never drops old ones. */
  constructor(link: Link, subject: string, maxBytes = -1) {
    const name = subject.replaceAll('.', '_');
    this.name = name;
    this.#subject = subject;
    this.#link = link;
    this.#use = provisioned(link, {
      name,
      create: ({ manager }, num_replicas) =>
        manager.streams.add({
          ...{ name, subjects: [subject], num_replicas, max_bytes: maxBytes },
          ...{ storage: StorageType.File, discard: DiscardPolicy.New },
        }),
      revise: ({ max_bytes }) => (max_bytes === maxBytes ? undefined : { max_bytes: maxBytes }),
    });
  }

  inParts(bytes: Buffer): Promise<Buffer[]> {
    return this.#use(async (client) => inParts(client, bytes));
  }

  /** Resolves to the message's sequence number once a majority of the stream's servers has stored it. */
  publish(label: Label, data: Buffer): Promise<number> {
    const options = { headers: headersWith(label), timeout: TIMEOUT_MS };
    return this.#use(async ({ jetStream }) => (await jetStream.publish(this.#subject, data, options)).seq);
  }

  /** Resolves to true only if the message was stored directly after the sequence `after`. */
  async publishAfter(label: Label, data: Buffer, after: number): Promise<boolean> {
    const sequence = await this.#use((client) => publishAfter(client, this.#subject, after, data, headersWith(label)));
    return sequence === after + 1;
  }

  /** Stores an empty message after a lost tail, so that readers get past it. Throws if the server loses that one too. */
  async closeGap(label: Label): Promise<void> {
    if (await this.at(await this.publish(label, Buffer.alloc(0)))) return;
    throw unreadable(this.name);
  }

  at(sequence: number): Promise<Message<Label> | undefined> {
    return this.#get({ seq: sequence });
  }

  last(): Promise<Message<Label> | undefined> {
    return this.#get({ last_by_subj: this.#subject });
  }

  async firstSequence(): Promise<number> {
    return (await this.#use(({ manager }) => manager.streams.info(this.name))).state.first_seq;
  }

  nextSequence(): Promise<number> {
    return this.#use(async ({ manager }) => (await manager.streams.info(this.name)).state.last_seq + 1);
  }

  async purgeBefore(sequence: number): Promise<void> {
    // The server treats a sequence of 1 as a request to purge everything.
    if (sequence > 1) await this.#use(({ manager }) => manager.streams.purge(this.name, { seq: sequence }));
  }

  /** Yields the messages from `from` to at least the last one that the stream's leader had when this was called, or all that are readable. */
  async *read(from: number): AsyncIterable<Message<Label>> {
    const { state } = await this.#use(({ manager }) => manager.streams.info(this.name));
    this.bytes = state.bytes;
    this.end = state.last_seq + 1;
    this.hasLostTail = false;
    for (let next = Math.max(from, state.first_seq, 1); next <= state.last_seq; ) {
      const fetched = await this.#use((client) => this.#fetch(client, next, state));
      this.hasLostTail = fetched.length === 0;
      if (this.hasLostTail) return;
      for (const message of fetched) {
        next = message.seq + 1;
        yield toMessage(message.seq, message.headers, message.data);
      }
    }
  }

  async close(): Promise<void> {
    const consumer = this.#cursor?.consumer;
    this.#cursor = undefined;
    // If the deletion fails, the server removes the consumer once it is idle.
    await this.#link.use(async () => consumer?.delete()).catch(() => {});
  }

  async #fetch(client: Client, next: number, { last_seq, bytes, messages }: StreamState): Promise<JsMsg[]> {
    const now = this.#link.host.clock.now();
    if (this.#cursor?.next !== next || now - this.#cursor.usedAt > CONSUMER_IDLE_MS / 2) void this.close();
    const start = () => this.#startAt(client, next);
    // A consumer may be placed on a server that is down, so creating one is tried three times.
    const cursor = this.#cursor ?? (await start().catch(start).catch(start));
    this.#cursor = cursor;
    const fitting = Math.ceil((FETCH_BYTES * messages) / bytes);
    const max_messages = Math.min(last_seq - next + 1, fitting || 1, MAX_FETCH_MESSAGES);
    const fetched: JsMsg[] = [];
    // Unless this fetch completes, the next one replaces the consumer.
    cursor.next = -1;
    const delivery = await cursor.consumer.fetch({ max_messages, expires: TIMEOUT_MS });
    // Only the server ends a fetch, so without this timeout a dead server would leave it open forever.
    const cancel = this.#link.host.clock.after(2 * TIMEOUT_MS, () => delivery.stop());
    void delivery.closed().then(cancel, cancel);
    for await (const message of delivery) {
      if (message.info.deliverySequence !== cursor.delivered + 1) break;
      cursor.delivered++;
      fetched.push(message);
    }
    const last = fetched.at(-1);
    if (!last && (await this.#areLost(client, next, last_seq))) return [];
    if (!last) throw new Error(`the stream ${this.name} delivered no messages`);
    if (fetched.length === max_messages) cursor.next = last.seq + 1;
    cursor.usedAt = now;
    return fetched;
  }

  /** A server withholds a message that fails its checksum, though the stream still counts it. */
  async #areLost({ manager }: Client, from: number, to: number): Promise<boolean> {
    for (let seq = from; seq <= to; seq++) if (await manager.streams.getMessage(this.name, { seq })) return false;
    return true;
  }

  async #startAt({ manager, jetStream }: Client, next: number): Promise<Cursor> {
    const info = await manager.consumers.add(this.name, {
      name: randomUUID(),
      deliver_policy: DeliverPolicy.StartSequence,
      opt_start_seq: next,
      ack_policy: AckPolicy.None,
      inactive_threshold: nanos(CONSUMER_IDLE_MS),
      mem_storage: true,
      num_replicas: 1,
    });
    return { consumer: jetStream.consumers.getConsumerFromInfo(info), next, delivered: 0, usedAt: 0 };
  }

  #get(request: MsgRequest): Promise<Message<Label> | undefined> {
    return this.#use(async ({ manager }) => {
      const message = await manager.streams.getMessage(this.name, request);
      return message ? toMessage(message.seq, message.header, message.data) : undefined;
    });
  }
}

function headersWith(label: unknown): MsgHdrs {
  const all = headers();
  all.set(LABEL, encodeURIComponent(JSON.stringify(label)));
  return all;
}

/** The label is not validated: only evalcol writes these streams, and a replica checks their format on joining. */
function toMessage<Label>(sequence: number, all: MsgHdrs | undefined, data: Uint8Array): Message<Label> {
  const label = JSON.parse(decodeURIComponent(all?.get(LABEL) || '{}'));
  return { sequence, label, data: asBuffer(data), lostRace: (predecessorOf(all) ?? sequence - 1) !== sequence - 1 };
}
