import type { Host } from '../../component/host.js';
import { makesScores, scoresReadBy } from '../../component/processor.js';
import type { Config } from '../../config/load.js';
import { SetupError } from '../../lib/errors.js';
import { asFields, dig } from '../../lib/json.js';
import { suggest } from '../../lib/suggest.js';
import type { RowExpression } from '../../model/run.js';
import type { Inputs } from '../inputs.js';
import type { SavedResult, SavedRow } from '../saved-result.js';
import { scoreAndReport } from '../score-and-report.js';
import type { Scorecard } from '../scorecard/scorecard.js';
import type { Calibrator, Candidate } from './calibration.js';
import type { Labels, Subject } from './labels.js';

// Where the scores to calibrate come from: a run that is made now, or a saved one.

type Offered = Candidate & { readonly isJudged: boolean };

const KINDS: Readonly<Record<string, Subject['kind']>> = { trace: 'trace', span: 'observation', session: 'session' };

const kindOf = ({ config }: Config['processors'][number]) => KINDS[String(dig(config, 'level'))] ?? 'trace';

/** Those named, else the judges, else all. */
export function choose(offered: readonly Offered[], named: readonly string[] = []): Candidate[] {
  const names = [...new Set(offered.map(({ evaluator }) => evaluator))];
  const unknown = named.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new SetupError(`There is no evaluator "${unknown}". ${suggest(unknown, names, 'Evaluators')}`);
  if (offered.length === 0) throw new SetupError('There is no evaluator to calibrate');
  const chosen = offered.filter(({ evaluator, isJudged }) => (named.length > 0 ? named.includes(evaluator) : isJudged));
  return chosen.length > 0 ? chosen : [...offered];
}

export function evaluatorsOfConfig({ processors, pipelines }: Config): Offered[] {
  return processors
    .filter(
      ({ id, definition }) => definition.role === 'evaluator' && pipelines.some((each) => each.processors.includes(id)),
    )
    .map(({ name, definition, config }) => ({
      name,
      evaluator: name,
      type: definition.type,
      isJudged: dig(config, 'judge') !== undefined,
    }));
}

export function evaluatorsOfResult({ scorecard }: SavedResult): Offered[] {
  return scorecard.evaluators.map((section) => ({ ...section, isJudged: section.judge !== null }));
}

export function feedSaved(
  result: SavedResult,
  labels: Labels,
  calibrator: Calibrator,
  chosen: readonly Candidate[],
): void {
  const labelled = new Map<string, SavedRow>();
  for (const row of result.rows())
    if (chosen.some(({ name }) => labels(name, { kind: 'trace', id: row.trace_id, row }) !== undefined))
      labelled.set(row.id, row);
  for (const score of result.scores()) calibrator.add(score, labelled.get(score.row_id));
}

/** The config with only the chosen evaluators and those that they read, so that no judge is paid for a row without a label. */
export function narrowed(config: Config, chosen: readonly Candidate[], labels: Labels): Config {
  const names = new Set(chosen.map(({ evaluator }) => evaluator));
  const needed = new Set(names);
  const isKept = ({ name, definition }: Config['processors'][number]) =>
    makesScores(definition) ? needed.has(name) : true;
  for (let size = 0; size < needed.size; ) {
    size = needed.size;
    for (const { config: settings } of config.processors.filter(isKept))
      for (const name of scoresReadBy(settings).flatMap(([, read]) => read)) needed.add(name);
  }

  const processors = config.processors.filter(isKept).map((each) => {
    if (each.definition.role !== 'evaluator') return each;
    const settings = asFields(each.config);
    const own = settings?.when as RowExpression<boolean> | undefined;
    const kind = kindOf(each);
    // One that is only read by others scores what they will. At another level, that cannot be told from its own row.
    const askers = names.has(each.name)
      ? [each]
      : config.processors.filter((other) => makesScores(other.definition) && names.has(other.name));
    const when: RowExpression<boolean> = {
      source: own?.source ?? 'true',
      scoreNames: own?.scoreNames ?? [],
      evaluate(subject) {
        const { row } = subject;
        const id = { trace: row.trace_id, observation: row.span_id, session: row.session_id }[kind];
        const isWanted = askers.some(
          (asker) => kindOf(asker) !== kind || labels(asker.name, { kind, id, row }) !== undefined,
        );
        return isWanted && (own ? own.evaluate(subject) : true);
      },
    };
    return { ...each, config: { ...settings, when, sample: 1 } };
  });
  const pipelines = config.pipelines.map((each) => ({
    ...each,
    processors: each.processors.filter((id) => processors.some((kept) => kept.id === id)),
  }));
  return { ...config, processors, pipelines };
}

export async function feedFresh(
  inputs: Inputs,
  config: Config,
  host: Host,
  calibrator: Calibrator,
): Promise<Scorecard> {
  const { scorecard } = await scoreAndReport({
    inputs,
    config,
    host,
    onUpdates(updates) {
      for (const { row, spanRows, scores } of updates)
        for (const score of scores)
          calibrator.add(
            score,
            score.span_id === null ? row : spanRows().find(({ span_id }) => span_id === score.span_id),
          );
    },
  });
  return scorecard;
}
