import { fileURLToPath } from 'node:url';
import type { Launcher } from './child.js';

export interface ModuleEntry {
  readonly path: string;
  readonly name: string;
  readonly signature: 'auto' | 'row' | 'langsmith' | 'agentbridge' | 'agent';
}

/** The path goes through the package's root, so that the built script is also found when running from `src/`. */
const SCRIPT = fileURLToPath(new URL('../../dist/user-code/module-main.js', import.meta.url));
const HEAP_MEGABYTES = 1024;

/** Workers are processes, because a thread that runs out of memory or hangs in native code would take evalcol down. */
export function moduleWorkers(entry: ModuleEntry, directory: string, env?: NodeJS.ProcessEnv): Launcher {
  const command = [process.execPath, `--max-old-space-size=${HEAP_MEGABYTES}`, SCRIPT, JSON.stringify(entry)];
  return { command, cwd: directory, announces: true, env };
}
