import { z } from 'zod';
import { existingFile } from '../datasets/file-setting.js';
import { moduleWorkers } from '../user-code/module.js';
import { defineSlowEvaluator } from './define.js';
import { ownCodeSettings, ownCodeWork } from './own-code.js';

export const moduleEvaluator = defineSlowEvaluator({
  type: 'module',
  summary:
    'Scores with your own JavaScript or TypeScript function, in a worker process. See [Your own code](../own-code.md).',
  scoreType: 'numeric',
  config: z.strictObject({
    path: existingFile.describe('The file that exports the function. It can import your own packages.'),
    function: z
      .string()
      .min(1)
      .default('default')
      .describe('The export to call. Not needed if the file exports only one function.'),
    signature: z
      .enum(['auto', 'row', 'langsmith', 'agentbridge'])
      .default('auto')
      .describe(
        "What the function takes: `row` is `(row, options)`, `langsmith` is `(run, example)` and `agentbridge` is `(example, result)`. `auto` chooses by the parameters' names.",
      ),
    ...ownCodeSettings,
  }),
  examples: [{ path: 'checks.ts', function: 'isPolite', timeout: '5s' }],
  evidence: ({ reads, tolerates }) => ({ reads, tolerates }),
  slowWork(config, context) {
    const entry = { path: config.path, name: config.function, signature: config.signature };
    return ownCodeWork(moduleWorkers(entry, context.resolvePath('.')), config, context);
  },
});
