import { z } from 'zod';
import { rowCondition } from '../../cel/row-expression.js';
import type { Run } from '../../model/run.js';

/** The settings of a channel that takes some rows, each once. */
export function choiceOf(name: string) {
  return z.strictObject({
    name: z.string().trim().min(1).describe(name),
    when: rowCondition.optional().describe('A CEL condition over the row and its scores. If unset, every run goes.'),
    level: z.enum(['trace', 'session']).default('trace').describe('Whether it takes runs or whole sessions.'),
  });
}

export type Choice = z.output<ReturnType<typeof choiceOf>>;

/** The runtime has applied `when`. A health check is no run of an agent, and nor is one of our own judges' calls. */
export function isChosen({ level }: Choice, { isNew, revision, row }: Run): boolean {
  const isOfLevel = (revision !== undefined) === (level === 'session');
  return isNew && isOfLevel && !row.flags.includes('not_llm') && !row.flags.includes('judge_call');
}
