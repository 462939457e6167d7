import { readFileSync } from 'node:fs';
import type { Host } from '../component/host.js';
import type { Consumer } from '../component/receiver.js';
import type { Config } from '../config/load.js';
import { revealedJson } from '../lib/secret.js';
import { receiverContext } from '../receivers/context.js';

export type Urls = Readonly<Record<string, Readonly<Record<string, string>>>>;

/** The receivers of a config, listening. */
export interface Listeners {
  readonly urls: Urls;
  /** Whether another config has the same receivers, settings and certificates, so that a reload can keep these. */
  matches(config: Config): boolean;
  stop(): Promise<void>;
}

const inUse = ({ receivers, pipelines }: Config) =>
  receivers.filter(({ id }) => pipelines.some((each) => each.receivers.includes(id)));

export async function listen(
  config: Config,
  host: Host,
  consumerFor: (receiver: string) => Consumer,
): Promise<Listeners> {
  const { resolvePath } = config;
  const receivers = inUse(config).map(({ id, name, definition, config: settings }) => {
    const context = receiverContext(host, { id, name, resolvePath });
    return { id, receiver: definition.create(settings, context) };
  });
  const stop = async () => void (await Promise.all(receivers.map(({ receiver }) => receiver.stop())));
  try {
    const urls: Record<string, Urls[string]> = {};
    for (const { id, receiver } of receivers) urls[id] = await receiver.start(consumerFor(id));
    const own = fingerprint(config);
    return { urls, stop, matches: (other) => fingerprint(other) === own };
  } catch (error) {
    await stop();
    throw error;
  }
}

function fingerprint(config: Config): string {
  const parts = inUse(config).map(({ id, definition, config: settings }) => [
    id,
    settings,
    definition
      .resources?.(settings)
      .map((each) => 'reads' in each && readFileSync(config.resolvePath(each.reads), 'base64')),
  ]);
  return revealedJson(parts);
}
