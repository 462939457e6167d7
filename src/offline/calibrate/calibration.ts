import { sumOf } from '../../lib/lists.js';
import type { Row } from '../../model/row.js';
import type { Run } from '../../model/run.js';
import { count, counted, figure } from '../format.js';
import type { SavedResult, SavedRow, SavedScore } from '../saved-result.js';
import { Frequencies, totalCount } from '../scorecard/frequencies.js';
import { quoteMasked, quoteScore, quoteUnmasked } from '../scorecard/quotes.js';
import { type GateVerdict, labelOf, type QuotedScore, type ReasonCount, type Section } from '../scorecard/scorecard.js';
import { type Agreement, agreementOf, type Confusion, cellOf } from '../statistics/agreement.js';
import type { Labels, Subject } from './labels.js';

export interface Disagreement extends QuotedScore {
  readonly judge_passed: boolean;
  readonly people_passed: boolean;
}

type AgreementFigures = Omit<Agreement, 'accuracy'> & { readonly pairs: number; readonly accuracy: number | null };

export interface JudgeCalibration extends AgreementFigures {
  readonly name: string;
  readonly verdict: Exclude<GateVerdict, 'not_gated'>;
  readonly verdict_reason: string;
  /** Why the judge gave no pass or failure on rows that have a label. */
  readonly unanswered: readonly ReasonCount[];
  /** The number of rows left out because as many people passed them as failed them. */
  readonly split_labels: number;
  readonly disagreements: readonly Disagreement[];
}

export interface Calibration {
  readonly schema_version: 1;
  readonly min_kappa: number;
  readonly trusted: boolean;
  readonly evaluators: readonly JudgeCalibration[];
  /** The figures over the pairs of all evaluators together. */
  readonly overall: AgreementFigures;
}

export type EvaluatorRef = Pick<Section, 'name' | 'evaluator' | 'type'>;
type LabelledRow = Pick<Row, 'id' | 'case_id' | 'input' | 'output' | 'metadata'>;

const emptyTally = () => ({
  confusion: { tp: 0, fp: 0, tn: 0, fn: 0 },
  unanswered: new Frequencies(),
  disagreements: [] as Disagreement[],
  split: 0,
});

/** Compares the verdicts of the chosen evaluators with human labels, one score at a time. */
export class Calibrator {
  readonly #labels: Labels;
  readonly #chosen: readonly EvaluatorRef[];
  readonly #maxListed: number;
  readonly #tallies = new Map<string, ReturnType<typeof emptyTally>>();

  constructor(labels: Labels, chosen: readonly EvaluatorRef[], maxListed: number) {
    this.#labels = labels;
    this.#chosen = chosen;
    this.#maxListed = maxListed;
  }

  /** Adds the scores of an earlier run. Only the rows that have a label are held in memory. */
  addSaved(result: SavedResult): void {
    const labelled = new Map<string, SavedRow>();
    for (const row of result.rows())
      if (this.#chosen.some(({ name }) => this.#labels(name, { kind: 'trace', id: row.trace_id, row }) !== undefined))
        labelled.set(row.id, row);
    for (const score of result.scores()) this.#add(score, labelled.get(score.row_id));
  }

  addRuns(runs: readonly Run[]): void {
    for (const { row, spanRows, scores } of runs)
      for (const score of scores)
        this.#add(score, score.span_id === null ? row : spanRows().find(({ span_id }) => span_id === score.span_id));
  }

  #add(score: SavedScore, row: LabelledRow | undefined): void {
    const { name, evaluator = name, status, passed, comment } = score;
    const chosen = this.#chosen.find((each) => each.evaluator === evaluator);
    const label = chosen && this.#labels(name, subjectOf(score, row));
    if (label === undefined) return;
    const tally = this.#tallies.get(labelOf(score)) ?? emptyTally();
    this.#tallies.set(labelOf(score), tally);
    if (label === 'split') tally.split++;
    else if (passed === null)
      tally.unanswered.add(status === 'scored' ? 'the score neither passes nor fails' : `${status}: ${comment}`);
    else {
      tally.confusion[cellOf(passed, label)]++;
      if (passed === label || tally.disagreements.length >= this.#maxListed) return;
      const quote = chosen?.type === 'pii' ? quoteMasked : quoteUnmasked;
      tally.disagreements.push({ ...quoteScore(score, row, quote), judge_passed: passed, people_passed: label });
    }
  }

  get isEmpty(): boolean {
    return this.#tallies.size === 0;
  }

  /** `sections` come from the run's scorecard, so that an evaluator with no labelled row is still reported. */
  finish(sections: readonly EvaluatorRef[], minKappa: number): Calibration {
    const evaluators = sections
      .filter(({ evaluator }) => this.#chosen.some((each) => each.evaluator === evaluator))
      .map((section): JudgeCalibration => {
        const name = labelOf(section);
        const { confusion, unanswered, split, disagreements } = this.#tallies.get(name) ?? emptyTally();
        // When user code that names its own scores throws, the error is recorded under the evaluator's name.
        const parent = name === section.evaluator ? undefined : this.#tallies.get(section.evaluator);
        const reasons = [...unanswered.reasons(), ...(parent?.unanswered.reasons() ?? [])];
        const figures = figuresOf(confusion);
        const [verdict, verdict_reason] = agreementVerdict(figures, totalCount(reasons), minKappa);
        return { name, verdict, verdict_reason, ...figures, unanswered: reasons, split_labels: split, disagreements };
      });
    const total = (cell: keyof Confusion) => sumOf(evaluators, (each) => each[cell]);
    return {
      schema_version: 1,
      min_kappa: minKappa,
      trusted: evaluators.length > 0 && evaluators.every(({ verdict }) => verdict === 'passed'),
      evaluators,
      overall: figuresOf({ tp: total('tp'), fp: total('fp'), tn: total('tn'), fn: total('fn') }),
    };
  }
}

function subjectOf({ revision, session_id, span_id, trace_id }: SavedScore, row: LabelledRow | undefined): Subject {
  if (revision !== undefined && trace_id === null) return { kind: 'session', id: session_id, row };
  return span_id === null ? { kind: 'trace', id: trace_id, row } : { kind: 'observation', id: span_id, row };
}

function figuresOf(confusion: Confusion): AgreementFigures {
  const agreement = agreementOf(confusion);
  const pairs = confusion.tp + confusion.fp + confusion.tn + confusion.fn;
  return { pairs, ...agreement, accuracy: pairs === 0 ? null : agreement.accuracy };
}

function agreementVerdict(
  { pairs, kappa, sensitivity, specificity }: AgreementFigures,
  unanswered: number,
  minKappa: number,
): [JudgeCalibration['verdict'], string] {
  if (kappa === null) return ['inconclusive', 'it gave no verdict on any labelled row'];
  // When all labels are the same, a judge that always gives that verdict would agree perfectly.
  if (sensitivity === null || specificity === null)
    return ['inconclusive', `people ${sensitivity === null ? 'failed' : 'passed'} every row. Label some of each kind`];
  if (kappa < minKappa) return ['failed', `kappa ${figure(kappa)} is under ${minKappa}`];
  if (unanswered > pairs)
    return [
      'inconclusive',
      `it gave no verdict on ${counted(unanswered, 'labelled row')}, and one on only ${count(pairs)}`,
    ];
  return ['passed', `kappa ${figure(kappa)} meets ${minKappa}`];
}
