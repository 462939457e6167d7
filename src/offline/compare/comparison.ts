import { percent, range } from '../format.js';
import type { SavedResult, SavedScorecard, SavedSection } from '../saved-result.js';
import { labelOf } from '../scorecard/scorecard.js';
import { type Pairs, pairVerdicts } from './flips.js';
import type { Slots } from './slots.js';

type ChangeStatus =
  'new' | 'vanished' | 'skipped' | 'now failing' | 'now passing' | 'regressed' | 'improved' | 'stable';

export interface EvaluatorChange {
  readonly name: string;
  readonly status: ChangeStatus;
  /** Why this is a regression, if it is one. */
  readonly regression: string | null;
  readonly baseline: SavedSection | null;
  readonly current: SavedSection | null;
  /** Null unless both results have verdicts on exactly the same rows. `pairs.paired_p` tests the shared rows. */
  readonly mcnemar_p: number | null;
  readonly mcnemar_n: number;
  readonly pairs: Pairs | null;
}

export interface Change {
  readonly baseline: number | null;
  readonly current: number | null;
  /** Null if either value is unknown, or if missing data could explain the difference. */
  readonly change: number | null;
}

type ResultInfo = Pick<SavedScorecard, 'title' | 'generated_at' | 'rows'> & { readonly path: string };
type SummaryValue = SavedScorecard['summary_scores'][number]['value'];

export interface Comparison {
  readonly schema_version: 1;
  readonly baseline: ResultInfo;
  readonly current: ResultInfo;
  readonly regressions: readonly string[];
  readonly evaluators: readonly EvaluatorChange[];
  readonly cost_usd: {
    readonly total: Change;
    /** The mean over the rows that have a cost. */
    readonly mean: Change;
    /** The number of rows that lack all or part of their cost. If there are any, the total is a lower bound. */
    readonly incomplete_rows: { readonly baseline: number; readonly current: number };
  };
  readonly latency_ms: { readonly p50: Change; readonly p95: Change };
  readonly summary_scores: readonly {
    readonly name: string;
    readonly baseline: SummaryValue;
    readonly current: SummaryValue;
  }[];
  readonly warnings: readonly string[];
}

/** Compares two results. Without `slots`, only the scorecards are compared, and not the rows. */
export function compareResults(
  baseline: SavedResult,
  current: SavedResult,
  slots: Slots | undefined,
  maxListed: number,
): Comparison {
  const [before, now] = [baseline.scorecard, current.scorecard];
  const pairs = slots && pairVerdicts(slots, maxListed);
  const evaluators = joinByName(before.evaluators, now.evaluators, labelOf).map(([name, earlier, later]) =>
    changeOf(name, earlier, later, pairs?.get(name)),
  );
  const regressions = evaluators.flatMap(({ name, regression }) => (regression ? `${name}: ${regression}` : []));
  if (regressions.length === 0 && before.gate.passed && !now.gate.passed)
    regressions.push('the gate passed, and now does not');
  if (regressions.length === 0 && evaluators.every(({ status }) => ['new', 'vanished', 'skipped'].includes(status)))
    regressions.push('no evaluator has verdicts in both results, so a regression cannot be ruled out');

  const change = (read: (scorecard: SavedScorecard) => number | undefined, isComparable = true): Change => {
    const [baseline = null, current = null] = [read(before), read(now)];
    const isKnown = isComparable && baseline !== null && current !== null;
    return { baseline, current, change: isKnown ? current - baseline : null };
  };
  // A model with no price must not look like a saving.
  const gaps = { baseline: costGaps(before), current: costGaps(now) };
  const isPartlyPriced = [before, now].some(({ cost_usd }) => cost_usd?.lower_bound_rows);
  return {
    schema_version: 1,
    baseline: infoOf(baseline),
    current: infoOf(current),
    regressions,
    evaluators,
    cost_usd: {
      total: change((each) => each.cost_usd?.total, gaps.baseline + gaps.current === 0),
      mean: change((each) => each.cost_usd?.mean, !isPartlyPriced && gaps.baseline === gaps.current),
      incomplete_rows: gaps,
    },
    latency_ms: { p50: change((each) => each.latency_ms?.p50), p95: change((each) => each.latency_ms?.p95) },
    summary_scores: joinByName(before.summary_scores, now.summary_scores, ({ name }) => name).map(
      ([name, earlier, later]) => ({ name, baseline: earlier?.value ?? null, current: later?.value ?? null }),
    ),
    warnings: [
      ...[baseline, current].flatMap(resultWarnings),
      ...evaluators.flatMap(evaluatorWarnings),
      ...pairingWarnings(pairs),
    ],
  };
}

function infoOf({ path, scorecard: { title, generated_at, rows } }: SavedResult): ResultInfo {
  return { path, title, generated_at, rows };
}

/** Joins two lists by name, and keeps the items that only one of them has. */
function joinByName<Item>(before: readonly Item[], now: readonly Item[], nameOf: (item: Item) => string) {
  const named = (items: readonly Item[], name: string) => items.find((item) => nameOf(item) === name);
  return [...new Set([...now, ...before].map(nameOf))].map(
    (name) => [name, named(before, name), named(now, name)] as const,
  );
}

function changeOf(
  name: string,
  before: SavedSection | undefined,
  now: SavedSection | undefined,
  pairs: Pairs | undefined,
): EvaluatorChange {
  const hasSameRows = pairs?.only_in_baseline === 0 && pairs.only_in_current === 0;
  return {
    name,
    status: statusOf(before, now),
    regression: before ? regressionOf(before, now) : null,
    baseline: before ?? null,
    current: now ?? null,
    mcnemar_p: hasSameRows ? pairs.paired_p : null,
    mcnemar_n: hasSameRows ? pairs.pass_to_fail + pairs.fail_to_pass : 0,
    pairs: pairs ?? null,
  };
}

const meetsThreshold = ({ pass_rate, threshold }: SavedSection) => pass_rate !== null && pass_rate >= threshold;

const skipsMost = ({ passed, failed, skipped }: SavedSection) => skipped > passed + failed;

function statusOf(before: SavedSection | undefined, now: SavedSection | undefined): ChangeStatus {
  if (!before) return 'new';
  if (!now) return 'vanished';
  if (before.interval === null || now.pass_rate === null) return 'skipped';
  if (meetsThreshold(before) !== meetsThreshold(now)) return meetsThreshold(now) ? 'now passing' : 'now failing';
  const [low, high] = before.interval;
  if (now.pass_rate < low) return 'regressed';
  return now.pass_rate > high ? 'improved' : 'stable';
}

/**
 * Returns why the change is a regression, or null. This does not follow from the status, because a lowered threshold
 * must not hide a fall in the pass rate, and errors must not hide a threshold that is no longer met.
 */
function regressionOf(before: SavedSection, now: SavedSection | undefined): string | null {
  if (before.interval === null) return null;
  if (!now) return 'it had verdicts, and is gone';
  if (now.pass_rate === null) return 'it had verdicts, and now has none';
  const went = `${percent(before.pass_rate)} to ${percent(now.pass_rate, now.threshold)}`;
  if (meetsThreshold(before) && !meetsThreshold(now))
    return `${went}, under the threshold of ${percent(now.threshold, now.pass_rate)}`;
  if (now.pass_rate < before.interval[0]) return `${went}, below the baseline's interval of ${range(before.interval)}`;
  if (skipsMost(now) && !skipsMost(before)) return 'it now skips most rows';
  return before.verdict === 'passed' && now.verdict === 'inconclusive'
    ? 'it passed, and now too many rows could not be checked'
    : null;
}

function costGaps({ cost_usd }: SavedScorecard): number {
  return cost_usd ? cost_usd.unknown_rows + cost_usd.lower_bound_rows : 0;
}

function resultWarnings({ path, hasRecords, scorecard }: SavedResult): string[] {
  const gaps = costGaps(scorecard);
  return [
    ...(hasRecords ? [] : [`${path} is only a scorecard, so no row is compared`]),
    ...(gaps > 0 ? [`${path} lacks all or part of the cost of ${gaps} row(s), so its cost is a lower bound`] : []),
  ];
}

function evaluatorWarnings({ name, baseline: before, current: now }: EvaluatorChange): string[] {
  if (!before || !now) return [];
  const warnings: string[] = [];
  if (before.threshold !== now.threshold)
    warnings.push(`${name}: its threshold went from ${percent(before.threshold)} to ${percent(now.threshold)}`);
  const [earlier, later] = [before.judge, now.judge];
  if (earlier && later && (earlier.model !== later.model || earlier.rubric_hash !== later.rubric_hash))
    warnings.push(`${name}: its judge's model or rubric changed`);
  return warnings;
}

function pairingWarnings(pairs: ReadonlyMap<string, Pairs> | undefined): string[] {
  const all = [...(pairs?.values() ?? [])];
  const isDisjoint =
    all.every(({ paired }) => paired === 0) &&
    all.some((each) => each.only_in_baseline > 0 && each.only_in_current > 0);
  return isDisjoint
    ? ['the results share no row. If their ids differ but their cases are the same, use --by case_id']
    : [];
}
