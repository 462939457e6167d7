// This file is loaded before evalcol, and adds four processors. `trap` and `budget_trap` crash the process on a trace that
// says "poison". `slow` passes every row from a lane. `throttle` limits the rate of scoring until SIGUSR2.

import { setTimeout as sleep } from 'node:timers/promises';
import { concatMap, identity } from 'rxjs';
import { z } from 'zod';
import { builtIn, defineEvaluator, defineProcessor, defineSlowEvaluator } from '../../../dist/index.js';

function crashOn(text) {
  if (text?.includes('poison')) process.abort();
  return { value: true, passed: true };
}

let isUnthrottled = false;
process.on('SIGUSR2', () => {
  isUnthrottled = true;
});

const about = (type, shape = {}) => ({ type, summary: type, config: z.strictObject(shape), examples: [{}] });
const evaluate = (row) => crashOn(row.output);

builtIn.processors.push(
  defineEvaluator({ ...about('trap'), scoreType: 'boolean', evaluate }),
  defineSlowEvaluator({
    ...about('slow'),
    scoreType: 'boolean',
    slowWork: () => ({
      concurrency: 4,
      quota: 2 ** 30,
      evaluate: async () => [{ value: true, passed: true }],
      close: async () => {},
    }),
  }),
  defineProcessor({
    ...about('budget_trap'),
    role: 'monitor',
    create: (_, { name }) => ({
      operator: () => identity,
      budget: {
        ...{ name, unit: 'usd', limit: 1, warnAt: [], expireAfter: 1e9, covers: () => true, labelOf: () => 'all' },
        keyOf: ({ user_id }) => crashOn(user_id) && 'all',
      },
    }),
  }),
  defineProcessor({
    ...about('throttle', { per_second: z.number() }),
    create: ({ per_second }) => ({
      operator: () => concatMap((runs) => sleep(isUnthrottled ? 0 : (1000 * runs.length) / per_second, runs)),
    }),
  }),
);
