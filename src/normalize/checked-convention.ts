import { z } from 'zod';
import { ContractError } from '../lib/errors.js';
import { EXTRA_COUNTS } from '../model/prices.js';
import { SPAN_ROLES } from '../model/row.js';
import type { Convention, ConventionDefinition, SpanData, SpanFacts } from './convention.js';

const text = z.string();
const count = z.number().nonnegative().optional();
const flag = z.boolean().optional();
const messages = z.array(
  z.object({ role: z.enum(['system', 'user', 'assistant', 'tool']), text, requests: z.array(z.unknown()) }),
);

export const FACT_SCHEMAS: Readonly<Record<keyof SpanFacts, z.ZodType>> = {
  ...{ requestModel: text, responseModel: text, model: text, provider: text, serviceTier: text, responseId: text },
  ...{ finishReason: text, toolName: text, toolCallId: text, errorMessage: text },
  ...{ input: z.unknown(), output: z.unknown(), prompt: messages, completion: messages },
  ...{ role: z.enum(SPAN_ROLES), documents: z.array(text), tags: z.array(text), metadata: z.record(text, z.unknown()) },
  costNanodollars: z.int().nonnegative(),
  uncounted: text,
  outputTools: z.array(text),
  usage: z.strictObject({
    ...{ input: count, output: count, total: count, cacheRead: count, cacheWrite: count, cacheWriteHour: count },
    ...{ reasoning: count, cacheOutsideInput: flag, reasoningOutsideOutput: flag },
    ...{ cacheWriteMinutes: count, toolUse: count, toolUseOutsideInput: flag },
    extras: z.partialRecord(z.enum(EXTRA_COUNTS), count).optional(),
  }),
};

/** Checks what a plug-in's readers return. A token count that is text would otherwise give a wrong cost in silence. */
export function checkedConvention(convention: ConventionDefinition): Convention {
  const readers = Object.entries(convention.read).map(([fact, read]) => {
    const fail = (what: string) =>
      new ContractError(`the reader "${fact}" of the convention ${convention.type} ${what}`);
    const checked = (data: SpanData) => {
      let value: unknown;
      try {
        value = read?.(data) ?? undefined;
      } catch (error) {
        throw fail(`threw ${(error as Error | undefined)?.name ?? 'an error'}`);
      }
      if (value === undefined || FACT_SCHEMAS[fact as keyof SpanFacts].safeParse(value).success) return value;
      throw fail('returned a value of the wrong type');
    };
    return [fact, checked];
  });
  return { ...convention, read: Object.fromEntries(readers) };
}
