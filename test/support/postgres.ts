import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { vi } from 'vitest';

const DEBIAN = '/usr/lib/postgresql';

function program(name) {
  const version = existsSync(DEBIAN) && readdirSync(DEBIAN).find((each) => existsSync(join(DEBIAN, each, 'bin', name)));
  return version ? join(DEBIAN, version, 'bin', name) : name;
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Runs statements on a connection of their own, and returns the rows of the last one. */
export async function sql(url, text, values) {
  const client = new pg.Client({ connectionString: url });
  await client.connect();
  try {
    return [await client.query(text, values)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

/** Starts a real server in a temporary directory. Postgres refuses to run as root, so root runs it as `nobody`. */
export async function startPostgres() {
  const directory = mkdtempSync(join(tmpdir(), 'evalcol-postgres-'));
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  if (user.uid) chownSync(directory, user.uid, user.gid);
  const options = { ...user, cwd: directory, stdio: 'ignore' };
  execFileSync(
    program('initdb'),
    ['-D', 'data', '-U', 'owner', '-A', 'trust', '-E', 'UTF8', '--no-locale', '-N'],
    options,
  );
  const port = await freePort();
  const server = spawn(program('postgres'), ['-D', 'data', '-h', '127.0.0.1', '-p', port, '-k', '', '-F'], options);
  const urlOf = (database) => `postgres://owner:hunter2@127.0.0.1:${port}/${database}`;
  await vi.waitFor(() => sql(urlOf('postgres'), 'SELECT 1'), 60_000);
  let databases = 0;
  return {
    url: urlOf('postgres'),
    /** Creates a database, runs these scripts in it, and returns its URL. */
    async create(...scripts) {
      const url = urlOf(`test_${++databases}`);
      await sql(urlOf('postgres'), `CREATE DATABASE test_${databases}`);
      for (const script of scripts) await sql(url, script);
      return url;
    },
    async stop() {
      server.kill('SIGINT');
      await once(server, 'exit');
      rmSync(directory, { recursive: true });
    },
  };
}
