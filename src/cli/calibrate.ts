import { SetupError } from '../lib/errors.js';
import { Calibrator, type EvaluatorRef } from '../offline/calibrate/calibration.js';
import {
  calibrationConfig,
  chooseEvaluators,
  evaluatorsOfConfig,
  evaluatorsOfResult,
} from '../offline/calibrate/evaluators.js';
import { columnLabels, type LabelRules, type Labels, langfuseLabels } from '../offline/calibrate/labels.js';
import { describeCalibration } from '../offline/calibrate/wording.js';
import { type InputOptions, readInputs } from '../offline/inputs.js';
import { isResultsDirectory, SavedResult } from '../offline/saved-result.js';
import { scoreAndReport } from '../offline/score-and-report.js';
import { factLine, judgeCost } from '../offline/scorecard/wording.js';
import { dryRunInputs } from './dry-run.js';
import { offlineConfig, offlineHost, warn } from './offline-setup.js';
import { langfuseClient } from './platforms/clients.js';
import { printSummary } from './terminal.js';

export interface CalibrateOptions extends InputOptions, LabelRules {
  readonly config?: string;
  readonly evaluator?: readonly string[];
  readonly label?: string;
  readonly langfuse?: boolean;
  readonly exporter?: string;
  readonly minKappa: number;
  readonly show: number;
  readonly gate?: boolean;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

const DEFAULT_COLUMN = 'human_label';

export function calibrate(paths: readonly string[], options: CalibrateOptions): Promise<number> {
  const [first = ''] = paths;
  return paths.length === 1 && isResultsDirectory(first)
    ? calibrateSaved(first, options)
    : calibrateFiles(paths, options);
}

async function calibrateSaved(directory: string, options: CalibrateOptions): Promise<number> {
  const result = new SavedResult(directory);
  const chosen = chooseEvaluators(evaluatorsOfResult(result), options.evaluator);
  const calibrator = new Calibrator(await labelsFor(chosen, options), chosen, options.show);
  calibrator.addSaved(result);
  return report(calibrator, result.scorecard.evaluators, { judge_spend_usd: 0, judge_unpriced_scores: 0 }, options);
}

async function calibrateFiles(files: readonly string[], options: CalibrateOptions): Promise<number> {
  const whole = await offlineConfig(options.config, { dryRun: options.dryRun });
  const chosen = chooseEvaluators(evaluatorsOfConfig(whole), options.evaluator);
  const inputs = await readInputs(files, whole, options);
  inputs.warnings.forEach(warn);
  const labels = await labelsFor(chosen, options);
  // Read every label first, so that an invalid one is found before any judge is paid.
  if (!options.langfuse) for await (const row of inputs.rows()) labels('', { kind: 'trace', id: row.trace_id, row });

  const config = calibrationConfig(whole, chosen, labels);
  const host = offlineHost();
  if (options.dryRun) return dryRunInputs(inputs, config, host, options.json ?? false).then(() => 0);
  const calibrator = new Calibrator(labels, chosen, options.show);
  const { scorecard } = await scoreAndReport({ inputs, config, host, onUpdates: (runs) => calibrator.addRuns(runs) });
  const { evaluators, judge_spend_usd, judge_unpriced_scores } = scorecard;
  return report(calibrator, evaluators, { judge_spend_usd, judge_unpriced_scores }, options);
}

async function labelsFor(chosen: readonly EvaluatorRef[], options: CalibrateOptions): Promise<Labels> {
  if (!options.langfuse) return columnLabels(options.label ?? DEFAULT_COLUMN, options);
  return langfuseLabels(langfuseClient(options), [...new Set(chosen.map(({ name }) => name))], options.label, options);
}

async function report(
  calibrator: Calibrator,
  sections: readonly (EvaluatorRef & { readonly judge: { readonly mock: boolean } | null })[],
  spend: Parameters<typeof judgeCost>[0],
  options: CalibrateOptions,
): Promise<number> {
  if (calibrator.isEmpty) throw new SetupError(whyNoLabels(options));
  const calibration = calibrator.finish(sections, options.minKappa);
  if (sections.some(({ judge }) => judge?.mock)) warn("a mock judge's verdicts mean nothing");
  const blocks = [...describeCalibration(calibration), { lines: judgeCost(spend).map(factLine) }];
  await printSummary('Calibration', blocks, options.json ? { ...calibration, ...spend } : undefined);
  return options.gate && !calibration.trusted ? 1 : 0;
}

function whyNoLabels({ langfuse, label }: CalibrateOptions): string {
  if (!langfuse)
    return `No row that was scored has a label in the column "${label ?? DEFAULT_COLUMN}". Name the column with --label`;
  const named = label === undefined ? "with an evaluator's name" : `named "${label}"`;
  return `Langfuse has no annotation ${named} on anything that was scored. Name the annotation with --label, and give the traces that were annotated`;
}
