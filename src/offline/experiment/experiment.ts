import { randomBytes } from 'node:crypto';
import { stateDiff } from '../../evaluators/state/state-diff.js';
import { stringifyJson } from '../../lib/exact-json.js';
import type { Fields } from '../../lib/json.js';
import type { Run } from '../../model/run.js';
import { experimentFile, pathsOf, StagedFiles } from '../output.js';
import { type Assignment, type Report, scoreAndReport } from '../score-and-report.js';
import { type Case, casesOf, type Summary, summaryOf } from './cases.js';
import { type ExampleSource, loadExamples } from './examples.js';
import { type Functions, summarizer, withFunctions } from './functions.js';
import { runTrials, type TrialOptions } from './run-trials.js';

interface ExperimentPlan extends TrialOptions, Omit<Assignment, 'inputs' | 'title' | 'onUpdates' | 'summarize'> {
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
  const { out, timeout, repetitions } = plan;
  const { source, examples, warnings } = await loadExamples(plan.data, plan.config.formats);
  const isSuite = examples.some(({ createDatabase }) => createDatabase);
  const hasStateDiff = plan.config.processors.some(({ definition }) => definition.type === 'state_diff');
  const baseConfig = withFunctions(plan.config, isSuite && !hasStateDiff ? [stateDiff] : [], plan);
  const config = withFunctions(baseConfig, plan.evaluators ?? [], plan);
  const summarize = summarizer(plan.summaries ?? [], timeout);
  const reportFile = out && experimentFile(out);
  // Opening the output files now finds an unwritable path before any money is spent on the agent.
  await (await StagedFiles.open([...pathsOf(plan), ...(reportFile ? [reportFile] : [])])).discard();

  const { trials, inputs } = await runTrials(examples, { ...plan, config });
  const runs: Run[] = [];
  const name = `${plan.prefix ?? source.dataset}-${randomBytes(4).toString('hex')}`;
  const metadata: Fields = { ...plan.metadata, ...source, experiment: name, repetitions };
  const report = await scoreAndReport({
    ...plan,
    config,
    title: name,
    metadata,
    inputs: { ...inputs, warnings: [...warnings, ...inputs.warnings] },
    onUpdates: (updates) => void runs.push(...updates),
    summarize: () => summarize(casesOf(trials, runs)),
  });

  const [summary, cases] = [summaryOf(trials, runs), casesOf(trials, runs)];
  if (!reportFile) return { ...report, name, summary, cases };
  const drafts = await StagedFiles.open([reportFile]);
  const contents = { name, metadata, summary, cases: cases.map(shortCase) };
  await drafts.append(reportFile, `${stringifyJson(contents, null, 2)}\n`);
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
