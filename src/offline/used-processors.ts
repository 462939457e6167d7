import type { Config } from '../config/load.js';

/** Returns the processors that at least one pipeline lists. */
export function usedProcessors({ processors, pipelines }: Config): Config['processors'] {
  return processors.filter(({ id }) => pipelines.some((pipeline) => pipeline.processors.includes(id)));
}
