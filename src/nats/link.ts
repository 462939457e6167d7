import { readFile } from 'node:fs/promises';
import { type JetStreamClient, type JetStreamManager, jetstream, jetstreamManager } from '@nats-io/jetstream';
import {
  type Authenticator,
  AuthorizationError,
  connect,
  credsAuthenticator,
  type NatsConnection,
} from '@nats-io/transport-node';
import { type Host, occasionalWarnings } from '../component/host.js';
import { codeOf, messageOf, SetupError } from '../lib/errors.js';
import type { Secret } from '../lib/secret.js';
import { Unavailable } from '../store/shared.js';

/** This is short, because an OTLP sender that waits for our reply is not sending the rest of its trace. */
export const TIMEOUT_MS = 2000;
const RECONNECT_AFTER_MS = 250;
/** The space reserved in each message for its headers. */
const HEADER_BYTES = 1024;
const MAX_PART_BYTES = 512 * 1024;

interface NatsSettings {
  readonly servers: readonly string[];
  readonly user?: string | undefined;
  readonly password?: Secret | undefined;
  readonly token?: Secret | undefined;
  readonly credentials_file?: string | undefined;
  readonly tls?: Readonly<Partial<Record<'ca_file' | 'cert_file' | 'key_file', string | undefined>>> | undefined;
}

export interface Client {
  readonly connection: NatsConnection;
  readonly jetStream: JetStreamClient;
  readonly manager: JetStreamManager;
}

/** The process's connection to NATS. It is opened on first use, and reopened whenever it is lost. */
export class Link {
  readonly host: Host;
  readonly warn: ReturnType<typeof occasionalWarnings>;
  readonly #settings: NatsSettings;
  readonly #resolvePath: (path: string) => string;
  #isClosed = false;
  #client: Promise<Client> | undefined;
  #failedAt: number | undefined;
  #isDown = false;

  constructor(settings: NatsSettings, resolvePath: (path: string) => string, host: Host) {
    this.#settings = settings;
    this.#resolvePath = resolvePath;
    this.host = host;
    this.warn = occasionalWarnings(host);
  }

  /** Throws on a permanent error, such as bad credentials. If the server is unreachable, this only logs a warning. */
  async check(): Promise<void> {
    await this.use(async () => {}).catch((error) => {
      if (error.cause instanceof SetupError) throw error.cause;
      this.host.log.warn({}, `${messageOf(error)}. evalcol will retry until NATS answers`);
    });
  }

  /** Runs `work` with the connected client. Every failure is thrown as `Unavailable`, with its cause. */
  async use<Result>(work: (client: Client) => Promise<Result>): Promise<Result> {
    try {
      if (this.#isClosed) throw new Error('evalcol is stopping');
      const client = await this.#connected();
      // While disconnected, the NATS client would buffer messages without limit.
      if (this.#isDown) throw new Error('the connection is lost');
      return await work(client);
    } catch (error) {
      throw error instanceof Unavailable ? error : new Unavailable(`NATS: ${describe(error)}`, { cause: error });
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#client?.then(({ connection }) => connection.close()).catch(() => {});
  }

  #connected(): Promise<Client> {
    const { clock } = this.host;
    if (this.#failedAt !== undefined && clock.now() - this.#failedAt >= RECONNECT_AFTER_MS)
      this.#client = this.#failedAt = undefined;
    this.#client ??= this.#connect().catch((error) => {
      this.#failedAt = clock.now();
      throw asSetupError(error) ?? error;
    });
    return this.#client;
  }

  async #connect(): Promise<Client> {
    const { servers, user, password, token, credentials_file } = this.#settings;
    const tls = this.#settings.tls ?? (servers.some((each) => /^tls:/i.test(each)) ? {} : undefined);
    const pathOf = (file: string | undefined) => file && this.#resolvePath(file);
    const connection = await connect({
      name: 'evalcol',
      servers: servers.map((each) => each.replace(/^\w+:\/\/|\/$/g, '')),
      user,
      pass: password?.reveal(),
      token: token?.reveal(),
      authenticator: credentials_file ? await readCredentials(this.#resolvePath(credentials_file)) : undefined,
      ...(tls && {
        tls: { caFile: pathOf(tls.ca_file), certFile: pathOf(tls.cert_file), keyFile: pathOf(tls.key_file) },
      }),
      timeout: TIMEOUT_MS,
      pingInterval: TIMEOUT_MS,
      maxReconnectAttempts: -1,
      reconnectTimeWait: RECONNECT_AFTER_MS,
      ignoreAuthErrorAbort: true,
      noAsyncTraces: true,
    });
    if (!connection.info?.jetstream) {
      await connection.close();
      throw new SetupError('The NATS server has no JetStream. Start it with "nats-server -js"');
    }
    this.#isDown = false;
    void this.#watch(connection);
    return {
      connection,
      jetStream: jetstream(connection, { timeout: TIMEOUT_MS }),
      manager: await jetstreamManager(connection, { timeout: TIMEOUT_MS, checkAPI: false }),
    };
  }

  async #watch(connection: NatsConnection): Promise<void> {
    for await (const { type } of connection.status())
      if (type === 'disconnect' || type === 'reconnect') this.#isDown = type === 'disconnect';
    this.#client = undefined;
  }
}

/** Splits bytes into parts that fit the server's message size limit. Returns at least one part. */
export function inParts({ connection }: Client, bytes: Buffer): Buffer[] {
  const size = Math.min(MAX_PART_BYTES, (connection.info?.max_payload ?? Infinity) - HEADER_BYTES);
  const count = Math.max(1, Math.ceil(bytes.length / size));
  return Array.from({ length: count }, (_, index) => bytes.subarray(index * size, (index + 1) * size));
}

export const isClustered = ({ connection }: Client) => Boolean(connection.info?.cluster);

export const asBuffer = ({ buffer, byteOffset, length }: Uint8Array) => Buffer.from(buffer, byteOffset, length);

async function readCredentials(file: string): Promise<Authenticator> {
  // The client's parser requires every line, including the last, to end in a bare line feed.
  const authenticator = credsAuthenticator(Buffer.from(`${await readFile(file, 'utf8')}\n`.replaceAll('\r', '')));
  try {
    authenticator();
    return authenticator;
  } catch {
    throw new SetupError(`${file} (service.cluster.nats.credentials_file) does not hold a JWT and an NKey seed`);
  }
}

function asSetupError(error: unknown): SetupError | undefined {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  if (error instanceof AuthorizationError)
    return new SetupError(
      'NATS refused the credentials of service.cluster.nats, or requires credentials that are not set',
    );
  if (/CERT|SSL|TLS|VERIFY/.test(String(codeOf(cause))) || /\btls\b/i.test(messageOf(error)))
    return new SetupError(`Cannot use TLS with NATS (service.cluster.nats.tls): ${messageOf(error)}`);
  return undefined;
}

function describe(error: unknown): string {
  const message = messageOf(error);
  if (/insufficient|resource limits/.test(message))
    return `${message}. Give JetStream more room (max_file_store), or lower service.storage.max_size, which it reserves`;
  // The client reports "not enabled" for any stream that has no leader.
  return /^timeout$|not enabled$|no responders/.test(message) ? 'JetStream does not answer' : message;
}
