import type { Config } from '../config/load.js';
import { messageOf } from '../lib/errors.js';
import { createComponents } from '../pipelines/components.js';
import { MemoryState } from '../store/memory-state.js';
import { processHost } from './host.js';

export interface Connection {
  /** Such as `exporters.langfuse`. */
  readonly path: string;
  readonly ok: boolean;
  /** The fault, or else warnings. */
  readonly messages: readonly string[];
}

/** Asks each component that can to try its credentials. Nothing is stored, here or there. */
export async function tryConnections(config: Config): Promise<Connection[]> {
  const { pipelines, processors, exporters } = createComponents(config, processHost('warn'), new MemoryState());
  const checks = [
    ...[...processors].map(
      ([id, each]) => [`processors.${id}`, each.stage === 'process' ? each.check : undefined] as const,
    ),
    ...exporters.map(({ id, component }) => [`exporters.${id}`, component.check?.bind(component)] as const),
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
