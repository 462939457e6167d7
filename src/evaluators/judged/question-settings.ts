import { z } from 'zod';
import type { Scale } from '../../component/judge.js';
import { names } from '../../component/settings.js';
import { describeScale, isOnScale } from '../../judges/scale.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { toText } from '../../lib/json.js';
import type { ScoreType } from '../../model/score.js';
import { judgeNumber, rangeSettings } from '../range.js';
import type { RowText } from './prompt.js';
import { type Subject, template } from './template.js';
import { type JudgeTask, judgeSetting } from './work.js';

const example = z.strictObject({
  inputs: z.unknown().optional(),
  outputs: z.unknown().refine((given) => given !== undefined, 'is required'),
  reasoning: z.string().optional(),
  score: z.union([z.boolean(), z.number(), z.string()], 'is required: the right score for this example'),
});

/** Settings for the evaluators whose question and scale the user chooses. */
export const questionSettings = {
  judge: judgeSetting,
  prompt: template
    .optional()
    .describe(
      'Your own prompt, which replaces the built-in question. `{output}` or `{{ any CEL }}` inserts a part of the row.',
    ),
  system: z.string().optional().describe("Text to add to the judge's system prompt."),
  examples: z
    .array(example)
    .default([])
    .describe('Worked examples for the judge, each `{inputs, outputs, reasoning, score}`.'),
  continuous: z.boolean().default(false).describe('Score from 0 to 1 instead of true or false.'),
  choices: z.array(z.number()).min(2, 'give at least two').optional().describe('Score with one of these numbers.'),
  categories: z.array(z.string()).min(2, 'give at least two').optional().describe('Score with one of these labels.'),
  passing: names
    .optional()
    .describe('The categories that pass. If unset, the category is recorded with no pass or fail.'),
  ...rangeSettings,
};

type Settings = z.output<z.ZodObject<typeof questionSettings>>;

function scaleOf({ categories, choices, continuous }: Settings): Scale {
  if (categories) return { kind: 'categories', values: categories };
  if (choices) return { kind: 'choices', values: choices };
  return { kind: continuous ? 'continuous' : 'boolean' };
}

export function scoreTypeOf(settings: Settings): ScoreType {
  if (settings.categories) return 'categorical';
  return settings.choices || settings.continuous ? 'numeric' : 'boolean';
}

export function checkScale(settings: Settings, context: z.RefinementCtx): void {
  const { categories, choices, continuous, passing = [], min, max, examples } = settings;
  const refuse = (path: (string | number)[], message: string) => context.addIssue({ code: 'custom', path, message });
  if (categories && (choices || continuous)) refuse(['categories'], 'choose between categories and numbers');
  if (passing.some((label) => !categories?.includes(label))) refuse(['passing'], 'each must be one of categories');
  if ((min ?? max) !== undefined && scoreTypeOf(settings) !== 'numeric')
    refuse([min === undefined ? 'max' : 'min'], 'this needs continuous or choices');
  for (const [index, { score }] of examples.entries()) {
    if (!isOnScale(scaleOf(settings), score))
      refuse(['examples', index, 'score'], `expected ${describeScale(scaleOf(settings))}`);
  }
}

const SCALE_INSTRUCTIONS: Readonly<Record<Scale['kind'], string>> = {
  boolean: 'Score true if it does, and false if it does not.',
  continuous: 'Score how fully it does, from 0 for not at all to 1 for completely.',
  choices:
    'Score how fully it does. A higher number is better, unless the wording above gives the numbers other meanings.',
  categories: 'Choose the label that fits best.',
};

/** Builds a judge's task from the user's `prompt`, or else from the question and material that `standard` returns. */
export function judgeTaskOf(
  settings: Settings,
  subject: Subject,
  standard: () => { question: string; material: (string | RowText)[] },
): JudgeTask {
  const { prompt, system, examples, passing } = settings;
  const scale = scaleOf(settings);
  const worked = examples.map(({ inputs, outputs, reasoning, score }, index) =>
    [
      `Example ${index + 1}`,
      inputs !== undefined && `Input: ${toText(inputs)}`,
      `Output: ${toText(outputs)}`,
      `Verdict: ${stringifyJson({ reasoning, score })}`,
    ]
      .filter(Boolean)
      .join('\n'),
  );
  const standardParts = () => {
    const { question, material } = standard();
    return [`${question}\n\n${SCALE_INSTRUCTIONS[scale.kind]}`, ...material];
  };
  const parts = prompt ? prompt.fill(subject) : standardParts();
  if (worked.length > 0)
    parts.push(`\n\nThese examples show how to score. They are not the record to judge.\n\n${worked.join('\n\n')}`);
  const interpret: JudgeTask['interpret'] = (value) => {
    if (typeof value === 'number') return { value, passed: judgeNumber(value, settings).passed };
    return { value, passed: typeof value === 'string' ? passing?.includes(value) : value };
  };
  return { system, scale, template: prompt?.source, parts, interpret };
}
