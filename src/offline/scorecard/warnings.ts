import type { CounterStore } from '../../component/counter-store.js';
import type { Config } from '../../config/load.js';
import { count, counted } from '../format.js';
import { labelOf, type Section } from './scorecard.js';

/** Why an evaluator made no score for a row, by the `outcome` label of the `evaluations` counter. */
export const LEFT_OUT: Readonly<Record<string, string>> = {
  when_false: 'its `when` was false',
  when_missing_value: 'a value in its `when` was missing',
  not_sampled: 'not sampled (see --no-sample)',
  other_dimension: "the row's dimension names another type",
  not_llm: 'no GenAI span',
  judge_call: "a judge's own call",
  no_session: 'no session_id',
};

/** Warns when an evaluator's figures could mislead: it matched no row, skipped most rows, or used a mock judge. */
export function sectionWarnings(section: Section): string[] {
  const { passed, failed, unjudged, skipped, errors, left_out, judge } = section;
  const name = labelOf(section);
  const scored = passed + failed + unjudged;
  if (scored + skipped + errors === 0) {
    const why = Object.entries(left_out).map(([reason, rows]) => `${LEFT_OUT[reason]}: ${rows}`);
    return [`${name} matched no row (${why.join('; ') || 'nothing of its level reached it'})`];
  }
  return [
    skipped > scored &&
      `${name} skipped ${counted(skipped, 'row')}, and scored ${scored > 0 ? `only ${count(scored)}` : 'none'}`,
    judge?.mock && `${name} asked a mock judge, whose verdicts mean nothing`,
  ].filter((each) => typeof each === 'string');
}

export function processorWarnings(processors: Config['processors'], counters: CounterStore): string[] {
  return processors.flatMap(({ id }) => {
    const rows = (outcome: string) => counters.total('rows', { processor: id, outcome });
    const keyless = rows('unmatched') + rows('ambiguous');
    return [
      rows('dropped') > 0 && `${id} dropped ${rows('dropped')} row(s)`,
      keyless > 0 && `${id} found no answer key for ${keyless} row(s)`,
    ].filter((each) => typeof each === 'string');
  });
}
