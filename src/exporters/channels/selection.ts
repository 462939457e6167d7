import { z } from 'zod';
import { rowCondition } from '../../cel/row-expression.js';
import { isSession, type Run } from '../../model/run.js';

/** The settings of a channel that takes selected rows, each once. `name` describes the setting of that name. */
export function selectionSettings(name: string) {
  return z.strictObject({
    name: z.string().trim().min(1).describe(name),
    when: rowCondition.optional().describe('A CEL condition over the row and its scores. If unset, every run is sent.'),
    level: z.enum(['trace', 'session']).default('trace').describe('Whether to send single runs or whole sessions.'),
  });
}

export type Selection = z.output<ReturnType<typeof selectionSettings>>;

/** The runtime has already applied `when`. Health checks and our own judges' calls are not runs of an agent. */
export function isSelected({ level }: Selection, run: Run): boolean {
  const { isNew, row } = run;
  const isOfLevel = isSession(run) === (level === 'session');
  return isNew && isOfLevel && !row.flags.includes('not_llm') && !row.flags.includes('judge_call');
}
