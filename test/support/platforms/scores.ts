import { z } from 'zod';
import { builtIn, defineEvaluator } from '../../../src/index.js';
import { startTestService } from '../service.js';
import { agent } from '../spans.js';

/** Returns the verdict that the run's output holds as JSON, so that a test can ask for any score. */
const told = defineEvaluator({
  type: 'told',
  summary: '',
  scoreType: 'numeric',
  config: z.strictObject({}),
  examples: [],
  evaluate: ({ output }) => JSON.parse(output),
});
const registry = { ...builtIn, processors: [...builtIn.processors, told] };

export const runWith = (trace, verdict, options) => agent(1, { trace, input: 'Hello', output: verdict, ...options });

export const startScoring = (sections, options) =>
  startTestService({ processors: { told: {} }, ...sections }, { registry, ...options });
