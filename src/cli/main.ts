#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { SetupError } from '../lib/errors.js';
import { checkCommands, datasetCommands } from './commands/datasets.js';
import { experimentCommands, suiteCommands } from './commands/experiments.js';
import { priceCommands } from './commands/prices.js';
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
  // This lets a subcommand have its own --version.
  .enablePositionalOptions()
  .showHelpAfterError()
  .exitOverride();

setupCommands(program);
serviceCommands(program);
priceCommands(program);
checkCommands(program);
resultCommands(program);
experimentCommands(program);
datasetCommands(program);
suiteCommands(program);
addPlatform(program, langfuse);
addPlatform(program, langsmith);

// A closed pipe is reported by the write that fails. Without a listener, its error event would crash the process.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : COULD_NOT_RUN;
  if (!(error instanceof CommanderError)) console.error(error instanceof SetupError ? error.message : error);
}
// After an error, open sockets and timers may keep the process alive. Exit anyway, once output has had time to drain.
setTimeout(() => process.exit(), 1000).unref();
