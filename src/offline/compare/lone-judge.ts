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
 * Creates one judge of a config, with its whole cap available and no pacing. The mask applies every `redact` of the
 * config, because the results to be judged may have been made under another config that had none.
 */
export function loneJudge(
  config: Config,
  name: string,
  host: Host,
  dryRun?: (call: PlannedCall) => void,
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
  const { masks } = createComponents({ ...config, pipelines, judges: new Map() }, host, state).pipelines;
  return {
    judge: dryRun
      ? dryRunJudge(name, settings, prices, dryRun)
      : new ModelJudge(name, settings, prices, { caps: state, verdicts: state }, host),
    mask: masks.text,
  };
}
