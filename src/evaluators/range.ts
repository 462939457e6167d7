import { z } from 'zod';

/** Settings for evaluators whose numeric scores pass or fail only once the user gives a range. */
export const rangeSettings = {
  min: z.number().optional().describe('The lowest number that passes.'),
  max: z.number().optional().describe('The highest number that passes. With no limit, there is no pass or fail.'),
};

type Range = z.output<z.ZodObject<typeof rangeSettings>>;

export function judgeNumber(value: number, { min, max }: Range): { passed?: boolean; comment?: string } {
  if (min !== undefined && value < min) return { passed: false, comment: `${value} is under ${min}` };
  if (max !== undefined && value > max) return { passed: false, comment: `${value} is over ${max}` };
  return (min ?? max) === undefined ? {} : { passed: true };
}
