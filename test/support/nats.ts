import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect, nkeys } from '@nats-io/transport-node';
import { expect, onTestFinished, vi } from 'vitest';
import { temporaryDirectory } from './files.js';
import { freePort } from './postgres.js';

/** Debian installs the server in a directory that is only on root's PATH. */
const PROGRAM = existsSync('/usr/sbin/nats-server') ? '/usr/sbin/nats-server' : 'nats-server';

/** Starts a real NATS server with JetStream, on loopback. `settings` are merged into its config. */
export async function startNats(settings = {}) {
  const directory = temporaryDirectory();
  const port = await freePort();
  const config = { listen: `127.0.0.1:${port}`, jetstream: { store_dir: join(directory, 'data') }, ...settings };
  writeFileSync(join(directory, 'nats.conf'), JSON.stringify(config, null, 1));
  let child = null;
  const server = {
    name: settings.server_name,
    url: `nats://127.0.0.1:${port}`,
    async start() {
      child = spawn(PROGRAM, ['-c', join(directory, 'nats.conf')], { stdio: ['ignore', 'ignore', 'pipe'] });
      let log = '';
      child.stderr.on('data', (chunk) => {
        log += chunk;
      });
      await once(child, 'spawn');
      await vi.waitFor(() => log.includes('Server is ready') || Promise.reject(new Error(log)), 60_000);
    },
    async kill(signal = 'SIGKILL') {
      if (child.exitCode === null && child.signalCode === null && child.kill(signal)) await once(child, 'close');
    },
    /** The server's threads keep answering for a moment after SIGSTOP. Only Linux shows when they have stopped. */
    async freeze() {
      child.kill('SIGSTOP');
      if (process.platform !== 'linux') return;
      await vi.waitFor(() => expect(readFileSync(`/proc/${child.pid}/stat`, 'utf8')).toContain(') T '), 10_000);
    },
    directory: join(directory, 'data'),
    wipe: () => rmSync(join(directory, 'data'), { recursive: true }),
  };
  await server.start();
  onTestFinished(() => server.kill());
  return server;
}

/** Starts a cluster of three servers, and waits until it can create a stream with three replicas. */
export async function startNatsCluster() {
  const routes = [await freePort(), await freePort(), await freePort()].map((port) => `127.0.0.1:${port}`);
  const servers = [];
  for (const [index, listen] of routes.entries()) {
    const cluster = { name: 'test', listen, routes: routes.map((each) => `nats://${each}`) };
    servers.push(await startNats({ server_name: `node-${index}`, cluster }));
  }
  const probeThreeReplicas = () =>
    withManager(servers, async ({ streams }) => {
      await streams.add({ name: 'probe', num_replicas: 3 });
      await streams.delete('probe');
    });
  await vi.waitFor(probeThreeReplicas, { timeout: 60_000, interval: 250 });
  return servers;
}

export async function withManager(servers, use) {
  const connection = await connect({ servers: [servers].flat().map(({ url }) => url) });
  try {
    return await use(await jetstreamManager(connection));
  } finally {
    await connection.close();
  }
}

export const streamsOf = (servers) => withManager(servers, ({ streams }) => streams.list().next());

/** Returns the settings of a server that authenticates by JWT, and the text of a `.creds` file for it. */
export function operatorMode() {
  const [operator, system, account, user] = [
    nkeys.createOperator(),
    nkeys.createAccount(),
    nkeys.createAccount(),
    nkeys.createUser(),
  ];
  const base64 = (value) => Buffer.from(value).toString('base64url');
  const jwt = (issuer, subject, nats) => {
    const claims = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), iat: 1, nats: { version: 2, ...nats } };
    const signed = [{ typ: 'JWT', alg: 'ed25519-nkey' }, claims].map((part) => base64(JSON.stringify(part))).join('.');
    return `${signed}.${base64(issuer.sign(Buffer.from(signed)))}`;
  };
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = { ...unlimited, conn: -1, disk_storage: -1, mem_storage: -1, streams: -1, consumer: -1 };
  const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`;
  return {
    settings: {
      operator: jwt(operator, operator, { type: 'operator' }),
      system_account: system.getPublicKey(),
      resolver: 'MEMORY',
      resolver_preload: {
        [system.getPublicKey()]: jwt(operator, system, { type: 'account' }),
        [account.getPublicKey()]: jwt(operator, account, { type: 'account', limits }),
      },
    },
    credentials: [
      block('NATS USER JWT', jwt(account, user, { type: 'user', ...unlimited })),
      block('USER NKEY SEED', Buffer.from(user.getSeed()).toString()),
    ].join('\n'),
  };
}
