import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { existingFile } from '../datasets/file-setting.js';
import { defineSlowEvaluator } from './define.js';
import { ownCodeSettings, ownCodeWork } from './own-code.js';

const PYTHON_RUNNER = fileURLToPath(new URL('../../python/evalcol_runner.py', import.meta.url));

export const processEvaluator = defineSlowEvaluator({
  type: 'process',
  summary:
    'Scores with a Python function, or with a program in any language that reads and writes JSON lines. See [Your own code](../own-code.md).',
  scoreType: 'numeric',
  config: z
    .strictObject({
      command: z
        .array(z.string())
        .min(1)
        .optional()
        .describe(
          "The program and its arguments, run with no shell in the config file's directory. With `python`, this is the interpreter, by default `[python3]`.",
        ),
      python: existingFile.optional().describe('A Python file that defines the function to call.'),
      function: z.string().min(1).default('evaluator').describe('The name of the function in the `python` file.'),
      ...ownCodeSettings,
    })
    .refine(({ command, python }) => command ?? python, 'give a command, or a python file'),
  examples: [
    { python: 'checks.py', function: 'correctness' },
    { command: ['ruby', 'check.rb'], concurrency: 4 },
  ],
  evidence: ({ reads, tolerates }) => ({ reads, tolerates }),
  slowWork(config, context) {
    const { command = ['python3'], python } = config;
    const whole = python === undefined ? command : [...command, PYTHON_RUNNER, python, config.function];
    return ownCodeWork(
      { command: whole, cwd: context.resolvePath('.'), announces: python !== undefined },
      config,
      context,
    );
  },
});
