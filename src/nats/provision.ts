import { JetStreamApiCodes, JetStreamApiError, type StreamConfig } from '@nats-io/jetstream';
import { Kvm } from '@nats-io/kv';
import { nanos } from '@nats-io/transport-node';
import { messageOf } from '../lib/errors.js';
import { Unavailable } from '../store/shared.js';
import { type Client, isClustered, type Link } from './link.js';

const COPIES = 3;
/** JetStream's error codes for "not clustered", "insufficient resources" and "no suitable peers". */
const TOO_MANY_COPIES = [10074, 10023, 10005];

interface StreamSpec {
  readonly name: string;
  create(client: Client, copies: number): Promise<unknown>;
  /** Returns the changes that an existing stream needs, if any. */
  revise?(config: StreamConfig): Partial<StreamConfig> | undefined;
}

export function apiCodeOf(error: unknown): number | undefined {
  if (error instanceof JetStreamApiError) return error.code;
  return error instanceof Error && error.cause ? apiCodeOf(error.cause) : undefined;
}

/** The error for a stream that is so damaged that the server cannot read even the messages that it stores now. */
export function unreadable(stream: string): Unavailable {
  return new Unavailable(
    `NATS cannot read the damaged stream ${stream}. Check the server's disk. Then restore the stream, or delete it to go on without what it held`,
  );
}

/** Wraps `Link.use` so that the stream is created on first use, and checked again after any failure. */
export function provisioned(link: Link, spec: StreamSpec): Link['use'] {
  let ready: Promise<void> | undefined;
  return (work) =>
    link.use(async (client) => {
      try {
        ready ??= ensureStream(link, client, spec);
        await ready;
        return await work(client);
      } catch (error) {
        ready = undefined;
        throw /malformed or corrupt/.test(messageOf(error)) ? unreadable(spec.name) : error;
      }
    });
}

/** Like `provisioned`, for a key-value bucket. It keeps `history` messages of each key in a cluster, and otherwise one. */
export function provisionedBucket(link: Link, name: string, ttlMs: number, history: number): Link['use'] {
  return provisioned(link, {
    name: `KV_${name}`,
    create: (client, replicas) =>
      new Kvm(client.jetStream).create(name, {
        ...{ replicas, ttl: ttlMs, allow_direct: false },
        history: isClustered(client) ? history : 1,
      }),
    revise: ({ max_age }) => (max_age > 0 && max_age < nanos(ttlMs) ? { max_age: nanos(ttlMs) } : undefined),
  });
}

/** NATS allows few characters in a key, so the others are escaped as hex between `=` signs. */
export function subjectOf(bucket: string, key: string): string {
  return `$KV.${bucket}.${key.replace(/[^\w/-]/gu, (character) => `=${Buffer.from(character).toString('hex')}=`)}`;
}

async function ensureStream(link: Link, client: Client, { name, create, revise }: StreamSpec): Promise<void> {
  const { streams } = client.manager;
  const found = await streams.info(name).catch((error) => {
    if (apiCodeOf(error) !== JetStreamApiCodes.StreamNotFound) throw error;
  });
  const revision = found && revise?.(found.config);
  if (revision) await streams.update(name, revision);

  const minCopies = found ? found.config.num_replicas + 1 : 1;
  let copies = isClustered(client) ? COPIES : 1;
  for (; copies >= minCopies; copies--) {
    try {
      await (found ? streams.update(name, { num_replicas: copies }) : create(client, copies));
      break;
    } catch (error) {
      if (!found && (copies === 1 || !TOO_MANY_COPIES.includes(apiCodeOf(error) ?? 0))) throw error;
    }
  }
  if (isClustered(client) && copies < COPIES)
    link.warn('copies', `NATS has room for only ${copies} of ${COPIES} copies of ${name}. The next start tries again`);
}
