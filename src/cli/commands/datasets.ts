import type { Command } from 'commander';
import {
  CONFIG_OPTION,
  CONNECTION_OPTION,
  exitWith,
  PLATFORM,
  wholeNumber,
  withInputOptions,
  withReadOptions,
} from './options.js';

export function checkCommands(program: Command): void {
  withInputOptions(program.command('validate'))
    .description('report every mistake in a config file, or in datasets')
    .argument('[dataset...]', 'datasets to check for invalid rows, and for rows with no answer key')
    .option('--strict', 'also fail if a row has no answer key')
    .option(...CONFIG_OPTION)
    .option('--connect', "also test the credentials of the config's platforms and OTLP backends")
    .option('--json', 'print the findings as JSON')
    .action(async (files, options) => exitWith((await import('../validate.js')).validate(files, options)));
}

export function datasetCommands(program: Command): void {
  withInputOptions(program.command('bootstrap'))
    .description('draft a dataset from traces or logs, with each answer key left to fill in')
    .argument('[file...]', 'traces, logs or datasets, in any format that eval reads')
    .option('--from <file...>', 'input files, as an alternative to the arguments')
    .option('-o, --out <file>', 'the dataset to write: JSON lines, or CSV if it ends in .csv', 'dataset.jsonl')
    .option('--dimension <type>', 'draft answer keys for one type of evaluator, such as safety or grounding')
    .option('--reference', 'use the trajectory of each run that had no error as its answer key')
    .option('--limit <rows>', 'the maximum number of rows to draft', wholeNumber)
    .option('--id-prefix <text>', "the prefix of each row's id", 'bootstrap')
    .option(...CONFIG_OPTION)
    .option('--no-redact', "do not apply the config's redact processors")
    .option('--force', 'replace the output file if it exists')
    .option('--json', 'print the counts as JSON')
    .action(async (files, options) => (await import('../bootstrap.js')).bootstrap(files, options));

  program
    .command('integrate')
    .description('show how to capture runs from the tool that you use, and what to run on them')
    .argument('[name]', 'the guide to show (see --list)')
    .option('--list', 'list the guides')
    .option('-o, --out <file>', 'write the guide to this file, as Markdown')
    .option('--force', 'replace the output file if it exists')
    .option('--json', 'print the list or the guide as JSON')
    .action(async (name, options) => (await import('../integrate.js')).integrate(name, options));

  const datasets = program.command('datasets').description('share datasets with Langfuse and LangSmith');
  withReadOptions(datasets.command('push'))
    .description('upload a dataset. Pushing it again creates no duplicates')
    .argument('<file>', 'rows as JSONL, JSON, CSV or YAML, or a log of model calls')
    .requiredOption('--to <platform>', PLATFORM)
    .option('--name <dataset>', "the dataset's name on the platform (default: the file's name)")
    .option(...CONNECTION_OPTION)
    .option('--json', 'print the counts as JSON')
    .action(async (file, options) => exitWith((await import('../platforms/push.js')).push(file, options)));
}
