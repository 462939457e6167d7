import { makesScores, scoresReadBy } from '../../component/processor.js';
import type { Config } from '../../config/load.js';
import { SetupError } from '../../lib/errors.js';
import { asFields, dig } from '../../lib/json.js';
import { suggest } from '../../lib/suggest.js';
import type { RowExpression } from '../../model/run.js';
import type { SavedResult } from '../saved-result.js';
import { usedProcessors } from '../used-processors.js';
import type { EvaluatorRef } from './calibration.js';
import type { Labels, Subject } from './labels.js';

// Chooses the evaluators to calibrate, either from a config or from saved results.

type AvailableEvaluator = EvaluatorRef & { readonly isJudged: boolean };

const KINDS: Readonly<Record<string, Subject['kind']>> = { trace: 'trace', span: 'observation', session: 'session' };

const kindOf = ({ config }: Config['processors'][number]) => KINDS[String(dig(config, 'level'))] ?? 'trace';

/** Returns the named evaluators. With no names, returns those that use a judge, or all of them if none does. */
export function chooseEvaluators(
  available: readonly AvailableEvaluator[],
  named: readonly string[] = [],
): EvaluatorRef[] {
  const names = [...new Set(available.map(({ evaluator }) => evaluator))];
  const unknown = named.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new SetupError(`There is no evaluator "${unknown}". ${suggest(unknown, names, 'Evaluators')}`);
  if (available.length === 0) throw new SetupError('There is no evaluator to calibrate');
  const chosen = available.filter(({ evaluator, isJudged }) =>
    named.length > 0 ? named.includes(evaluator) : isJudged,
  );
  return chosen.length > 0 ? chosen : [...available];
}

export function evaluatorsOfConfig(config: Config): AvailableEvaluator[] {
  return usedProcessors(config)
    .filter(({ definition }) => definition.role === 'evaluator')
    .map(({ name, definition, config }) => ({
      name,
      evaluator: name,
      type: definition.type,
      isJudged: dig(config, 'judge') !== undefined,
    }));
}

export function evaluatorsOfResult({ scorecard }: SavedResult): AvailableEvaluator[] {
  return scorecard.evaluators.map((section) => ({ ...section, isJudged: section.judge !== null }));
}

/**
 * Keeps only the chosen evaluators and those whose scores they read, and restricts them to labelled rows, so that no
 * judge is paid for a row without a label.
 */
export function calibrationConfig(config: Config, chosen: readonly EvaluatorRef[], labels: Labels): Config {
  const names = new Set(chosen.map(({ evaluator }) => evaluator));
  const needed = new Set(names);
  const isKept = ({ name, definition }: Config['processors'][number]) =>
    makesScores(definition) ? needed.has(name) : true;
  // Adds the evaluators whose scores are read, until no more are found.
  for (let size = 0; size < needed.size; ) {
    size = needed.size;
    for (const { config: settings } of config.processors.filter(isKept))
      for (const name of scoresReadBy(settings).flatMap(([, read]) => read)) needed.add(name);
  }

  const processors = config.processors.filter(isKept).map((each) => {
    if (each.definition.role !== 'evaluator') return each;
    const settings = asFields(each.config);
    const ownWhen = settings?.when as RowExpression<boolean> | undefined;
    const kind = kindOf(each);
    // An evaluator that is kept only for its scores runs on the rows that the chosen ones need. If one of those works
    // at another level, the row does not show whether it is needed, so every row is scored.
    const consumers = names.has(each.name)
      ? [each]
      : config.processors.filter((other) => makesScores(other.definition) && names.has(other.name));
    const when: RowExpression<boolean> = {
      source: ownWhen?.source ?? 'true',
      scoreNames: ownWhen?.scoreNames ?? [],
      evaluate(subject) {
        const { row } = subject;
        const id = { trace: row.trace_id, observation: row.span_id, session: row.session_id }[kind];
        const isWanted = consumers.some(
          (consumer) => kindOf(consumer) !== kind || labels(consumer.name, { kind, id, row }) !== undefined,
        );
        return isWanted && (ownWhen ? ownWhen.evaluate(subject) : true);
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
