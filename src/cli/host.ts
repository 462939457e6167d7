import { pino } from 'pino';
import { Metrics } from '../admin/metrics.js';
import type { Host } from '../component/host.js';
import { systemClock } from '../lib/clock.js';

/** Writes a log line to stderr: as plain text on a terminal, and otherwise as JSON. */
function writeLog(line: string): void {
  if (!process.stderr.isTTY) return void process.stderr.write(line);
  const { time, level, msg } = JSON.parse(line) as { time: string; level: string; msg: string };
  process.stderr.write(`${new Date(time).toTimeString().slice(0, 8)} ${level.padEnd(5)} ${msg}\n`);
}

export type ProcessHost = Host & { readonly counters: Metrics };

/** Returns a host with the real clock, log, counters and stdout. */
export function processHost(level: 'info' | 'warn' = 'info'): ProcessHost {
  const options = {
    level,
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  return {
    clock: systemClock,
    log: pino(options, { write: writeLog }),
    counters: new Metrics(),
    stdout: process.stdout,
  };
}

/** Resolves at the first SIGINT or SIGTERM. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    // Later signals are ignored, because npm forwards a Ctrl-C that the terminal already sent. Shutdown has a timeout.
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => resolve());
  });
}
