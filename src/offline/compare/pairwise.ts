import pLimit from 'p-limit';
import type { Answer, Judge } from '../../component/judge.js';
import { expectedAnswer } from '../../evaluators/evidence.js';
import { promptBlocks } from '../../evaluators/judged/material.js';
import { type PromptSpec, renderPrompt } from '../../evaluators/judged/prompt.js';
import { sumOf } from '../../lib/lists.js';
import { makeRow, samplePoint } from '../../model/row.js';
import type { SavedRow } from '../saved-result.js';
import { Frequencies } from '../scorecard/frequencies.js';
import type { ReasonCount } from '../scorecard/scorecard.js';
import { PagedArray } from '../statistics/paged-array.js';
import { mcnemar } from '../statistics/rates.js';
import type { Slots } from './slots.js';

export interface PairwiseSettings {
  readonly judge: Judge;
  readonly criteria?: string | undefined;
  /** Determines which pairs are sampled, and which answer of each pair is shown first. */
  readonly seed: string;
  readonly maxPairs: number;
  /** Masks everything that is sent to the judge, and the judge's reply. */
  mask(text: string): string;
}

type Winner = 'baseline' | 'current' | 'tie';

interface Preference {
  readonly row_id: string;
  readonly winner: Winner;
  readonly shown_first: Exclude<Winner, 'tie'>;
  readonly reason: string;
}

export interface Pairwise {
  readonly judge: string;
  readonly model: string;
  readonly mock: boolean;
  readonly seed: string;
  readonly wins: Readonly<Record<Winner, number>>;
  /** How many wins went to the answer shown first. A share far from half means that the judge has a position bias. */
  readonly first_shown_wins: number;
  /** The p-value of the sign test on the wins, or null if there is no verdict. */
  readonly p: number | null;
  /** Why pairs that were sent to the judge got no verdict. */
  readonly unanswered: readonly ReasonCount[];
  /** The number of rows of the current result that were not sent to the judge, by reason. */
  readonly not_asked: Readonly<
    Record<'no_counterpart' | 'other_input' | 'no_output' | 'same_output' | 'over_max_pairs', number>
  >;
  /** Null if the cost of any call is unknown. */
  readonly spend_usd: number | null;
  readonly preferences: readonly Preference[];
}

const DEFAULT_CRITERIA = 'The better answer is more correct, and does more of what the input asks.';

/** Asks a judge which of two answers to one input is better. The judge is never told which answer is newer. */
export async function judgePairs(slots: Slots, settings: PairwiseSettings): Promise<Pairwise> {
  const { judge, seed, mask } = settings;
  const { pairs, not_asked } = choosePairs(slots, settings);
  const asked = await pLimit(judge.concurrency * 2).map(pairs, async (pair) => {
    const order =
      samplePoint(`${seed}\norder\n${pair.current.id}`) < 0.5
        ? (['baseline', 'current'] as const)
        : (['current', 'baseline'] as const);
    const { question } = renderPrompt(promptFor(pair[order[0]], pair[order[1]], settings), judge.maxInput);
    return { row_id: pair.current.id, order, answer: await judge.ask(question, { since: Infinity, mask }) };
  });

  const unanswered = new Frequencies();
  const preferences = asked.flatMap(({ row_id, order: [first, second], answer }): Preference[] => {
    if (!('value' in answer)) {
      unanswered.add(mask('error' in answer ? `error: ${answer.error}` : `skipped: ${answer.skipped}`));
      return [];
    }
    const winner = answer.value === 'tie' ? 'tie' : answer.value === 'A' ? first : second;
    return [{ row_id, winner, shown_first: first, reason: mask(answer.reasoning) }];
  });
  const winsOf = (winner: Winner) => preferences.filter((each) => each.winner === winner).length;
  return {
    judge: judge.name,
    model: judge.model,
    mock: judge.provider === 'mock',
    seed,
    wins: { baseline: winsOf('baseline'), current: winsOf('current'), tie: winsOf('tie') },
    first_shown_wins: preferences.filter(({ winner, shown_first }) => winner === shown_first).length,
    p: preferences.length === 0 ? null : mcnemar(winsOf('baseline'), winsOf('current')),
    unanswered: unanswered.reasons(),
    not_asked,
    spend_usd: spendOf(asked.map(({ answer }) => answer)),
    preferences,
  };
}

function spendOf(answers: readonly Answer[]): number | null {
  if (answers.some(({ nanodollars }) => nanodollars === null)) return null;
  return sumOf(answers, ({ nanodollars }) => nanodollars ?? 0) / 1e9;
}

function promptFor(
  first: SavedRow,
  second: SavedRow,
  { criteria = DEFAULT_CRITERIA, mask }: PairwiseSettings,
): PromptSpec {
  const masked = (text: string | null | undefined) => text && mask(text);
  const reference = expectedAnswer(makeRow({ expected: first.expected ?? second.expected }));
  const material = {
    input: masked(first.input),
    reference: masked(reference),
    'answer A': masked(first.output),
    'answer B': masked(second.output),
  };
  return {
    parts: [
      `Two runs of an agent had the same input. Decide which gave the better answer by these criteria:\n\n${criteria}\n\nThe answers come in a random order, which says nothing of them, and length earns nothing by itself. If neither is better, it is a tie.`,
      ...promptBlocks(material, []),
    ],
    scale: { kind: 'categories', values: ['A', 'B', 'tie'] },
    field: 'better',
  };
}

/** A hash of the text. The hash is never zero, because zero marks a missing row. */
const fingerprint = (text: string | null) => 1 + samplePoint(text ?? '');

/** Takes a random sample of the rows whose answers differ. Only the text of sampled rows is kept in memory. */
function choosePairs({ baseline, current }: Slots, { seed, maxPairs }: PairwiseSettings) {
  const [inputs, outputs] = [new PagedArray(Float64Array), new PagedArray(Float64Array)];
  for (const { id, input, output } of baseline.result.rows()) {
    inputs.set(baseline.slotOf(id), fingerprint(input));
    if (output) outputs.set(baseline.slotOf(id), fingerprint(output));
  }

  const not_asked = { no_counterpart: 0, other_input: 0, no_output: 0, same_output: 0, over_max_pairs: 0 };
  const chosen: { readonly rank: number; readonly slot: number; readonly row: SavedRow }[] = [];
  const trim = () => {
    not_asked.over_max_pairs += chosen.sort((a, b) => a.rank - b.rank).splice(maxPairs).length;
  };
  for (const row of current.result.rows()) {
    const slot = current.slotOf(row.id);
    if (inputs.get(slot) === 0) not_asked.no_counterpart++;
    else if (inputs.get(slot) !== fingerprint(row.input)) not_asked.other_input++;
    else if (outputs.get(slot) === 0 || !row.output) not_asked.no_output++;
    else if (outputs.get(slot) === fingerprint(row.output)) not_asked.same_output++;
    else chosen.push({ rank: samplePoint(`${seed}\nchoice\n${row.id}`), slot, row });
    if (chosen.length >= 2 * maxPairs) trim();
  }
  trim();

  const bySlot = new Map(chosen.map(({ slot, row }) => [slot, row]));
  const pairs: { baseline: SavedRow; current: SavedRow }[] = [];
  for (const row of baseline.result.rows()) {
    const counterpart = bySlot.get(baseline.slotOf(row.id));
    if (counterpart) pairs.push({ baseline: row, current: counterpart });
  }
  return { pairs, not_asked };
}
