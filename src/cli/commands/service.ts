import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { CONFIG_OPTION, exitWith } from './common.js';

/** `require` loads these hundreds of modules a quarter sooner than `import`, which reads each on another thread. */
async function loadService(): Promise<typeof import('../run.js')> {
  return process.features.require_module ? createRequire(import.meta.url)('../run.js') : import('../run.js');
}

export function serviceCommands(program: Command): void {
  program
    .command('run')
    .description('receive spans, score them and deliver the scores')
    .option(...CONFIG_OPTION)
    .action(async (options) => exitWith((await loadService()).run(options)));
  program
    .command('demo')
    .description('score a sample agent, with no key or account')
    .option('--keep', 'stay up afterwards, with sample traffic in the dashboard')
    .action(async (options) => exitWith((await import('../demo/demo.js')).demo(options)));
  program
    .command('explain')
    .description('ask the running service what each evaluator and exporter did with a trace, and why')
    .argument('<trace-id>', '32 hex digits')
    .option(...CONFIG_OPTION)
    .option('--json', 'print the result as JSON')
    .action(async (id, options) => exitWith((await import('../explain.js')).explain(id, options)));

  const outbox = program.command('outbox').description('list undelivered and rejected records, and retry the rejected');
  for (const [action, summary] of [
    ['list', 'what is waiting, and what was rejected and why'],
    ['retry', 'queue the rejected records again'],
    ['discard', 'delete the rejected records'],
  ] as const) {
    outbox
      .command(action, { isDefault: action === 'list' })
      .description(summary)
      .argument('[exporter]', 'only those of this exporter')
      .option(...CONFIG_OPTION)
      .option('--json', 'print the result as JSON')
      .action(async (exporter, options) => exitWith((await import('../outbox.js')).outbox(action, exporter, options)));
  }
}
