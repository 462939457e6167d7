import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import type { ComponentContext } from '../../component/definition.js';
import { wait } from '../../component/settings.js';
import type { Answer, Tasks } from '../../databases/worker.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import { moduleWorkers } from '../../user-code/module.js';
import { Pool } from '../../user-code/pool.js';
import { queueSettings } from '../own-code.js';

export const laneSettings = {
  timeout: wait
    .prefault('30s')
    .describe('For one read, or one row of patterns with lookarounds. The score is then an error.'),
  concurrency: z
    .int()
    .positive()
    .max(64)
    .default(2)
    .describe('How many rows are checked at once, each with a connection.'),
  queue: queueSettings,
};

/** By way of the package's root, so that it is found from the sources too. */
const path = fileURLToPath(new URL('../../dist/databases/worker.js', import.meta.url));

export interface Workers {
  run<Task extends keyof Tasks>(task: Task, ...given: Parameters<Tasks[Task]>): ReturnType<Tasks[Task]>;
  close(): Promise<void>;
}

/** Processes that are started when first needed. The caller limits how many tasks run at once. */
export function stateWorkers({ clock, resolvePath }: ComponentContext, timeout: number): Workers {
  // A moment more than the database gets, whose own word on a timeout is the clearer.
  const pool = new Pool(
    moduleWorkers({ path, name: 'perform', signature: 'row' }, resolvePath('.')),
    clock,
    timeout + 3000,
  );
  const run = async (...given: unknown[]) => {
    const answer = (await pool.call({ arguments: given })) as Answer;
    if ('value' in answer) return answer.value;
    throw 'skipped' in answer ? new Inconclusive(answer.skipped) : new Error(answer.error);
  };
  return { run: run as Workers['run'], close: () => pool.close() };
}
