import { type Command, Option } from 'commander';
import {
  CONFIG_OPTION,
  DATASET_OPTION,
  exitWith,
  PLATFORM,
  wholeNumber,
  withInputOptions,
  withPublishOptions,
  withResultOptions,
} from './options.js';

const serverOption = () =>
  new Option('--server <url>', 'the Postgres server for test databases (default: SQLite files)').env(
    'EVALCOL_TEST_SERVER',
  );

function withSeedOptions(command: Command): Command {
  return command
    .option('--seeds <directory>', "the directory of a suite's seed files (default: seeds, beside the suite)")
    .option('--tables <file>', "a map from each table to its key (default: the built-in one for the suite's service)")
    .option('--schema <file>', 'SQL that creates the tables, as an alternative to --tables')
    .addOption(serverOption());
}

const gather = (value: string, earlier: readonly string[] = []) => [...earlier, value];

export function experimentCommands(program: Command): void {
  const experiment = program
    .command('experiment')
    .description('run an agent over a dataset, collect its spans, and score it')
    .argument('<dataset>', 'a file, langfuse:NAME or langsmith:NAME')
    .argument('[command...]', 'after --, an agent that reads a question on stdin and prints its answer')
    .option(...CONFIG_OPTION)
    .optionsGroup('The agent:')
    .option('--module <file>', 'a JavaScript or TypeScript function, as FILE or FILE#export')
    .option('--url <url>', 'a server that takes the inputs as a JSON POST')
    .option('--header <header>', 'for --url, as "Name: value". May be repeated', gather)
    .option('--json-input', "give a command the inputs as JSON, in place of the question's text")
    .option('--concurrency <runs>', 'how many runs may be in flight at once', wholeNumber, 1)
    .option('--repetitions <runs>', 'how many times to run each example', wholeNumber, 1)
    .option('--timeout <duration>', 'the time limit for one run', '2m')
    .option('--listen <host:port>', "the address on which to receive the agent's spans (default: a free port)")
    .addOption(new Option('--protocol <name>', "the agent's OTLP protocol").choices(['http', 'grpc']).default('http'))
    .optionsGroup('The dataset:')
    .option('--dataset-version <version>', "use a platform's dataset as of this time, or of this LangSmith tag")
    .option('--suite', 'read the file as an Agent Diff suite, and give each run a fresh database');
  withInputOptions(withSeedOptions(experiment))
    .optionsGroup('The results:')
    .option('--prefix <text>', "the prefix of the experiment's name (default: the dataset's name)")
    .option('--summary <file>', 'a function that scores the whole experiment, as FILE#export. May be repeated', gather);
  withPublishOptions(withResultOptions(experiment)).action(async (dataset, command, options) =>
    exitWith((await import('../experiment.js')).experiment(dataset, command, options)),
  );

  program
    .command('publish')
    .description('send a result to Langfuse or LangSmith as an experiment')
    .argument('<directory>', 'a results directory that eval or experiment wrote')
    .requiredOption('--to <platform>', PLATFORM)
    .option(...DATASET_OPTION)
    .option(...CONFIG_OPTION)
    .option('--json', 'print what was published as JSON')
    .action(async (directory, options) => exitWith((await import('../publish.js')).publishResult(directory, options)));
}

export function suiteCommands(program: Command): void {
  const suite = program.command('suite').description("list an Agent Diff suite's tests, and make their databases");
  suite
    .command('list')
    .description('check a suite, and list its tests')
    .argument('<file>', 'the suite file')
    .option('--json', 'print each test in full, as a line of JSON')
    .action(async (file, options) => (await import('../suite.js')).list(file, options));
  withSeedOptions(suite.command('create'))
    .description("create a database from a test's seed, and print its name or path")
    .argument('<file>', 'the suite file')
    .argument('<test>', "the test's id")
    .action(async (file, test, options) => (await import('../suite.js')).create(file, test, options));
  suite
    .command('drop')
    .description('delete a database that "suite create" made')
    .argument('<database>', 'the name or path that "suite create" printed')
    .addOption(serverOption())
    .action(async (name, options) =>
      (await import('../../databases/suites/test-database.js')).dropTestDatabase(name, options),
    );
}
