import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { CONFIG_OPTION } from './options.js';

/** `require` loads the service's hundreds of modules in 25% less time than `import`, which reads them off-thread. */
async function loadService(): Promise<typeof import('../run.js')> {
  return process.features.require_module ? createRequire(import.meta.url)('../run.js') : import('../run.js');
}

export function serviceCommands(program: Command): void {
  program
    .command('run')
    .description('receive spans, score them and deliver the scores')
    .option(...CONFIG_OPTION)
    .action(async (options) => (await loadService()).run(options));
  program
    .command('demo')
    .description('score a sample agent, with no key or account')
    .option('--keep', 'keep running afterwards, with sample traffic in the dashboard')
    .action(async (options) => (await import('../demo/demo.js')).demo(options));
  program
    .command('explain')
    .description('ask the running service what each evaluator and exporter did with a trace, and why')
    .argument('<trace-id>', 'the trace id, as 32 hex digits')
    .option(...CONFIG_OPTION)
    .option('--json', 'print the result as JSON')
    .action(async (id, options) => (await import('../explain.js')).explain(id, options));

  const outbox = program.command('outbox').description('list undelivered records, and retry or discard rejected ones');
  for (const [action, summary] of [
    ['list', 'show what is waiting, and what was rejected and why'],
    ['retry', 'queue the rejected records again'],
    ['discard', 'delete the rejected records'],
  ] as const) {
    outbox
      .command(action, { isDefault: action === 'list' })
      .description(summary)
      .argument('[exporter]', "only this exporter's records")
      .option(...CONFIG_OPTION)
      .option('--json', 'print the result as JSON')
      .action(async (exporter, options) => (await import('../outbox.js')).outbox(action, exporter, options));
  }
}
