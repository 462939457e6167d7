import { makesScores, scoresReadBy } from '../component/processor.js';
import { asFields, dig } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import type { Config } from './load.js';
import type { Pipeline } from './pipelines.js';
import type { ConfigSource, Path } from './source.js';

type Components = Pick<Config, 'processors' | 'exporters'>;

/** A condition that names a score which can never be there would be false for ever, with no clue why. */
export function checkScoreReferences(
  source: ConfigSource,
  pipelines: readonly Pipeline[],
  { processors, exporters }: Components,
): void {
  const evaluators = new Map(
    processors.filter(({ definition }) => makesScores(definition)).map((each) => [each.name, each]),
  );

  const check = (path: Path, config: unknown, misplacement: (evaluatorId: string) => string | undefined) => {
    const level = dig(config, 'level');
    for (const [setting, names] of scoresReadBy(config)) {
      for (const name of names) {
        const evaluator = evaluators.get(name);
        const problem = evaluator
          ? (misplacement(evaluator.id) ??
            (dig(config, setting, 'seesEveryLevel')
              ? undefined
              : levelMismatch(name, dig(evaluator.config, 'level'), level)))
          : `no evaluator makes a score named "${name}". ${suggest(name, [...evaluators.keys()], 'Scores')}`;
        if (problem) source.error([...path, setting], problem);
      }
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
    const misplacement = (evaluatorId: string) => {
      const wrong = pipelines.find((each) => each.exporters.includes(id) && !each.processors.includes(evaluatorId));
      return wrong && `"${evaluatorId}" must be in pipeline "${wrong.name}", for its score to be used here`;
    };
    check(['exporters', id], config, misplacement);
    // A side channel has a `when` of its own.
    for (const [name, block] of Object.entries(asFields(config) ?? {}))
      check(['exporters', id, name], block, misplacement);
  }
}

/** A span can see its trace's scores. What has no level of its own sees traces and sessions. */
function levelMismatch(name: string, made: unknown, read: unknown): string | undefined {
  const isVisible =
    made === undefined || made === read || (read === undefined ? made !== 'span' : made === 'trace' && read === 'span');
  return isVisible ? undefined : `"${name}" scores each ${made}, and this looks at each ${read ?? 'trace'}`;
}
