import { count, counted, elapsed, excerpt, figure, money, percent, probability, UNKNOWN } from '../format.js';
import { privateList, type ReportBlock } from '../report-block.js';
import type { SavedSection } from '../saved-result.js';
import { reasonLines, totalCount } from '../scorecard/frequencies.js';
import type { Change, Comparison, EvaluatorChange } from './comparison.js';
import type { Flip } from './flips.js';
import type { Pairwise } from './pairwise.js';

const MAX_REASON_CHARS = 200;

const NOT_ASKED: Readonly<Record<keyof Pairwise['not_asked'], string>> = {
  no_counterpart: 'not in the baseline',
  other_input: 'with another input',
  no_output: 'with an output missing',
  same_output: 'with the same output',
  over_max_pairs: 'over --max-pairs',
};

export function describeComparison(
  comparison: Comparison,
  pairwise: Pairwise | null,
  maxListed: number,
): ReportBlock[] {
  const { evaluators, regressions } = comparison;
  const pairColumns = ['paired', 'newly failing', 'newly passing', 'McNemar p'];
  const header = ['evaluator', 'status', 'baseline', 'current', ...pairColumns];
  const worstFirst = evaluators.toSorted((a, b) => Number(b.regression !== null) - Number(a.regression !== null));
  return [
    { table: [header, ...worstFirst.map(cellsOf)] },
    { table: measuresOf(comparison) },
    ...worstFirst.flatMap(({ name, pairs }) =>
      pairs
        ? [
            ...flipsOf(`${name}: newly failing`, pairs.newly_failing, pairs.pass_to_fail),
            ...flipsOf(`${name}: newly passing`, pairs.newly_passing, pairs.fail_to_pass),
          ]
        : [],
    ),
    ...(pairwise ? describePairwise(pairwise, maxListed) : []),
    {
      heading: regressions.length === 0 ? 'No regression' : counted(regressions.length, 'regression'),
      lines: regressions,
    },
  ];
}

function cellsOf({ name, status, baseline, current, pairs }: EvaluatorChange): string[] {
  const passRate = (section: SavedSection | null) => {
    if (section?.pass_rate == null) return section?.values ? `mean ${figure(section.values.mean)}` : UNKNOWN;
    return `${percent(section.pass_rate, section.threshold)} of ${count(section.passed + section.failed)}`;
  };
  const paired = pairs?.paired
    ? [...[pairs.paired, pairs.pass_to_fail, pairs.fail_to_pass].map(count), probability(pairs.paired_p)]
    : Array.from({ length: 4 }, () => UNKNOWN);
  const shownStatus = status === 'skipped' && baseline?.values && current?.values ? 'no verdicts' : status;
  return [name, shownStatus, passRate(baseline), passRate(current), ...paired];
}

function measuresOf({ baseline, current, cost_usd, latency_ms, summary_scores }: Comparison): string[][] {
  const line = (label: string, measure: Change, show: (amount: number | null) => string) => {
    const { baseline: before, current: now, change } = measure;
    const sign = change && change < 0 ? '-' : '+';
    const relative = change && before ? ` (${sign}${percent(Math.abs(change / before))})` : '';
    const difference = change === null ? 'unknown' : change === 0 ? 'none' : sign + show(Math.abs(change)) + relative;
    return [label, show(before), show(now), difference];
  };
  const gaps = [0, cost_usd.incomplete_rows.baseline, cost_usd.incomplete_rows.current];
  return [
    ['measure', 'baseline', 'current', 'change'],
    line('rows', { baseline: baseline.rows, current: current.rows, change: current.rows - baseline.rows }, (rows) =>
      count(rows ?? 0),
    ),
    line('total cost', cost_usd.total, money).map((cell, column) => (gaps[column] ? `at least ${cell}` : cell)),
    line('cost a row', cost_usd.mean, money),
    line('median latency', latency_ms.p50, elapsed),
    line('p95 latency', latency_ms.p95, elapsed),
    ...summary_scores.map((each) => [
      each.name,
      ...[each.baseline, each.current].map((value) => excerpt(figure(value), 40)),
      '',
    ]),
  ];
}

function flipsOf(heading: string, flips: readonly Flip[], total: number): ReportBlock[] {
  const lines = flips.map(({ row_id, reason }) =>
    reason ? `${row_id}: ${excerpt(reason, MAX_REASON_CHARS)}` : row_id,
  );
  return privateList(heading, lines, total);
}

function describePairwise(pairwise: Pairwise, maxListed: number): ReportBlock[] {
  const { judge, model, mock, wins, first_shown_wins, p, unanswered, not_asked, spend_usd, preferences } = pairwise;
  const notAsked = Object.entries(NOT_ASKED).flatMap(([key, words]) => {
    const rows = not_asked[key as keyof typeof NOT_ASKED];
    return rows > 0 ? `${count(rows)} ${words}` : [];
  });
  const unansweredCount = totalCount(unanswered);
  const lines = [
    `Current is better in ${count(wins.current)}, baseline in ${count(wins.baseline)}, and neither in ${count(wins.tie)} (sign test p ${probability(p)})`,
    `The answer shown first won ${count(first_shown_wins)} of ${count(wins.current + wins.baseline)}`,
    unansweredCount > 0 && `${counted(unansweredCount, 'pair')} got no verdict`,
    notAsked.length > 0 && `Not asked: ${notAsked.join(', ')}`,
    `Cost: ${spend_usd === null ? 'unknown' : money(spend_usd)}`,
    mock && 'This is a mock judge, whose verdicts mean nothing',
  ];
  const losses = preferences.filter(({ winner }) => winner === 'baseline');
  return [
    { heading: `Pairwise judge ${judge} (${model})`, lines: lines.filter((line) => line !== false) },
    ...privateList('No verdict', reasonLines(unanswered)),
    ...flipsOf('The baseline answered better', losses.slice(0, maxListed), losses.length),
  ];
}
