import type { Host } from '../component/host.js';
import type { Config, LoadOptions } from '../config/load.js';
import { formatFinding } from '../config/source.js';
import { printable } from '../exporters/console.js';
import { SetupError } from '../lib/errors.js';
import { findConfig } from './config-file.js';
import { processHost } from './host.js';

// What the commands that work on files have in common.

export function warn(message: string): void {
  console.error(`warning: ${printable(message)}`);
}

/** Prints the config's warnings, and throws for its errors. */
export async function offlineConfig(named: string | undefined, options: LoadOptions = {}): Promise<Config> {
  const { config, findings } = await findConfig(named, { ...options, offline: true });
  if (!config) throw new SetupError(findings.map(formatFinding).join('\n'));
  for (const finding of findings) console.error(formatFinding(finding));
  return config;
}

/** Logs as plain warnings. With `json`, an exporter that prints does so to stderr, so that stdout stays one document. With `stop`, the first signal aborts that. */
export function offlineHost({ json }: { readonly json?: boolean | undefined } = {}, stop?: AbortController): Host {
  const logWarning = (_: unknown, message: string) => warn(message);
  let stoppedAt: number | undefined;
  const onSignal = () => {
    stoppedAt ??= performance.now();
    // npm passes on a Ctrl-C that the terminal has already sent, so only a later one is a second.
    // Exiting, unlike dying of the signal, ends the processes that user code runs in.
    if (!stop || performance.now() - stoppedAt > 1000) process.exit(2);
    if (!stop.signal.aborted) warn('Stopping, and scoring the runs that have finished. Another signal ends it at once');
    stop.abort();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, onSignal);
  return {
    ...processHost(),
    log: { info() {}, warn: logWarning, error: logWarning },
    stdout: json ? process.stderr : process.stdout,
  };
}
