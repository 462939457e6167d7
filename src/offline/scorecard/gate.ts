import { count, counted, percent } from '../format.js';
import { failsGate, type GateVerdict, labelOf, type Section, type Tally } from './scorecard.js';

/** The pass rate that each evaluator type needs by default. A type that is not listed must pass every row. */
const DEFAULT_THRESHOLDS: Readonly<Record<string, number>> = {
  grounding: 0.9,
  task_completion: 0.9,
  tool_call: 0.95,
  action_correctness: 0.95,
  cost: 0.95,
  latency: 0.95,
};

export function defaultThreshold(type: string | null): number {
  return DEFAULT_THRESHOLDS[type ?? ''] ?? 1;
}

/**
 * Decides whether an evaluator meets its threshold. An unresolved row is neither a pass nor a failure, so the threshold
 * must hold even if all such rows had failed. `isChosen` means that the user set the threshold, and so expects
 * verdicts.
 */
export function gateVerdict(tally: Tally, threshold: number, isChosen: boolean): [GateVerdict, reason: string] {
  const { passed, failed, unjudged, skipped, errors, unresolved } = tally;
  const verdicts = passed + failed;
  const scored = verdicts + unjudged;
  if (scored + skipped + errors === 0) return ['not_gated', 'it matched no row'];
  if (threshold === 0) return ['not_gated', 'its threshold is 0'];
  const unchecked = unresolved + tally.skipped_without_output;
  // A production config may check what a dataset does not record, such as latency.
  if (scored + unchecked === 0 && !isChosen) return ['not_gated', 'it skipped every row'];
  if (scored === 0)
    return ['inconclusive', `nothing was scored (${count(skipped)} skipped, ${counted(errors, 'error')})`];

  const rate = `${percent(passed / verdicts, threshold)} passed`;
  const needed = `the threshold of ${percent(threshold, passed / verdicts)}`;
  const missing = (rows: number) => `${counted(rows, 'row')} could not be checked`;
  if (passed / verdicts < threshold) return ['failed', `${rate}, under ${needed}`];
  if (unchecked > scored) return ['inconclusive', `${missing(unchecked)}, against ${count(scored)} scored`];
  if (verdicts === 0)
    return isChosen
      ? ['inconclusive', 'it has a threshold, but its scores neither pass nor fail. Give booleans, or set min or max']
      : ['not_gated', 'its scores neither pass nor fail'];
  if (passed / (verdicts + unresolved) < threshold)
    return ['inconclusive', `${rate}, but ${missing(unresolved)}, enough to miss ${needed}`];
  return ['passed', `${rate}, which meets ${needed}`];
}

/** Returns the reasons why the gate does not pass, or an empty list if it passes. */
export function gateReasons(sections: readonly Section[]): string[] {
  const reasons = sections.filter(failsGate).map((each) => `${labelOf(each)}: ${each.verdict_reason}`);
  const isEmpty = reasons.length === 0 && !sections.some((each) => each.passed + each.failed > 0);
  return isEmpty ? ['nothing was scored as a pass or a failure'] : reasons;
}
