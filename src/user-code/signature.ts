import type { EvaluatorRequest } from './request.js';

/** The arguments for each signature. One call serves both LangSmith's positional form and its named form. */
export const ARGUMENTS = {
  row: ({ row, options }: EvaluatorRequest) => [row, options],
  agentbridge: ({ example, result }: EvaluatorRequest) => [example, result],
  langsmith: ({ run, example }: EvaluatorRequest) => [{ ...run, ...namedForm(run, example) }, example],
  /** A single parameter with an unknown name may be a row, a run or LangSmith's named form, so it gets all three. */
  any: ({ row, run, example }: EvaluatorRequest) => [
    { ...run, ...row, outputs: run.outputs, ...namedForm(run, example) },
    example,
  ],
};

function namedForm(run: EvaluatorRequest['run'], example: EvaluatorRequest['example']) {
  return { run, example, inputs: example.inputs, referenceOutputs: example.outputs, attachments: {} };
}

/** Infers a function's signature from its parameter names. Throws where a guess could give wrong scores. */
export function signatureOf(source: string): keyof typeof ARGUMENTS {
  const [first = '', second] = parametersOf(source);
  if (/^_*row\b/i.test(first) || /^_*(options|opts|settings|config)\b/.test(second ?? '')) return 'row';
  if (/^_*(root_?)?run\b/i.test(first) || /^_*example\b/.test(second ?? '')) return 'langsmith';
  if (/^_*(example|ex)\b|\bexpected_output\b/.test(first) || /^_*(run_?)?(result|res)\b/i.test(second ?? ''))
    return 'agentbridge';
  if (second === undefined) return 'any';
  throw new Error("its parameters' names do not say what it takes. Set signature to row, langsmith or agentbridge");
}

function parametersOf(source: string): string[] {
  const [, bare] = /^(?:async\s+)?(\w+)\s*=>/.exec(source) ?? [];
  if (bare) return [bare];
  const parameters = [''];
  let depth = 0;
  for (const character of source.slice(source.indexOf('(') + 1)) {
    if ('([{'.includes(character)) depth++;
    else if (')]}'.includes(character) && --depth < 0) break;
    if (character === ',' && depth === 0) parameters.push('');
    else parameters[parameters.length - 1] += character;
  }
  return parameters.map((each) => each.trim()).filter(Boolean);
}
