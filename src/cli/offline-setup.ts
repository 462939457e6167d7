import type { Host } from '../component/host.js';
import type { Config, LoadOptions } from '../config/load.js';
import { formatFinding } from '../config/source.js';
import { printable } from '../exporters/console.js';
import { requireConfig } from './config-file.js';
import { processHost } from './host.js';

// Setup shared by the commands that work on files.

export function warn(message: string): void {
  console.error(`warning: ${printable(message)}`);
}

const logWarning = (_: unknown, message: string) => warn(message);

/** A log that prints warnings and errors as plain lines, and drops everything else. */
export const WARNING_LOG: Host['log'] = { info() {}, warn: logWarning, error: logWarning };

/** Loads the config for scoring files. Prints its warnings, and throws if it has errors. */
export async function offlineConfig(named: string | undefined, options: LoadOptions = {}): Promise<Config> {
  const { config, findings } = await requireConfig(named, { ...options, offline: true });
  for (const finding of findings) console.error(formatFinding(finding));
  return config;
}

/**
 * With `json`, exporters print to stderr, so that stdout holds one JSON document. A signal exits the process, except
 * that with `stop` the first signal only aborts that controller.
 */
export function offlineHost({ json }: { readonly json?: boolean | undefined } = {}, stop?: AbortController): Host {
  let stoppedAt: number | undefined;
  const onSignal = () => {
    stoppedAt ??= performance.now();
    // npm forwards a Ctrl-C that the terminal already sent, so signals within a second of the first count as one.
    // Unlike being killed by the signal, `process.exit` also ends the child processes that run user code.
    if (!stop || performance.now() - stoppedAt > 1000) process.exit(2);
    if (!stop.signal.aborted) warn('Stopping, and scoring the runs that have finished. Another signal ends it at once');
    stop.abort();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, onSignal);
  return { ...processHost(), log: WARNING_LOG, stdout: json ? process.stderr : process.stdout };
}
