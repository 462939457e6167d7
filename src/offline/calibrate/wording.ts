import { count, counted, excerpt, figure, percent } from '../format.js';
import { privateList, type ReportBlock } from '../report-block.js';
import { reasonLines, totalCount } from '../scorecard/frequencies.js';
import { locationOf } from '../scorecard/wording.js';
import type { Calibration, Disagreement, JudgeCalibration } from './calibration.js';

const VERDICTS = { passed: 'trusted', failed: 'NOT TRUSTED', inconclusive: 'INCONCLUSIVE' };
/** With fewer pairs than this, one changed label can move kappa by a tenth or more. */
const FEW_PAIRS = 30;

export function describeCalibration({ evaluators, overall }: Calibration): ReportBlock[] {
  const together = evaluators.length > 1 ? [{ heading: 'All together', lines: [figuresLine(overall)] }] : [];
  return [...evaluators.flatMap(describeJudge), ...together];
}

function figuresLine({ pairs, kappa, accuracy, sensitivity, specificity }: Calibration['overall']): string {
  return `${counted(pairs, 'row')}: kappa ${figure(kappa)}, accuracy ${percent(accuracy)}, sensitivity ${percent(sensitivity)}, specificity ${percent(specificity)}`;
}

function describeJudge(judge: JudgeCalibration): ReportBlock[] {
  const { name, verdict, verdict_reason, pairs, tp, fp, tn, fn, unanswered, split_labels, disagreements } = judge;
  const notes = [
    figuresLine(judge),
    pairs > 0 && pairs < FEW_PAIRS && 'With so few rows, kappa is rough',
    split_labels > 0 && `${counted(split_labels, 'row')} left out, since people were evenly split`,
    unanswered.length > 0 && `${counted(totalCount(unanswered), 'labelled row')} got no verdict`,
  ];
  return [
    {
      heading: `${name} is ${VERDICTS[verdict]}: ${verdict_reason}`,
      table: [
        ['', 'people passed', 'people failed'],
        ['judge passed', count(tp), count(fp)],
        ['judge failed', count(fn), count(tn)],
      ],
      lines: notes.filter((note) => note !== false),
    },
    ...privateList('No verdict', reasonLines(unanswered)),
    ...privateList('Disagreements', disagreements.map(disagreementLine), fp + fn),
  ];
}

function disagreementLine(each: Disagreement): string {
  const verdicts = each.judge_passed ? 'judge passed, people failed' : 'judge failed, people passed';
  return `${locationOf(each)} (${verdicts})${each.reason ? `: ${excerpt(each.reason, 200)}` : ''}`;
}
