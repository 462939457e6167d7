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
import { provisioned } from './provision.js';

const LABEL = 'Evalcol';
const FETCH_BYTES = 4 * 2 ** 20;
/** Of the largest parts, fewer than the 64 MB that a server lets wait for one client. */
const MAX_FETCH_MESSAGES = 96;
const CONSUMER_IDLE_MS = 5 * 60_000;

/** A label is our own header, as JSON. */
export interface Message<Label> {
  readonly sequence: number;
  readonly label: Label;
  readonly data: Buffer;
  /** Whether it was published to follow a message that another had followed first. */
  readonly lostRace: boolean;
}

/** Where reading has got to. It acknowledges nothing, so a delivery that goes astray shows only in the count. */
interface Cursor {
  readonly consumer: Consumer;
  next: number;
  delivered: number;
  usedAt: number;
}

/** A JetStream stream of one subject, with one reader at a time. Every method may throw `Unavailable`. */
export class Stream<Label> {
  readonly name: string;
  /** As of the last `read`: what it holds, and the sequence that the next message gets. */
  bytes = 0;
  end = 1;
  readonly #subject: string;
  readonly #link: Link;
  readonly #use: Link['use'];
  #cursor: Cursor | undefined;

  /** At `maxBytes` it refuses what is new, and never drops what is old. */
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

  /** Resolves with its sequence number once a majority of the copies has it. */
  publish(label: Label, data: Buffer): Promise<number> {
    const options = { headers: headersWith(label), timeout: TIMEOUT_MS };
    return this.#use(async ({ jetStream }) => (await jetStream.publish(this.#subject, data, options)).seq);
  }

  /** Whether the message is stored, as the very next after the one numbered `after`. */
  async publishAfter(label: Label, data: Buffer, after: number): Promise<boolean> {
    const sequence = await this.#use((client) => publishAfter(client, this.#subject, after, data, headersWith(label)));
    return sequence === after + 1;
  }

  at(sequence: number): Promise<Message<Label> | undefined> {
    return this.#get({ seq: sequence });
  }

  last(): Promise<Message<Label> | undefined> {
    return this.#get({ last_by_subj: this.#subject });
  }

  async purgeBefore(sequence: number): Promise<void> {
    // To the server, a sequence of 1 means everything.
    if (sequence > 1) await this.#use(({ manager }) => manager.streams.purge(this.name, { seq: sequence }));
  }

  /** The messages from `from` to at least the last that the stream's leader had at the call. */
  async *read(from: number): AsyncIterable<Message<Label>> {
    const { state } = await this.#use(({ manager }) => manager.streams.info(this.name));
    this.bytes = state.bytes;
    this.end = state.last_seq + 1;
    for (let next = Math.max(from, state.first_seq, 1); next <= state.last_seq; ) {
      for (const message of await this.#use((client) => this.#fetch(client, next, state))) {
        next = message.seq + 1;
        yield toMessage(message.seq, message.headers, message.data);
      }
    }
  }

  async close(): Promise<void> {
    const consumer = this.#cursor?.consumer;
    this.#cursor = undefined;
    // One that is left ends by itself.
    await this.#link.use(async () => consumer?.delete()).catch(() => {});
  }

  async #fetch(client: Client, next: number, { last_seq, bytes, messages }: StreamState): Promise<JsMsg[]> {
    const now = this.#link.host.clock.now();
    if (this.#cursor?.next !== next || now - this.#cursor.usedAt > CONSUMER_IDLE_MS / 2) void this.close();
    const start = () => this.#startAt(client, next);
    // A consumer may be placed on a server that is down.
    const cursor = this.#cursor ?? (await start().catch(start).catch(start));
    this.#cursor = cursor;
    const fitting = Math.ceil((FETCH_BYTES * messages) / bytes);
    const max_messages = Math.min(last_seq - next + 1, fitting || 1, MAX_FETCH_MESSAGES);
    const fetched: JsMsg[] = [];
    // Until it proves sound, it is replaced.
    cursor.next = -1;
    const delivery = await cursor.consumer.fetch({ max_messages, expires: TIMEOUT_MS });
    // It is the server that ends a fetch, so one that has died would leave it open.
    const cancel = this.#link.host.clock.after(2 * TIMEOUT_MS, () => delivery.stop());
    void delivery.closed().then(cancel, cancel);
    for await (const message of delivery) {
      if (message.info.deliverySequence !== cursor.delivered + 1) break;
      cursor.delivered++;
      fetched.push(message);
    }
    const last = fetched.at(-1);
    if (!last) throw new Error(`the stream ${this.name} delivered no messages`);
    if (fetched.length === max_messages) cursor.next = last.seq + 1;
    cursor.usedAt = now;
    return fetched;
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

/** Trusts the type: only evalcol writes its streams, and their format is checked on joining. */
function toMessage<Label>(sequence: number, all: MsgHdrs | undefined, data: Uint8Array): Message<Label> {
  const label = JSON.parse(decodeURIComponent(all?.get(LABEL) || '{}'));
  return { sequence, label, data: asBuffer(data), lostRace: (predecessorOf(all) ?? sequence - 1) !== sequence - 1 };
}
