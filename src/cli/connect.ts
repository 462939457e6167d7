import type { Exporter } from '../component/exporter.js';
import type { Config } from '../config/load.js';
import { messageOf } from '../lib/errors.js';
import { createComponents } from '../pipelines/components.js';
import { MemoryState } from '../store/memory-state.js';
import { processHost } from './host.js';

export interface Connection {
  /** Such as `exporters.langfuse`. */
  readonly path: string;
  readonly ok: boolean;
  /** The error, or else any warnings. */
  readonly messages: readonly string[];
}

/** Has each component that has a `check` try its credentials. Nothing is stored, locally or in a backend. */
export async function tryConnections(config: Config): Promise<Connection[]> {
  const { pipelines, processors, channels } = createComponents(config, processHost('warn'), new MemoryState());
  const checks = [
    ...[...processors].map(([id, each]) => [`processors.${id}`, each.check] as const),
    ...channels
      .filter(({ id, exporter }) => id === exporter)
      .map(({ id, channel }) => [`exporters.${id}`, (channel as Exporter).check?.bind(channel)] as const),
  ];
  const tried = checks.flatMap(
    ([path, check]) =>
      check?.().then(
        (messages) => ({ path, ok: true, messages }),
        (error) => ({ path, ok: false, messages: [messageOf(error)] }),
      ) ?? [],
  );
  return Promise.all(tried).finally(() => pipelines.close());
}
