import { randomBytes } from 'node:crypto';
import type { Config } from '../../config/load.js';
import { stateDiff } from '../../evaluators/state/state-diff.js';
import type { Fields } from '../../lib/json.js';
import { experimentFile, pathsOf, StagedFiles } from '../output.js';
import { type Assignment, type Report, scoreAndReport } from '../score-and-report.js';
import { type Case, CaseCollector, type Summary } from './cases.js';
import { type ExampleSource, loadExamples } from './examples.js';
import { type Functions, summarizer, withFunctions } from './functions.js';
import { runTrials, type TrialOptions } from './run-trials.js';
import type { StartTarget } from './targets/target.js';

interface ExperimentPlan extends TrialOptions, Omit<Assignment, 'inputs' | 'title' | 'onUpdates' | 'summarize'> {
  readonly target: StartTarget;
  readonly data: ExampleSource;
  readonly evaluators?: Functions | undefined;
  readonly summaries?: Functions | undefined;
  /** The start of the experiment's name. Defaults to the dataset's name. */
  readonly prefix?: string | undefined;
}

export interface Experiment extends Report {
  readonly name: string;
  readonly summary: Summary;
  readonly cases: readonly Case[];
}

/** Runs an agent over a dataset, and scores what it did. */
export async function runExperiment(plan: ExperimentPlan): Promise<Experiment> {
  const { host, out, concurrency, timeout, repetitions } = plan;
  const { source, examples, warnings } = await loadExamples(plan.data, plan.config.formats);
  const isSuite = examples.some(({ createDatabase }) => createDatabase);
  const baseConfig = isSuite ? withStateDiff(plan.config) : plan.config;
  const config = withFunctions(baseConfig, plan.evaluators ?? [], concurrency, timeout);
  const summarize = summarizer(plan.summaries ?? [], timeout);
  const reportFile = out && experimentFile(out);
  // Opening the output files now finds an unwritable path before any money is spent on the agent.
  await (await StagedFiles.open([...pathsOf(plan), ...(reportFile ? [reportFile] : [])])).discard();

  const { trials, inputs } = await runTrials(plan.target, examples, config, host, plan);
  const collector = new CaseCollector(trials);
  const name = `${plan.prefix ?? source.dataset}-${randomBytes(4).toString('hex')}`;
  const metadata: Fields = { ...plan.metadata, ...source, experiment: name, repetitions };
  const report = await scoreAndReport({
    ...plan,
    config,
    title: name,
    metadata,
    inputs: { ...inputs, warnings: [...warnings, ...inputs.warnings] },
    onUpdates: (updates) => collector.add(updates),
    summarize: () => summarize(collector.cases()),
  });

  const [summary, cases] = [collector.summary(), collector.cases()];
  if (!reportFile) return { ...report, name, summary, cases };
  const drafts = await StagedFiles.open([reportFile]);
  await drafts.append(
    reportFile,
    `${JSON.stringify({ name, metadata, summary, cases: cases.map(shortCase) }, null, 2)}\n`,
  );
  return { ...report, name, summary, cases, files: [...report.files, ...(await drafts.publish())] };
}

/** Shortens a case for `experiment.json`. The full row and scores are in `rows.jsonl` and `scores.jsonl`. */
function shortCase({ row: { id, trace_id, input, output }, scores, ...rest }: Case): Fields {
  return {
    ...rest,
    row_id: id,
    trace_id,
    input,
    output,
    scores: scores.map(({ name, status, value, passed, comment }) => ({ name, status, value, passed, comment })),
  };
}

function withStateDiff(config: Config): Config {
  return config.processors.some(({ definition }) => definition.type === 'state_diff')
    ? config
    : withFunctions(config, [stateDiff], 1, 0);
}
