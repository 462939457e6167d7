import type { PlannedCall } from '../judges/dry-run.js';
import { SetupError } from '../lib/errors.js';
import { compareResults } from '../offline/compare/comparison.js';
import { loneJudge } from '../offline/compare/lone-judge.js';
import { judgePairs, type Pairwise, type PairwiseSettings } from '../offline/compare/pairwise.js';
import { type PairBy, type Slots, slotsOf } from '../offline/compare/slots.js';
import { describeComparison } from '../offline/compare/wording.js';
import { StagedFiles } from '../offline/output.js';
import { blocksToMarkdown } from '../offline/report-block.js';
import { SavedResult } from '../offline/saved-result.js';
import { dryRun } from './dry-run.js';
import { offlineConfig, offlineHost, warn } from './offline-setup.js';
import { printSummary } from './terminal.js';

export interface CompareOptions extends Omit<PairwiseSettings, 'judge' | 'mask'> {
  readonly by: PairBy;
  readonly show: number;
  readonly gate?: boolean;
  readonly markdown?: string;
  readonly json?: boolean;
  readonly judge?: string;
  readonly config?: string;
  readonly dryRun?: boolean;
}

export async function compare(baselinePath: string, currentPath: string, options: CompareOptions): Promise<number> {
  const { judge, markdown, show } = options;
  if (judge === undefined && (options.criteria !== undefined || options.dryRun))
    throw new SetupError("--criteria and --dry-run are for a pairwise judge. Name one of the config's with --judge");
  if (markdown !== undefined && /\.jsonl?$/i.test(markdown))
    throw new SetupError('--markdown takes a file for Markdown, such as comparison.md');
  const [baseline, current] = [new SavedResult(baselinePath), new SavedResult(currentPath)];
  const isByRow = judge !== undefined || (baseline.hasRecords && current.hasRecords);
  const slots = isByRow ? slotsOf(baseline, current, options.by) : undefined;
  const comparison = compareResults(baseline, current, slots, show);
  comparison.warnings.forEach(warn);

  const drafts = await StagedFiles.open(markdown === undefined || options.dryRun ? [] : [markdown]);
  try {
    const pairwise = slots && judge !== undefined ? await askJudge(judge, slots, options) : null;
    if (options.dryRun) return 0;
    const title = `${currentPath} against ${baselinePath}`;
    const blocks = describeComparison(comparison, pairwise, show);
    if (markdown !== undefined) await drafts.append(markdown, blocksToMarkdown(title, blocks));
    await drafts.publish();
    await printSummary(title, blocks, options.json ? { ...comparison, pairwise } : undefined);
    if (pairwise?.preferences.length === 0 && pairwise.unanswered.length > 0)
      throw new SetupError(`Judge ${judge} gave no verdict on any pair`);
    return options.gate && comparison.regressions.length > 0 ? 1 : 0;
  } finally {
    await drafts.discard();
  }
}

/** Returns null for a dry run. */
async function askJudge(name: string, slots: Slots, options: CompareOptions): Promise<Pairwise | null> {
  const config = await offlineConfig(options.config, { onlyJudge: name, dryRun: options.dryRun });
  const host = offlineHost();
  const ask = async (onPlannedCall?: (call: PlannedCall) => void) => {
    const { judge, mask } = loneJudge(config, name, host, onPlannedCall);
    return judgePairs(slots, { ...options, judge, mask }).finally(() => judge.close());
  };
  if (!options.dryRun) return ask();
  await dryRun(config, ask, options.json ?? false);
  return null;
}
