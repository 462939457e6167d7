import { makesScores, scoresReadBy } from '../component/processor.js';
import { asFields, dig } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import type { Config } from './load.js';
import type { Pipeline } from './pipelines.js';
import type { ConfigSource, Path } from './source.js';

/** Reports conditions that name a score which can never reach them. Such a condition would silently never be true. */
export function checkScoreReferences(
  source: ConfigSource,
  pipelines: readonly Pipeline[],
  { processors, exporters }: Pick<Config, 'processors' | 'exporters'>,
): void {
  const evaluators = new Map(
    processors.filter(({ definition }) => makesScores(definition)).map((each) => [each.name, each]),
  );

  const check = (path: Path, config: unknown, placementError: (evaluatorId: string) => string | undefined) => {
    const errorFor = (setting: string, name: string) => {
      const evaluator = evaluators.get(name);
      if (!evaluator)
        return `no evaluator makes a score named "${name}". ${suggest(name, [...evaluators.keys()], 'Scores')}`;
      const misplaced = placementError(evaluator.id);
      if (misplaced || dig(config, setting, 'seesEveryLevel')) return misplaced;
      return levelMismatch(name, dig(evaluator.config, 'level'), dig(config, 'level'));
    };
    for (const [setting, names] of scoresReadBy(config))
      for (const name of names) {
        const error = errorFor(setting, name);
        if (error) source.error([...path, setting], error);
      }
  };

  for (const { id, config } of processors) {
    check(['processors', id], config, (evaluatorId) => {
      const wrong = pipelines.find(
        ({ processors: ids }) => ids.includes(id) && !ids.slice(0, ids.indexOf(id)).includes(evaluatorId),
      );
      return (
        wrong &&
        `"${evaluatorId}" must come before "${id}"${pipelines.length > 1 ? ` in pipeline "${wrong.name}"` : ''}, for its score to be used here`
      );
    });
  }
  for (const { id, config } of exporters) {
    const placementError = (evaluatorId: string) => {
      const wrong = pipelines.find((each) => each.exporters.includes(id) && !each.processors.includes(evaluatorId));
      return wrong && `"${evaluatorId}" must be in pipeline "${wrong.name}", for its score to be used here`;
    };
    check(['exporters', id], config, placementError);
    // Each of an exporter's channels can have its own `when`.
    for (const [name, block] of Object.entries(asFields(config) ?? {}))
      check(['exporters', id, name], block, placementError);
  }
}

/** A span-level condition also sees its trace's scores. A component with no level sees trace and session scores. */
function levelMismatch(name: string, made: unknown, read: unknown): string | undefined {
  const isVisible =
    made === undefined || made === read || (read === undefined ? made !== 'span' : made === 'trace' && read === 'span');
  return isVisible ? undefined : `"${name}" scores each ${made}, and this looks at each ${read ?? 'trace'}`;
}
