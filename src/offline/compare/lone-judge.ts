import type { Host } from '../../component/host.js';
import { makesScores } from '../../component/processor.js';
import type { Config } from '../../config/load.js';
import { dryRunJudge, type PlannedCall } from '../../judges/dry-run.js';
import { ModelJudge } from '../../judges/judge.js';
import type { JudgeSettings } from '../../judges/settings.js';
import { createComponents } from '../../pipelines/components.js';
import { createPrices } from '../../pricing/prices.js';
import { MemoryState } from '../../store/memory-state.js';
import type { PairwiseSettings } from './pairwise.js';

/**
 * One judge of a config, with a whole cap to itself, and all of the config's `redact`s: the results may have been made
 * with another config that had none.
 */
export function loneJudge(
  config: Config,
  name: string,
  host: Host,
  rehearse?: (call: PlannedCall) => void,
): Pick<PairwiseSettings, 'judge' | 'mask'> {
  const state = new MemoryState();
  const prices = createPrices(config.prices);
  const given = config.judges.get(name) as JudgeSettings;
  const settings = { ...given, cap: given.cap && { ...given.cap, pace: false } };

  const others = config.processors.filter(({ definition }) => !makesScores(definition));
  const pipelines = config.pipelines.map((each) => ({
    ...each,
    processors: each.processors.filter((id) => others.some((other) => other.id === id)),
    exporters: [],
  }));
  const { processors } = createComponents({ ...config, pipelines, judges: new Map() }, host, state);
  const masks = [...processors.values()].flatMap((each) => (each.stage === 'process' && each.mask) || []);
  return {
    judge: rehearse
      ? dryRunJudge(name, settings, prices, rehearse)
      : new ModelJudge(name, settings, prices, { caps: state, verdicts: state }, host),
    mask: (text) => masks.reduce((masked, mask) => mask(masked), text),
  };
}
