import { z } from 'zod';
import type { Row } from '../../model/row.js';
import { defineSlowEvaluator } from '../define.js';
import { answerFields, expectedAnswer, shownCallFields } from '../evidence.js';
import { conversation, documents, promptBlocks, toolCalls } from './material.js';
import { checkScale, judgeTaskOf, questionSettings, scoreTypeOf } from './question-settings.js';
import { judgedWork } from './work.js';

const RUBRICS = {
  relevance: {
    criteria:
      'The output speaks to what the input asks, and stays on that subject. Whether it is true or complete does not matter here.',
    needs: ['input', 'output'],
  },
  helpfulness: {
    criteria:
      'The output moves the user towards what they wanted: it answers or acts, or it says plainly why it cannot and what to do next. Length and politeness earn nothing by themselves.',
    needs: ['input', 'output'],
  },
  correctness: {
    criteria:
      'The output agrees with the reference in every fact that matters to the input, and leaves none of them out. Other wording, and extra detail that contradicts nothing, are fine.',
    needs: ['output', 'reference'],
  },
} as const;

function materialOf(row: Row, needs: readonly string[]) {
  const isSession = row.kind === 'session';
  const texts = {
    [isSession ? 'conversation' : 'earlier turns']: conversation(row),
    input: row.input,
    'retrieved documents': documents(row),
    'tool calls': isSession ? undefined : toolCalls(row),
    output: row.output,
    reference: expectedAnswer(row),
  };
  return promptBlocks(texts, needs);
}

export const llmJudge = defineSlowEvaluator({
  type: 'llm_judge',
  summary:
    'Asks a model to score a run by your criteria, a built-in rubric, or your own prompt. See [Judges](../judges.md).',
  scoreType: scoreTypeOf,
  config: z
    .strictObject({
      criteria: z
        .string()
        .min(1)
        .optional()
        .describe(
          "What a good run does. The judge sees the run's turns, documents, tool calls, output and expected answer.",
        ),
      rubric: z
        .enum(['relevance', 'helpfulness', 'correctness'])
        .optional()
        .describe('Built-in criteria. `correctness` needs an expected answer.'),
      ...questionSettings,
    })
    .superRefine(checkScale)
    .refine(
      ({ criteria, rubric, prompt }) => [criteria, rubric, prompt].filter(Boolean).length === 1,
      'give one of criteria, rubric and prompt',
    ),
  examples: [
    { judge: 'main', criteria: "The answer resolves the customer's request.", sample: 0.05 },
    {
      prompt: 'What is the tone of this reply? {output}',
      categories: ['warm', 'neutral', 'rude'],
      passing: ['warm', 'neutral'],
    },
  ],
  evidence: ({ prompt, criteria }, row) => ({
    reads: prompt?.reads ?? ['input', ...answerFields(row), ...(criteria ? shownCallFields(row) : [])],
    needsAll: true,
  }),
  slowWork: (config, context) =>
    judgedWork(config.judge, context, (row, scores) =>
      judgeTaskOf(config, { row, scores }, () => {
        const { criteria, needs } = config.rubric
          ? RUBRICS[config.rubric]
          : { criteria: config.criteria, needs: ['output'] };
        return {
          question: `Decide whether the agent's run meets these criteria:\n\n${criteria}`,
          material: materialOf(row, needs),
        };
      }),
    ),
});
