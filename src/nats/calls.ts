import { randomUUID } from 'node:crypto';
import { headers, type Msg } from '@nats-io/transport-node';
import { messageOf } from '../lib/errors.js';
import { Unavailable } from '../store/shared.js';
import { type Client, inParts, type Link } from './link.js';

// Request and reply between replicas, as JSON in as many messages as it takes. Nothing is stored: a call that is lost
// in whole or in part ends as `Unavailable`.

const PATIENCE_MS = 10_000;
const MOST_UNFINISHED = 64;
const ID = 'Evalcol-Call';
const BYTES = 'Evalcol-Bytes';

type Reply = { readonly value?: unknown; readonly error?: string };

export function call(link: Link, subject: string, question: unknown): Promise<unknown> {
  return link.use(async (client) => {
    const { parts, options } = pack(client, question);
    const last = parts.pop();
    for (const part of parts) client.connection.publish(subject, part, options);
    const received: Msg[] = [];
    const replies = await client.connection.requestMany(subject, last, {
      ...options,
      strategy: 'sentinel',
      maxWait: PATIENCE_MS,
    });
    try {
      for await (const reply of replies) received.push(reply);
    } catch {
      // Nobody is listening, and nothing has been received.
    }
    const reply = unpack<Reply>(received);
    if (!reply) throw new Unavailable('the partition is moving to another replica. Try again in a few seconds');
    if (reply.error !== undefined) throw new Unavailable(reply.error);
    return reply.value;
  });
}

/** Answers for as long as `isOurs`, and until the function that it gives is called. */
export function answer<Question>(
  link: Link,
  subject: string,
  isOurs: () => boolean,
  respond: (question: Question) => Promise<unknown>,
): Promise<() => void> {
  return link.use(async (client) => {
    const unfinished = new Map<string | undefined, Msg[]>();
    const hear = async (message: Msg) => {
      const id = message.headers?.get(ID);
      const received = [...(unfinished.get(id) ?? []), message];
      if (unfinished.size >= MOST_UNFINISHED) unfinished.clear();
      if (!message.reply) return void unfinished.set(id, received);
      unfinished.delete(id);
      const question = unpack<Question>(received);
      if (question === undefined || !isOurs()) return;
      const reply: Reply = await respond(question).then(
        (value) => ({ value }),
        (error) => ({ error: messageOf(error) }),
      );
      const { parts, options } = pack(client, reply);
      for (const part of [...parts, undefined]) message.respond(part, options);
    };
    const subscription = client.connection.subscribe(subject, {
      callback: (error, message) => void (error ?? hear(message).catch(() => {})),
    });
    return () => subscription.unsubscribe();
  });
}

function pack(client: Client, value: unknown) {
  const bytes = Buffer.from(JSON.stringify(value));
  const header = headers();
  header.set(ID, randomUUID());
  header.set(BYTES, String(bytes.length));
  return { parts: inParts(client, bytes), options: { headers: header } };
}

function unpack<Value>(messages: readonly Msg[]): Value | undefined {
  const first = messages[0]?.headers;
  const own = messages.filter((message) => message.headers?.get(ID) === first?.get(ID));
  const bytes = Buffer.concat(own.map(({ data }) => data));
  return first?.get(BYTES) === String(bytes.length) ? JSON.parse(bytes.toString()) : undefined;
}
