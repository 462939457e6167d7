import { z } from 'zod';
import { rowCondition } from '../cel/row-expression.js';
import { fraction } from '../component/settings.js';
import { samplePoint } from '../model/row.js';
import type { Run } from '../model/run.js';

/** Settings that every evaluator takes. */
export const selectionSettings = {
  when: rowCondition
    .optional()
    .describe('A CEL condition over the row and its earlier scores. Other rows make no score.'),
  sample: fraction.default(1).describe("The share of rows to score, chosen by the row's id alone."),
  level: z
    .enum(['trace', 'span', 'session'])
    .default('trace')
    .describe('Score each trace, each of its spans, or each conversation once it is idle.'),
  threshold: fraction.optional().describe('The pass rate that a gate needs. It does not affect scoring.'),
};

export type Selection = z.output<z.ZodObject<typeof selectionSettings>>;

/** Says why an evaluator of this type leaves a row out, if it does. The reason labels a counter. */
export function selector(type: string, { when, sample }: Selection) {
  const wantsPlainTraces = when?.source.includes('not_llm') ?? false;
  const isUnsampled = (id: string) => sample < 1 && samplePoint(id) >= sample;
  const reasons: Readonly<Record<string, string>> = {
    other_dimension: 'the row is for another type of evaluator',
    judge_call: "it is a call of one of evalcol's own judges",
    not_llm: 'it has no GenAI span, and no `when` asks for the flag not_llm',
    when_false: `\`when: ${when?.source}\` is false`,
    not_sampled: `it is not in the sample (sample: ${sample})`,
    no_session: 'it has no session_id',
  };
  return {
    /** A reason in words. */
    explain(reason: string, subject: Pick<Run, 'row' | 'scores'>): string {
      return (
        reasons[reason] ??
        `\`when: ${when?.source}\` needs ${when?.lacks(subject).join(' and ') || 'a value'}, which the row lacks`
      );
    },
    ofRow(subject: Pick<Run, 'row' | 'scores'>): string | undefined {
      const { id, flags, dimension } = subject.row;
      if (dimension !== null && dimension !== type) return 'other_dimension';
      if (flags.includes('judge_call')) return 'judge_call';
      if (!wantsPlainTraces && flags.includes('not_llm')) return 'not_llm';
      const matches = when ? when.evaluate(subject) : true;
      if (!matches) return matches === undefined ? 'when_missing_value' : 'when_false';
      return isUnsampled(id) ? 'not_sampled' : undefined;
    },
    /** What can be told of a session from one turn, so that turns are not kept for nothing. */
    ofTurn({ row: { session_id, flags } }: Run): string | undefined {
      const alien = flags.find((flag) => flag === 'not_llm' || flag === 'judge_call');
      if (alien) return alien;
      if (session_id === null) return 'no_session';
      return isUnsampled(session_id) ? 'not_sampled' : undefined;
    },
  };
}
