import { z } from 'zod';

/** For evaluators whose numbers mean nothing to evalcol until the user says which are good. */
export const rangeSettings = {
  min: z.number().optional().describe('A number passes from this up.'),
  max: z.number().optional().describe('A number passes up to this. With neither, it is recorded with no pass or fail.'),
};

export type Range = z.output<z.ZodObject<typeof rangeSettings>>;

export function judgeNumber(value: number, { min, max }: Range): { passed?: boolean; comment?: string } {
  if (min !== undefined && value < min) return { passed: false, comment: `${value} is under ${min}` };
  if (max !== undefined && value > max) return { passed: false, comment: `${value} is over ${max}` };
  return (min ?? max) === undefined ? {} : { passed: true };
}
