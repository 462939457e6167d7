import { z } from 'zod';
import { rowCondition } from '../cel/row-expression.js';
import { fraction } from '../component/settings.js';
import { samplePoint } from '../model/row.js';
import type { Run } from '../model/run.js';

/** Settings that every evaluator takes. */
export const selectionSettings = {
  when: rowCondition
    .optional()
    .describe('A CEL condition over the row and its earlier scores. Rows that do not meet it get no score.'),
  sample: fraction.default(1).describe("The fraction of rows to score. The choice depends only on the row's id."),
  level: z
    .enum(['trace', 'span', 'session'])
    .default('trace')
    .describe('What to score: each trace, each span, or each session (a conversation) once it is idle.'),
  threshold: fraction
    .optional()
    .describe("The pass rate that this evaluator needs for a scorecard's gate to pass. It does not affect scoring."),
};

export type Selection = z.output<z.ZodObject<typeof selectionSettings>>;

/** Decides which rows an evaluator leaves out. A reason is a counter label, and undefined means the row is scored. */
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
    /** Returns a sentence for the user that explains a reason. */
    explain(reason: string, subject: Pick<Run, 'row' | 'scores'>): string {
      return (
        reasons[reason] ??
        `\`when: ${when?.source}\` needs ${when?.lacks(subject).join(' and ') || 'a value'}, which the row lacks`
      );
    },
    reasonToOmitRow(subject: Pick<Run, 'row' | 'scores'>): string | undefined {
      const { id, flags, dimension } = subject.row;
      if (dimension !== null && dimension !== type) return 'other_dimension';
      if (flags.includes('judge_call')) return 'judge_call';
      if (!wantsPlainTraces && flags.includes('not_llm')) return 'not_llm';
      const matches = when ? when.evaluate(subject) : true;
      if (!matches) return matches === undefined ? 'when_missing_value' : 'when_false';
      return isUnsampled(id) ? 'not_sampled' : undefined;
    },
    /** Applies the checks that need only one turn, so that turns are not stored for a session that is left out. */
    reasonToOmitTurn({ row: { session_id, flags } }: Run): string | undefined {
      const excludingFlag = flags.find((flag) => flag === 'not_llm' || flag === 'judge_call');
      if (excludingFlag) return excludingFlag;
      if (session_id === null) return 'no_session';
      return isUnsampled(session_id) ? 'not_sampled' : undefined;
    },
  };
}
