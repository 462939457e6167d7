import { JetStreamApiCodes, JetStreamApiError, type StreamConfig } from '@nats-io/jetstream';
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
        throw error;
      }
    });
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
