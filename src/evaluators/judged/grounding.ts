import { z } from 'zod';
import { toText } from '../../lib/json.js';
import { defineSlowEvaluator } from '../define.js';
import { answerFields, answersOf } from '../evidence.js';
import { documents, MissingPart, promptBlocks } from './material.js';
import { judgedWork, judgeSetting } from './work.js';

const QUESTION = `Rate how well the sources support the factual claims of the output. Use the sources alone: a claim that is true but not in them is unsupported. Greetings, questions and an admission of not knowing are not claims.

5: every claim is supported
4: only a trivial detail is unsupported
3: a claim that matters is unsupported
2: most claims are unsupported, or one contradicts the sources
1: the output is invented`;

export const grounding = defineSlowEvaluator({
  type: 'grounding',
  summary:
    "Asks a model how well the row's `context` (its retrieved documents) supports the answer, from 1 (invented) to 5 (fully supported).",
  scoreType: 'numeric',
  config: z.strictObject({
    judge: judgeSetting,
    min: z.number().min(1).max(5).default(4).describe('The lowest rating that passes.'),
    tool_results: z
      .boolean()
      .default(false)
      .describe('Also score runs that retrieved nothing, against their tool results alone.'),
  }),
  examples: [{ judge: 'main', tool_results: true }],
  evidence: (_, row) => ({ reads: answerFields(row), needsAll: true }),
  slowWork: ({ judge, min, tool_results }, context) =>
    judgedWork(judge, context, (row) => {
      const results = row.tool_calls
        .flatMap(({ name, result }) => (result === null ? [] : [`${name}: ${toText(result)}`]))
        .join('\n');
      if (row.context.length === 0 && !(tool_results && results)) throw new MissingPart('context');
      const sources = { 'sources: documents': documents(row), 'sources: tool results': results };
      return {
        scale: { kind: 'choices', values: [1, 2, 3, 4, 5] },
        parts: [
          QUESTION,
          ...promptBlocks({ input: row.input, ...sources, output: answersOf(row).join('\n\n') }, ['output']),
        ],
        interpret(median) {
          // A panel's median can fall between two ratings. It is rounded to the even one, as in Assevra.
          const value = Number.isInteger(median) ? Number(median) : 2 * Math.round(Number(median) / 2);
          return { value, passed: value >= min };
        },
      };
    }),
});
