import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import type { ComponentContext } from '../../component/definition.js';
import { wait } from '../../component/settings.js';
import type { TaskResult, Tasks } from '../../databases/worker.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import { moduleWorkers } from '../../user-code/module.js';
import { Pool } from '../../user-code/pool.js';
import { queueSettings } from '../own-code.js';

export const laneSettings = {
  timeout: wait
    .prefault('30s')
    .describe("The time limit for one read, or one row's patterns with lookarounds. Then the score is an error."),
  concurrency: z
    .int()
    .positive()
    .max(64)
    .default(2)
    .describe('How many rows are checked at once. Each uses its own connection.'),
  queue: queueSettings,
};

/** The path goes through the package's root, so that it also resolves when this file runs from `src/`. */
const path = fileURLToPath(new URL('../../../dist/databases/worker.js', import.meta.url));

export type RunTask = <Task extends keyof Tasks>(
  task: Task,
  ...given: Parameters<Tasks[Task]>
) => ReturnType<Tasks[Task]>;

/** Runs tasks in worker processes, which start on first use. The caller limits how many tasks run at once. */
export function stateWorkers({ clock, resolvePath }: ComponentContext, timeout: number) {
  const launcher = moduleWorkers({ path, name: 'perform', signature: 'row' }, resolvePath('.'));
  // The pool waits longer than the database does, because the database's own timeout message is clearer.
  const pool = new Pool(launcher, clock, timeout + 3000);
  const run = async (...given: unknown[]) => {
    const answer = (await pool.call({ arguments: given })) as TaskResult;
    if ('value' in answer) return answer.value;
    throw 'skipped' in answer ? new Inconclusive(answer.skipped) : new Error(answer.error);
  };
  return { run: run as RunTask, close: () => pool.close() };
}
