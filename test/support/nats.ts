import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { onTestFinished, vi } from 'vitest';
import { temporaryDirectory } from './files.js';
import { freePort } from './postgres.js';

/** Debian puts it where only root's PATH looks. */
const PROGRAM = existsSync('/usr/sbin/nats-server') ? '/usr/sbin/nats-server' : 'nats-server';

/** A real server with JetStream, on loopback. `settings` are more of its config. */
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
    async kill() {
      if (child.exitCode === null && child.signalCode === null && child.kill('SIGKILL')) await once(child, 'close');
    },
    signal: (name) => child.kill(name),
    wipe: () => rmSync(join(directory, 'data'), { recursive: true }),
  };
  await server.start();
  onTestFinished(server.kill);
  return server;
}

/** Three of them as one cluster, once it has a leader and all are its peers. */
export async function startNatsCluster() {
  const routes = [await freePort(), await freePort(), await freePort()].map((port) => `127.0.0.1:${port}`);
  const servers = [];
  for (const [index, listen] of routes.entries()) {
    const cluster = { name: 'test', listen, routes: routes.map((each) => `nats://${each}`) };
    servers.push(await startNats({ server_name: `node-${index}`, cluster }));
  }
  const tryThreeCopies = () =>
    managing(servers, async ({ streams }) => {
      await streams.add({ name: 'probe', num_replicas: 3 });
      await streams.delete('probe');
    });
  await vi.waitFor(tryThreeCopies, { timeout: 60_000, interval: 250 });
  return servers;
}

export async function managing(servers, use) {
  const connection = await connect({ servers: [servers].flat().map(({ url }) => url) });
  try {
    return await use(await jetstreamManager(connection));
  } finally {
    await connection.close();
  }
}

export const streamsOf = (servers) => managing(servers, ({ streams }) => streams.list().next());
