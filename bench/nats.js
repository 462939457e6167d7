import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { usageReader } from './usage.js';

const PROGRAM = existsSync('/usr/sbin/nats-server') ? '/usr/sbin/nats-server' : 'nats-server';

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts `count` JetStream servers on loopback, as one cluster if there are several. */
export async function startNats(count) {
  const routes = [];
  while (routes.length < count) routes.push(`nats://127.0.0.1:${await freePort()}`);
  const start = async (route, index) => {
    const [directory, port] = [await mkdtemp(join(tmpdir(), 'evalcol-bench-nats-')), await freePort()];
    const cluster = [
      '--name',
      `node-${index}`,
      '--cluster_name',
      'bench',
      '--cluster',
      route,
      '--routes',
      routes.join(),
    ];
    const flags = ['-js', '-sd', directory, '-a', '127.0.0.1', '-p', port, ...(count > 1 ? cluster : [])];
    const child = spawn(PROGRAM, flags, { stdio: ['ignore', 'ignore', 'pipe'] });
    const isReady = count > 1 ? /metadata leader|new JetStream cluster leader/i : /Server is ready/;
    await new Promise((resolve, reject) => {
      child.once('error', () => reject(new Error('this case needs nats-server')));
      createInterface({ input: child.stderr }).on('line', (line) => isReady.test(line) && resolve());
    });
    return {
      url: `nats://127.0.0.1:${port}`,
      usage: usageReader(child.pid),
      async stop() {
        if (child.kill('SIGKILL')) await once(child, 'exit');
        await rm(directory, { recursive: true, force: true });
      },
    };
  };
  return Promise.all(routes.map(start));
}
