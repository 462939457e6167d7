import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { onTestFinished, vi } from 'vitest';
import { temporaryDirectory } from '../files.js';
import { MAIN, writeConfig } from '../process.js';
import { sender } from '../service.js';
import { scaled } from './scale.js';

/** These tests do not measure time. The timeout only ends a test that would otherwise hang. */
const WAIT_TIMEOUT_MS = scaled(120_000, 900_000);
vi.setConfig({ testTimeout: scaled(300_000, 3_600_000) });
export const eventually = (check) => vi.waitFor(check, { timeout: WAIT_TIMEOUT_MS, interval: 100 });

export function configured(sections) {
  const directory = temporaryDirectory();
  writeConfig(directory, sections);
  return directory;
}

/**
 * Spawns `evalcol run` on the config in `directory`. `ready` resolves to undefined if the process exits during startup.
 * `within` is a wrapper command, `preload` is a file in this folder to import first, and `date` is the initial date.
 */
export function launch(directory, { within = [], preload, date, flags = [], env } = {}) {
  const imports = [preload, date && 'moved-clock.js'].filter(Boolean);
  const [program, ...args] = [
    ...within,
    process.execPath,
    ...flags,
    ...imports.map((file) => `--import=${new URL(file, import.meta.url)}`),
    MAIN,
    'run',
  ];
  const child = spawn(program, args, {
    cwd: directory,
    env: { PATH: process.env.PATH, START_DATE: date, ...env },
    stdio: ['ignore', 'ignore', 'pipe', date ? 'ipc' : 'ignore'],
  });
  const ended = once(child, 'close').then(([code, signal]) => code ?? signal);
  const log = [];
  const handle = {
    pid: child.pid,
    log,
    /** Resolves to the exit code, or to the signal that ended the process. */
    ended,
    hasEnded: () => child.exitCode !== null || child.signalCode !== null,
    end(signal) {
      child.kill(signal);
      return ended;
    },
    async setDate(to) {
      child.send(to);
      await once(child, 'message');
    },
  };
  onTestFinished(() => handle.end('SIGKILL'));
  const ready = new Promise((resolve) => {
    void ended.then(() => resolve(undefined));
    createInterface({ input: child.stderr }).on('line', (line) => {
      log.push(line);
      if (!line.includes('"receivers"')) return;
      const { receivers, admin } = JSON.parse(line);
      resolve({ ...handle, ...sender(receivers.otlp.http), urls: receivers.otlp, ...adminAt(admin) });
    });
  });
  return { ...handle, ready };
}

export async function start(directory, options) {
  const { ready, log } = launch(directory, options);
  return (await ready) ?? Promise.reject(new Error(`evalcol did not start:\n${log.join('\n')}`));
}

export function adminAt(admin) {
  /** Scrapes once, and returns a function that sums a metric's series with the given labels. */
  const metrics = async () => {
    const lines = (await (await fetch(`${admin}/metrics`)).text()).split('\n');
    return (name, labels = {}) =>
      lines
        .filter((line) => new RegExp(`^(evalcol_)?${name}[{ ]`).test(line))
        .filter((line) => Object.entries(labels).every(([label, value]) => line.includes(`${label}="${value}"`)))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  };
  return {
    admin,
    metrics,
    get: async (path) => (await fetch(admin + path)).json(),
    /** Waits until these gauges are zero in one scrape. */
    idle: (gauges = ['open_traces', 'stored_bytes', 'rows_pending', 'backlog_records']) =>
      eventually(async () => {
        const read = await metrics();
        const busy = gauges.filter((name) => read(name) > 0);
        if (busy.length > 0) throw new Error(`Not idle: ${busy.map((name) => `${name} is ${read(name)}`)}`);
        return read;
      }),
  };
}
