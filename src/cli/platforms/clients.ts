import type { z } from 'zod';
import { ConfigExcerpt } from '../../config/excerpt.js';
import { scoreConfigIds } from '../../exporters/langfuse/score-configs.js';
import { SetupError } from '../../lib/errors.js';
import { DEFAULT_RETRY_POLICY, readClientOptions } from '../../platforms/connection.js';
import type { PlatformClient } from '../../platforms/hosts.js';
import { LangfuseClient } from '../../platforms/langfuse/client.js';
import { langfuseConnection } from '../../platforms/langfuse/connection.js';
import { LangSmithClient } from '../../platforms/langsmith/client.js';
import { langSmithConnection } from '../../platforms/langsmith/connection.js';
import { locateConfig } from '../config-file.js';
import type { ConnectionFlags } from './commands.js';

const retryPolicy = {
  ...DEFAULT_RETRY_POLICY,
  onRetry: (reason: string, ms: number) =>
    process.stderr.write(`${reason}. Trying again in ${Math.ceil(ms / 1000)}s\n`),
};

/** Reads some settings of the config's exporter. Returns undefined if the config has no exporter of that type. */
function settingsOf<Shape extends z.ZodRawShape>(config: string | undefined, exporter: string, shape: Shape) {
  const excerpt = new ConfigExcerpt(locateConfig(config).file);
  const id = excerpt.findExporter(exporter);
  return id === undefined ? undefined : excerpt.read(['exporters', id], shape);
}

/** Returns the connection settings of the config's exporter, or else those in the platform's environment variables. */
function connectionOf<Shape extends z.ZodRawShape>(type: string, shape: Shape, flags: ConnectionFlags) {
  const { config, exporter = type } = flags;
  if (exporter.split('/')[0] !== type)
    throw new SetupError(`--exporter takes the id of a ${type} exporter, such as ${type}/eu`);
  return settingsOf(config, exporter, shape) ?? readClientOptions(shape, {})[0];
}

export function langfuseClient(flags: ConnectionFlags): LangfuseClient {
  return new LangfuseClient(connectionOf('langfuse', langfuseConnection, flags), retryPolicy);
}

export function langSmithClient(flags: ConnectionFlags): LangSmithClient {
  return new LangSmithClient(connectionOf('langsmith', langSmithConnection, flags), retryPolicy);
}

/** `exporter` is a platform's name, or the id of its exporter. */
export function platformClient(flags: ConnectionFlags): PlatformClient {
  const type = flags.exporter?.split('/')[0];
  if (type === 'langfuse') return langfuseClient(flags);
  if (type === 'langsmith') return langSmithClient(flags);
  throw new SetupError(`"${flags.exporter}" is not a platform. Use langfuse, langsmith, or their exporter's id`);
}

export function scoreConfigsOf({ config, exporter = 'langfuse' }: ConnectionFlags): Record<string, string> {
  return settingsOf(config, exporter, { score_configs: scoreConfigIds })?.score_configs ?? {};
}
