import type { ComponentContext, Definition } from '../component/definition.js';
import type { Host } from '../component/host.js';
import type { Judge } from '../component/judge.js';
import { type AnyProcessor, makesScores } from '../component/processor.js';
import type { Configured } from '../config/components.js';
import type { Config } from '../config/load.js';
import type { Pipeline } from '../config/pipelines.js';
import { outletsOf } from '../delivery/channels.js';
import { dryRunJudge, type PlannedCall } from '../judges/dry-run.js';
import { type JudgeStores, ModelJudge } from '../judges/judge.js';
import { asNumber, asText, dig } from '../lib/json.js';
import { lazy } from '../lib/memo.js';
import { createPrices } from '../pricing/prices.js';
import type { SharedState } from '../store/shared.js';
import { Pipelines } from './pipelines.js';

/**
 * Creates the judges, processors and exporters of a config. Each is created
 * once however many pipelines name it, and nothing is opened yet. With `rehearse`, judges report to it and call nobody.
 */
export function createComponents(
  config: Config,
  host: Host,
  state: SharedState | JudgeStores,
  rehearse?: (call: PlannedCall) => void,
) {
  const stores = 'caps' in state ? state : { caps: state, verdicts: state };
  const prices = createPrices(config.prices);
  const judges = new Map<string, Judge>();
  for (const [name, settings] of config.judges)
    judges.set(
      name,
      rehearse ? dryRunJudge(name, settings, prices, rehearse) : new ModelJudge(name, settings, prices, stores, host),
    );

  const processors = new Map<string, AnyProcessor>();
  const maskFor = (id: string) => {
    const masks = lazy(() => {
      const neighbours = new Set(
        config.pipelines.flatMap((each) => ([each.normalizer, ...each.processors].includes(id) ? each.processors : [])),
      );
      return [...processors].flatMap(
        ([other, each]) => (neighbours.has(other) && each.stage === 'process' && each.mask) || [],
      );
    });
    return (text: string) => masks().reduce((masked, mask) => mask(masked), text);
  };
  const create = <Type extends Definition<unknown>>(
    configured: readonly Configured<Type>[],
    usedBy: (pipeline: Pipeline) => readonly string[],
  ) =>
    configured
      .filter(({ id }) => config.pipelines.some((pipeline) => usedBy(pipeline).includes(id)))
      .map(({ id, name, definition, config: settings }) => {
        const context: ComponentContext = {
          ...host,
          id,
          name,
          prices,
          judges,
          mask: maskFor(id),
          resolvePath: config.resolvePath,
        };
        return { id, settings, component: definition.create(settings, context) as ReturnType<Type['create']> };
      });

  for (const { id, component } of create(config.processors, (each) => [each.normalizer, ...each.processors]))
    processors.set(id, component);
  const exporters = create(config.exporters, (each) => each.exporters);
  const outlets = exporters.flatMap(({ id, component, settings }) => outletsOf(id, component, settings));
  const observers = new Map(
    [...processors].flatMap(([id, each]) => (each.stage === 'process' && each.observer ? [[id, each.observer]] : [])),
  );
  const evaluators = config.processors
    .filter(({ id, definition }) => processors.has(id) && makesScores(definition))
    .map(({ id, name, definition: { type }, config: settings }) => ({
      ...{ id, name, type },
      level: asText(dig(settings, 'level')) ?? 'trace',
      threshold: asNumber(dig(settings, 'threshold')) ?? null,
    }));
  const pipelines = new Pipelines(config.pipelines, processors, outlets, evaluators);
  return { pipelines, processors, exporters, outlets, observers };
}

export type Components = ReturnType<typeof createComponents>;
