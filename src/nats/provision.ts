import { JetStreamApiCodes, JetStreamApiError, type StreamConfig } from '@nats-io/jetstream';
import { type Client, isClustered, type Link } from './link.js';

const COPIES = 3;
/** Too few servers: there is no cluster, too little room, or no suitable peer. */
const TOO_MANY_COPIES = [10074, 10023, 10005];

export interface Provision {
  readonly name: string;
  create(client: Client, copies: number): Promise<unknown>;
  /** What to change in a stream that is there already. */
  revise?(config: StreamConfig): Partial<StreamConfig> | undefined;
}

export function apiCodeOf(error: unknown): number | undefined {
  if (error instanceof JetStreamApiError) return error.code;
  return error instanceof Error && error.cause ? apiCodeOf(error.cause) : undefined;
}

/** `Link.use` for one stream, which is made when first needed, and again if it has gone. */
export function provisioned(link: Link, provision: Provision): Link['use'] {
  let isThere: Promise<void> | undefined;
  return (work) =>
    link.use(async (client) => {
      try {
        isThere ??= provide(link, client, provision);
        await isThere;
        return await work(client);
      } catch (error) {
        isThere = undefined;
        throw error;
      }
    });
}

async function provide(link: Link, client: Client, { name, create, revise }: Provision): Promise<void> {
  const { streams } = client.manager;
  const found = await streams.info(name).catch((error) => {
    if (apiCodeOf(error) !== JetStreamApiCodes.StreamNotFound) throw error;
  });
  const revision = found && revise?.(found.config);
  if (revision) await streams.update(name, revision);

  const least = found ? found.config.num_replicas + 1 : 1;
  let copies = isClustered(client) ? COPIES : 1;
  for (; copies >= least; copies--) {
    try {
      await (found ? streams.update(name, { num_replicas: copies }) : create(client, copies));
      break;
    } catch (error) {
      if (!found && (copies === 1 || !TOO_MANY_COPIES.includes(apiCodeOf(error) ?? 0))) throw error;
    }
  }
  if (isClustered(client) && copies < COPIES)
    link.warn(
      'copies',
      `NATS has room for only ${copies} of the ${COPIES} copies of ${name}. The next start asks again`,
    );
}
