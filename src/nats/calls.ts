import { randomUUID } from 'node:crypto';
import { headers, type Msg } from '@nats-io/transport-node';
import { messageOf } from '../lib/errors.js';
import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { Unavailable } from '../store/shared.js';
import { type Client, inParts, type Link } from './link.js';

// Request and reply between replicas. The JSON is split over as many messages as needed. Nothing is stored, so a call
// that loses any message fails with `Unavailable`.

const CALL_TIMEOUT_MS = 10_000;
const MAX_INCOMPLETE_REQUESTS = 64;
const ID = 'Evalcol-Call';
const BYTES = 'Evalcol-Bytes';

type Reply = { readonly value?: unknown; readonly error?: string };

export function call(link: Link, subject: string, request: unknown): Promise<unknown> {
  return link.use(async (client) => {
    const { parts, options } = pack(client, request);
    const last = parts.pop();
    for (const part of parts) client.connection.publish(subject, part, options);
    const received: Msg[] = [];
    const replies = await client.connection.requestMany(subject, last, {
      ...options,
      strategy: 'sentinel',
      maxWait: CALL_TIMEOUT_MS,
    });
    try {
      for await (const reply of replies) received.push(reply);
    } catch {
      // The subject has no responder. The missing reply is reported below.
    }
    const reply = unpack<Reply>(received);
    if (!reply) throw new Unavailable('the partition is moving to another replica. Try again in a few seconds');
    if (reply.error !== undefined) throw new Unavailable(reply.error);
    return reply.value;
  });
}

/** Answers requests while `isOwner` returns true. Resolves to a function that unsubscribes. */
export function answer<Request>(
  link: Link,
  subject: string,
  isOwner: () => boolean,
  respond: (request: Request) => Promise<unknown>,
): Promise<() => void> {
  return link.use(async (client) => {
    const incomplete = new Map<string | undefined, Msg[]>();
    const onMessage = async (message: Msg) => {
      const id = message.headers?.get(ID);
      const received = [...(incomplete.get(id) ?? []), message];
      if (incomplete.size >= MAX_INCOMPLETE_REQUESTS) incomplete.clear();
      if (!message.reply) return void incomplete.set(id, received);
      incomplete.delete(id);
      const request = unpack<Request>(received);
      if (request === undefined || !isOwner()) return;
      const reply: Reply = await respond(request).then(
        (value) => ({ value }),
        (error) => ({ error: messageOf(error) }),
      );
      const { parts, options } = pack(client, reply);
      for (const part of [...parts, undefined]) message.respond(part, options);
    };
    const subscription = client.connection.subscribe(subject, {
      callback: (error, message) => void (error ?? onMessage(message).catch(() => {})),
    });
    return () => subscription.unsubscribe();
  });
}

function pack(client: Client, value: unknown) {
  const bytes = Buffer.from(stringifyJson(value));
  const header = headers();
  header.set(ID, randomUUID());
  header.set(BYTES, String(bytes.length));
  return { parts: inParts(client, bytes), options: { headers: header } };
}

function unpack<Value>(messages: readonly Msg[]): Value | undefined {
  const first = messages[0]?.headers;
  const own = messages.filter((message) => message.headers?.get(ID) === first?.get(ID));
  const bytes = Buffer.concat(own.map(({ data }) => data));
  return first?.get(BYTES) === String(bytes.length) ? (parseExactly(bytes.toString()) as Value) : undefined;
}
