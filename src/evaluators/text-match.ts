import { z } from 'zod';
import { asFields, isCutJson, sameJson, structured } from '../lib/json.js';
import { pattern, withIgnoredCase } from '../lib/pattern.js';
import type { Row } from '../model/row.js';
import { ANSWER_KEYS } from '../payloads/envelope.js';
import { defineEvaluator } from './define.js';
import { answerDoubt, expectedAnswer, foldCase } from './evidence.js';
import { excerpt, failWith, verdictFrom } from './findings.js';
import type { Verdict } from './verdict.js';

/** The modes that use each setting. In any other mode the setting is rejected, so that it is not silently ignored. */
const MODES_USING = {
  expected: ['equals', 'contains', 'overlap'],
  pattern: ['regex'],
  min: ['overlap', 'length'],
  max: ['length'],
};

const config = z
  .strictObject({
    mode: z
      .enum(['equals', 'contains', 'regex', 'overlap', 'length'])
      .default('equals')
      .describe(
        '`equals` ignores leading and trailing white space. `overlap` scores the F1 of shared words. `length` scores the number of characters.',
      ),
    expected: z.string().min(1).optional().describe("The right answer. A row's `expected.output` overrides it."),
    pattern: pattern.optional().describe('The pattern for `regex`. It may match anywhere in the answer.'),
    min: z.number().nonnegative().optional().describe('The lowest passing `length`, or `overlap` (0.5 by default).'),
    max: z.int().nonnegative().optional().describe('The greatest `length` that passes.'),
    ignore_case: z.boolean().default(false).describe('Ignore letter case. `overlap` always ignores it.'),
  })
  .superRefine((given, context) => {
    const { mode, min, max } = given;
    const refuse = (setting: string, message: string) => context.addIssue({ code: 'custom', path: [setting], message });
    for (const setting of ['expected', 'pattern', 'min', 'max'] as const) {
      const modes = MODES_USING[setting];
      if (given[setting] !== undefined && !modes.includes(mode))
        refuse(setting, `mode ${mode} does not use this. Set mode to ${modes.join(' or ')}`);
    }
    if (mode === 'regex' && !given.pattern) refuse('mode', 'mode regex needs a pattern');
    if (mode === 'length' && (min ?? max) === undefined) refuse('mode', 'mode length needs min or max');
    if (min !== undefined && min > (mode === 'overlap' ? 1 : (max ?? min))) refuse('min', 'no answer could reach this');
  });

export const textMatch = defineEvaluator({
  type: 'text_match',
  summary: 'Compares the answer with the expected one, with a pattern, or with limits on its length.',
  scoreType: ({ mode }) => (mode === 'overlap' || mode === 'length' ? 'numeric' : 'boolean'),
  config,
  examples: [
    { mode: 'overlap', min: 0.6 },
    { mode: 'regex', pattern: 'order [A-Z]-\\d+', ignore_case: true },
  ],
  // Text that is in part of the answer is in the whole of it.
  evidence: ({ mode }) => ({ reads: ['output'], tolerates: mode === 'contains' ? ['truncated'] : [] }),
  evaluate(row, { mode, expected: configured, pattern: given, min, max, ignore_case }) {
    const { output } = row;
    if (output === null) return { skipped: 'the run has no answer to check' };
    if (row.flags.includes('truncated') && isCutJson(output)) return { skipped: 'the answer was cut off' };
    const doubt = answerDoubt(row);
    if (doubt) return { skipped: doubt };
    if (mode === 'length') return checkLength(output, min, max);
    if (given) {
      const isFound = (ignore_case ? withIgnoredCase(given) : given).matcher(output).find();
      return isFound ? { value: true } : failWith([`the answer does not match ${excerpt(given.pattern())}`]);
    }

    const expected = expectedAnswer(row) ?? configured;
    if (expected === undefined || (mode !== 'equals' && expected.trim() === ''))
      return { skipped: 'there is no expected answer' };
    if (mode === 'overlap') return checkOverlap(output, expected, min ?? 0.5);
    const [said = '', wanted = ''] = [output, expected].map((text) =>
      (ignore_case ? foldCase(text) : text.normalize('NFC')).trim(),
    );
    if (mode === 'contains')
      return said.includes(wanted) ? { value: true } : failWith([`the answer lacks "${excerpt(expected)}"`]);
    // Parsing would round a long number that has a fraction or an exponent.
    const wouldRound = [said, wanted].some((text) => /\d{16}(\.|e[+-]?\d)|\.\d{16}/i.test(text));
    const isSame = said === wanted || (!wouldRound && sameJson(structured(said), structured(wanted)));
    if (isSame) return checkOtherFields(row);
    const characters = [...wanted];
    const differsAt = [...said, undefined].findIndex((character, at) => character !== characters[at]);
    return failWith([`the answer differs from "${excerpt(expected)}" at character ${differsAt + 1}`]);
  },
});

/** When `expected.outputs` has fields besides the answer, those that the run also has must be equal too. */
function checkOtherFields({ outputs, expected }: Row): Verdict {
  const wanted = expected?.output == null ? Object.entries(asFields(expected?.outputs) ?? {}) : [];
  if (wanted.length < 2 || !outputs) return { value: true };
  const differing = wanted.filter(
    ([key, value]) => !ANSWER_KEYS.test(key) && key !== 'messages' && key in outputs && !sameJson(outputs[key], value),
  );
  return verdictFrom(differing.map(([key]) => `outputs.${excerpt(key)} differs from the expected`));
}

function checkLength(output: string, min = 0, max = Infinity): Verdict {
  const value = [...output].length;
  if (value >= min && value <= max) return { value, passed: true };
  return { value, passed: false, comment: `${value} characters is ${value < min ? `under ${min}` : `over ${max}`}` };
}

/** Matches one word. In scripts that put no spaces between words, each character counts as a word. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}\p{M}]){1,200}/gu;

function checkOverlap(output: string, expected: string, min: number): Verdict {
  const [said = [], wanted = []] = [output, expected].map((text) => foldCase(text).match(WORD) ?? []);
  if (wanted.length === 0) return { skipped: 'the expected answer has no words' };
  const unused = new Map<string, number>();
  for (const word of wanted) unused.set(word, (unused.get(word) ?? 0) + 1);
  let shared = 0;
  for (const word of said) {
    const left = unused.get(word) ?? 0;
    if (left > 0) shared++;
    unused.set(word, left - 1);
  }
  const value = (2 * shared) / (said.length + wanted.length);
  if (value >= min) return { value, passed: true };
  const comment = `${shared} of the ${wanted.length} expected words are among the answer's ${said.length}`;
  return { value, passed: false, comment };
}
