import { toText } from '../../lib/json.js';
import { count, counted, elapsed, excerpt, figure, money, percent, range, UNKNOWN } from '../format.js';
import type { Table } from '../report-block.js';
import type { Distribution } from '../statistics/distribution.js';
import {
  failuresFirst,
  type GateVerdict,
  labelOf,
  type QuotedScore,
  type Scorecard,
  type Section,
} from './scorecard.js';
import { LEFT_OUT } from './warnings.js';

// The plain text that all scorecard formats share, so that they cannot disagree.

export const VERDICTS: Readonly<Record<GateVerdict, string>> = {
  passed: 'passed',
  failed: 'FAILED',
  inconclusive: 'INCONCLUSIVE',
  not_gated: 'not gated',
};

const MAX_FLAKY_SHOWN = 10;

export function headline({ gate, evaluators }: Scorecard): string {
  const having = (verdict: GateVerdict) => evaluators.filter((each) => each.verdict === verdict).length;
  const [passed, failed, inconclusive] = [having('passed'), having('failed'), having('inconclusive')];
  const ofAll = (some: number) => `${some} of ${counted(passed + failed + inconclusive, 'threshold')}`;
  if (gate.passed) return passed === 0 ? 'Passed: no threshold applies' : `Passed: ${ofAll(passed)} met`;
  if (failed > 0)
    return `Failed: ${ofAll(failed)} missed${inconclusive > 0 ? `, and ${inconclusive} inconclusive` : ''}`;
  return `Inconclusive: ${inconclusive > 0 ? `${ofAll(inconclusive)} could not be checked` : 'nothing was scored'}`;
}

export function overview({ evaluators }: Scorecard): Table {
  const hasMeans = evaluators.some(({ values }) => values);
  const counts = ['passed', 'failed', 'skipped', 'errors'] as const;
  const header = ['evaluator', 'verdict', 'pass rate', '95% interval', 'threshold', ...counts];
  const rows = failuresFirst(evaluators).map((each) => [
    labelOf(each),
    VERDICTS[each.verdict],
    percent(each.pass_rate, each.threshold),
    range(each.interval),
    thresholdOf(each),
    ...counts.map((name) => count(each[name])),
    ...(hasMeans ? [figure(each.values?.mean ?? null)] : []),
  ]);
  return [hasMeans ? [...header, 'mean'] : header, ...rows];
}

export function thresholdOf({ verdict, threshold, pass_rate }: Section): string {
  return verdict === 'not_gated' ? UNKNOWN : percent(threshold, pass_rate ?? 0);
}

export interface Fact {
  readonly label: string;
  readonly value: string;
  readonly notes: readonly string[];
}

export function facts(scorecard: Scorecard): Fact[] {
  const { rows, failed_runs, cost_usd: cost, latency_ms: latency } = scorecard;
  const fact = (label: string, value: string, ...notes: (string | false | null)[]): Fact => ({
    label,
    value,
    notes: notes.filter((each) => typeof each === 'string'),
  });
  const lacking = ({ unknown_rows }: Distribution) => unknown_rows > 0 && `unknown for ${counted(unknown_rows, 'row')}`;
  const isPartial = cost !== null && cost.unknown_rows + cost.lower_bound_rows > 0;
  return [
    fact('Rows', count(rows), failed_runs > 0 && `${count(failed_runs)} ended in an error`),
    fact(
      'Agent cost',
      cost ? `${isPartial ? 'at least ' : ''}${money(cost.total)}` : 'unknown',
      cost && lacking(cost),
      cost && cost.lower_bound_rows > 0 && `only partly known for ${counted(cost.lower_bound_rows, 'row')}`,
    ),
    fact('Median latency', latency ? elapsed(latency.p50) : 'unknown', latency && lacking(latency)),
    ...judgeCost(scorecard),
  ];
}

/** Returns undefined if no row has a cost or a latency. */
export function percentiles({ cost_usd, latency_ms }: Scorecard): Table | undefined {
  const line = (label: string, known: Distribution | null, show: (amount: number) => string) =>
    known ? [[label, ...[known.mean, known.p50, known.p95, known.p99, known.max].map(show)]] : [];
  const lines = [...line('cost', cost_usd, money), ...line('latency', latency_ms, elapsed)];
  return lines.length > 0 ? [['per row', 'mean', 'median', 'p95', 'p99', 'max'], ...lines] : undefined;
}

/** Returns an empty list if no judge cost anything. */
export function judgeCost({
  judge_spend_usd: known,
  judge_unpriced_scores: unpriced,
}: Pick<Scorecard, 'judge_spend_usd' | 'judge_unpriced_scores'>): Fact[] {
  if (unpriced === 0) return known === 0 ? [] : [{ label: 'Judge cost', value: money(known), notes: [] }];
  const value = known === 0 ? 'unknown' : `at least ${money(known)}`;
  return [{ label: 'Judge cost', value, notes: [`no price or token count for ${counted(unpriced, 'score')}`] }];
}

export function factLine({ label, value, notes }: Fact): string {
  return `${label}: ${value}${notes.length > 0 ? ` (${notes.join('; ')})` : ''}`;
}

export function summaryFacts({ summary_scores }: Scorecard): Fact[] {
  return summary_scores.map(({ name, value, comment }) => ({
    label: name,
    value: excerpt(figure(value), 200),
    notes: comment ? [excerpt(comment, 1000)] : [],
  }));
}

export const factLines = (scorecard: Scorecard) => [...facts(scorecard), ...summaryFacts(scorecard)].map(factLine);

export type Note = readonly [label: string, text: string];

export function metadataNotes({ metadata }: Scorecard): Note[] {
  const show = (value: unknown) => (Array.isArray(value) ? value.map(toText).join(', ') : toText(value));
  return Object.entries(metadata).flatMap(([key, value]) => (value == null ? [] : [[key, excerpt(show(value), 300)]]));
}

export function reliabilityOf({ reliability }: Section): string | undefined {
  if (!reliability) return undefined;
  const { k, pass_hat_k, consistency, repeated_cases, flaky_count } = reliability;
  return `pass^${k} ${percent(pass_hat_k)}, consistency ${percent(consistency)}, ${count(flaky_count)} flaky of ${counted(repeated_cases, 'repeated case')}`;
}

/** Returns the details of an evaluator that are in neither the overview table nor its list of failures. */
export function notesOf(section: Section): Note[] {
  const { values, categories, reliability, judge, left_out } = section;
  const flaky = reliability?.flaky_cases.slice(0, MAX_FLAKY_SHOWN).map((name) => excerpt(name, 100)) ?? [];
  const moreFlaky = (reliability?.flaky_count ?? 0) - flaky.length;
  const notes: (readonly [string, string | null | undefined])[] = [
    ...section.error_reasons.map((each): Note => [counted(each.count, 'error'), each.reason]),
    ...section.skip_reasons.map((each): Note => [`${count(each.count)} skipped`, each.reason]),
    ...Object.entries(left_out).map(([reason, rows]): Note => [`${count(rows)} left out`, LEFT_OUT[reason] ?? reason]),
    ['Values', values && `mean ${figure(values.mean)}, from ${figure(values.min)} to ${figure(values.max)}`],
    ['Categories', categories.map((each) => `${each.value} (${count(each.count)})`).join(', ')],
    ['Repeats', reliabilityOf(section)],
    ['Flaky cases', flaky.join(', ') + (moreFlaky > 0 ? ` and ${count(moreFlaky)} more` : '')],
    ['Judge', judge && `${judge.model}, rubric ${judge.rubric_hash}`],
  ];
  return notes.filter((note): note is Note => Boolean(note[1]));
}

export function locationOf({ row_id, span_id }: Pick<QuotedScore, 'row_id' | 'span_id'>): string {
  return span_id ? `${row_id}, span ${span_id}` : row_id;
}

export function reasonOf({ reason, value }: Pick<QuotedScore, 'reason' | 'value'>): string {
  return reason ?? `the value was ${figure(value)}`;
}

/** Returns a line that counts the failures not shown, or undefined if all are shown. */
export function restOfFailures({ failed }: Section, shown: number): string | undefined {
  return failed > shown ? `${count(failed - shown)} more in scores.jsonl` : undefined;
}
