import { type Command, InvalidArgumentError, Option } from 'commander';
import {
  CONFIG_OPTION,
  exitWith,
  nonEmptyPath,
  wholeNumber,
  withInputOptions,
  withPublishOptions,
  withResultOptions,
} from './options.js';

const DRY_RUN_OPTION = ['--dry-run', "print the judges' prompts and their cost, without calling any judge"] as const;

export function resultCommands(program: Command): void {
  withPublishOptions(withResultOptions(withInputOptions(program.command('eval'))))
    .description('score datasets and recorded OTLP with the processors of a config')
    .argument('<file...>', 'datasets, logs or traces, in any format that --format names')
    .option(...CONFIG_OPTION)
    .option('--title <text>', "the scorecard's heading (default: the first file's name)")
    .option(...DRY_RUN_OPTION)
    .action(async (files, options) => exitWith((await import('../eval.js')).evalFiles(files, options)));

  program
    .command('compare')
    .description('show what changed between two results, and whether it is a regression')
    .argument('<baseline>', 'the earlier results: a directory, or a scorecard.json')
    .argument('<current>', 'the later results')
    .addOption(new Option('--gate', 'exit 1 on a regression').conflicts('dryRun'))
    .addOption(
      new Option('--by <field>', 'the field by which rows are paired').choices(['id', 'case_id']).default('id'),
    )
    .option('--show <rows>', 'how many newly failing and newly passing rows to list per evaluator', wholeNumber, 20)
    .option('--markdown <file>', 'also write the comparison as Markdown', nonEmptyPath)
    .option('--json', 'print the comparison as JSON')
    .option('--judge <name>', 'ask this judge from the config which answer of each pair is better')
    .option(...CONFIG_OPTION)
    .option('--criteria <text>', 'tell the judge what makes an answer better')
    .option('--max-pairs <pairs>', 'the maximum number of pairs to judge, chosen at random', wholeNumber, 200)
    .option('--seed <text>', 'the random seed for choosing pairs and ordering their answers', '0')
    .option(...DRY_RUN_OPTION)
    .action(async (baseline, current, options) =>
      exitWith((await import('../compare.js')).compare(baseline, current, options)),
    );

  withInputOptions(program.command('calibrate'))
    .description("measure how well a judge's verdicts agree with people's labels")
    .argument('<file...>', 'files to score, as for eval, or one results directory, in which case no judge is called')
    .option(...CONFIG_OPTION)
    .option('--evaluator <names>', 'comma-separated evaluators to calibrate (default: all that use a judge)', list)
    .option('--label <name>', "the labels' column (default: human_label) or annotation (default: the score's name)")
    .option('--langfuse', "take the labels from Langfuse's annotation scores")
    .option('--exporter <id>', 'the Langfuse exporter whose credentials to use, if the config has several')
    .option('--pass <labels>', 'extra labels that mean a pass, separated by commas', list)
    .option('--fail <labels>', 'extra labels that mean a failure, separated by commas', list)
    .option('--pass-at <rating>', 'the lowest numeric label that means a pass', numberWithin(-Infinity, Infinity))
    .option(
      '--min-kappa <kappa>',
      "the agreement (Cohen's kappa) at which a judge is trusted",
      numberWithin(0, 1),
      0.85,
    )
    .addOption(new Option('--gate', 'exit 1 unless every judge is trusted').conflicts('dryRun'))
    .option('--show <rows>', 'how many disagreements to list for each judge', wholeNumber, 50)
    .option(...DRY_RUN_OPTION)
    .option('--json', 'print the calibration as JSON')
    .action(async (files, options) => exitWith((await import('../calibrate.js')).calibrate(files, options)));
}

function list(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...text.split(',').map((each) => each.trim())];
}

function numberWithin(min: number, max: number) {
  return (text: string): number => {
    const number = text.trim() === '' ? Number.NaN : Number(text);
    if (number >= min && number <= max) return number;
    throw new InvalidArgumentError(`Expected a number${Number.isFinite(max) ? ` from ${min} to ${max}` : ''}.`);
  };
}
