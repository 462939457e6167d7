import { type Command, InvalidArgumentError } from 'commander';
import type { Assignment } from '../../offline/score-and-report.js';

export const CONFIG_OPTION = [
  '-c, --config <file>',
  'the config file (default: ./evalcol.yaml, else the built-in config)',
] as const;

export const CONNECTION_OPTION = [
  '-c, --config <file>',
  "use the credentials of this config's exporter (default: ./evalcol.yaml, else environment variables)",
] as const;

/** Sets the exit code to a command's result. Commands are imported on demand, so each loads only its own libraries. */
export async function exitWith(command: Promise<number>): Promise<void> {
  process.exitCode = await command;
}

/** Adds the flags of every command that reads a file of rows. They are parsed into `ReadOptions`. */
export function withReadOptions(command: Command): Command {
  return command
    .option(
      '--format <name>',
      'the input format: otlp, jaeger, tempo, phoenix, spans, langfuse, langsmith, langgraph, openai, anthropic, examples, rows, csv, or the path of your own adapter (default: detected)',
    )
    .option('--input-field <path>', 'the column or field that holds the input, such as data.question')
    .option('--output-field <path>', 'the column or field that holds the output')
    .option('--context-field <path>', 'the column or field that holds the retrieved documents');
}

/** Adds the flags of every command that reads files of rows or traces. They are parsed into `InputOptions`. */
export function withInputOptions(command: Command): Command {
  return withReadOptions(command)
    .option('--progress', 'show progress on stderr, even for small files')
    .option('--no-progress', 'never show progress')
    .hook('preAction', async () => {
      const progress = command.getOptionValue('progress');
      if (progress === false) return;
      const { progressBars } = await import('../progress-bar.js');
      command.setOptionValue('startTask', progressBars(progress === true));
    });
}

/** The flags that `withResultOptions` adds. They can be spread into the options of `scoreAndReport`. */
export interface ResultOptions extends Pick<Assignment, 'gate' | 'junit' | 'passK' | 'export' | 'exportTimeout'> {
  readonly out: string;
  readonly sample: boolean;
  readonly json?: boolean;
}

/** Adds the flags of every command that makes a scorecard. */
export function withResultOptions(command: Command): Command {
  return command
    .option('-o, --out <directory>', 'where to write the rows, the scores and the scorecard', nonEmptyPath, 'results')
    .option('--gate', 'score every row, and exit 1 if a threshold is missed or nothing was scored')
    .option('--junit <file>', 'also write the verdicts as JUnit XML', nonEmptyPath)
    .option(
      '--pass-k <k>',
      'for repeated cases, report pass^k: the chance that k runs all pass (default: 2)',
      wholeNumber,
    )
    .option('--export', "send the scores through the config's exporters, onto existing traces")
    .option(
      '--export-timeout <seconds>',
      'give up on an exporter that delivers nothing for this long (default: 60)',
      (text) => wholeNumber(text) * 1000,
    )
    .option('--no-sample', "score every row, ignoring each evaluator's sample setting")
    .option('--json', 'print the scorecard as JSON');
}

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Expected a whole number from 1 up.');
  return Number(text);
}

/** An unset variable in a script expands to an empty path, which would otherwise mean the working directory. */
export function nonEmptyPath(path: string): string {
  if (path === '') throw new InvalidArgumentError('Expected a path.');
  return path;
}

export interface PublishFlags {
  readonly config?: string | undefined;
  readonly publish?: string | undefined;
  readonly dataset?: string | undefined;
  readonly metadata?: Readonly<Record<string, string>> | undefined;
}

export const PLATFORM = 'langfuse, langsmith, or the id of a Langfuse or LangSmith exporter in the config';
export const DATASET_OPTION = [
  '--dataset <name>',
  "the platform's dataset to attach the experiment to (default: the name of the scored data)",
] as const;

export function withPublishOptions(command: Command): Command {
  return command
    .option('--publish <platform>', `also send the result to a platform as an experiment: ${PLATFORM}`)
    .option(...DATASET_OPTION)
    .option('--metadata <key=value>', 'saved with the result, such as framework=langgraph. May be repeated', addPair);
}

function addPair(text: string, earlier: Readonly<Record<string, string>> = {}): Record<string, string> {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Expected a name, "=" and a value.');
  return { ...earlier, [text.slice(0, at).trim()]: text.slice(at + 1).trim() };
}
