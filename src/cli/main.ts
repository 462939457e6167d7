#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { SetupError } from '../lib/errors.js';
import { checkCommands, datasetCommands } from './commands/datasets.js';
import { experimentCommands, suiteCommands } from './commands/experiments.js';
import { resultCommands } from './commands/results.js';
import { serviceCommands } from './commands/service.js';
import { setupCommands } from './commands/setup.js';
import { addPlatform } from './platforms/commands.js';
import { langfuse } from './platforms/langfuse.js';
import { langsmith } from './platforms/langsmith.js';

const COULD_NOT_RUN = 2;

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<string, string>;
const program = new Command('evalcol')
  .description(description ?? '')
  .version(version ?? '')
  // So that a command can have a --version of its own.
  .enablePositionalOptions()
  .showHelpAfterError()
  .exitOverride();

for (const addCommands of [
  setupCommands,
  serviceCommands,
  checkCommands,
  resultCommands,
  experimentCommands,
  datasetCommands,
  suiteCommands,
])
  addCommands(program);
addPlatform(program, langfuse);
addPlatform(program, langsmith);

// A reader that goes away is reported by the write that fails. Unhandled, the event would end the process.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : COULD_NOT_RUN;
  if (!(error instanceof CommanderError)) console.error(error instanceof SetupError ? error.message : error);
}
// After a fault, sockets and timers may still be open. Output gets a moment to drain first.
setTimeout(() => process.exit(), 1000).unref();
