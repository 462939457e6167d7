import { randomBytes } from 'node:crypto';
import type { Config } from '../../config/load.js';
import { stateDiff } from '../../evaluators/state/state-diff.js';
import type { Fields } from '../../lib/json.js';
import { Drafts, experimentFile, pathsOf } from '../output.js';
import { type Assignment, type Report, scoreAndReport } from '../score-and-report.js';
import { type Case, CaseBook, type Summary } from './cases.js';
import { type Data, loadExamples } from './examples.js';
import { type Functions, summarizer, withFunctions } from './functions.js';
import { runTrials, type TrialOptions } from './run-trials.js';
import type { StartTarget } from './targets/target.js';

export interface ExperimentPlan extends TrialOptions, Omit<Assignment, 'inputs' | 'title' | 'onUpdates' | 'summarize'> {
  readonly target: StartTarget;
  readonly data: Data;
  readonly evaluators?: Functions | undefined;
  readonly summaries?: Functions | undefined;
  /** The start of the experiment's name. If unset, the dataset's. */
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
  const { source, examples, warnings } = await loadExamples(plan.data);
  const isSuite = examples.some(({ createDatabase }) => createDatabase);
  const config = withFunctions(
    isSuite ? withStateDiff(plan.config) : plan.config,
    plan.evaluators ?? [],
    concurrency,
    timeout,
  );
  const summarize = summarizer(plan.summaries ?? [], timeout);
  const reportFile = out && experimentFile(out);
  // A place that cannot be written is found before the agent has cost anything.
  await (await Drafts.open([...pathsOf(plan), ...(reportFile ? [reportFile] : [])])).discard();

  const { trials, inputs } = await runTrials(plan.target, examples, config, host, plan);
  const book = new CaseBook(trials);
  const name = `${plan.prefix ?? source.dataset}-${randomBytes(4).toString('hex')}`;
  const metadata: Fields = { ...plan.metadata, ...source, experiment: name, repetitions };
  const report = await scoreAndReport({
    ...plan,
    config,
    title: name,
    metadata,
    inputs: { ...inputs, warnings: [...warnings, ...inputs.warnings] },
    onUpdates: (updates) => book.add(updates),
    summarize: () => summarize(book.cases()),
  });

  const [summary, cases] = [book.summary(), book.cases()];
  if (!reportFile) return { ...report, name, summary, cases };
  const drafts = await Drafts.open([reportFile]);
  await drafts.append(reportFile, `${JSON.stringify({ name, metadata, summary, cases: cases.map(brief) }, null, 2)}\n`);
  return { ...report, name, summary, cases, files: [...report.files, ...(await drafts.publish())] };
}

/** The whole row and its scores are in the files beside it. */
function brief({ row: { id, trace_id, input, output }, scores, ...rest }: Case): Fields {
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
