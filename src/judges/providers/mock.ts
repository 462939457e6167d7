import { samplePoint } from '../../model/row.js';
import type { Provider } from '../provider.js';
import { openAiCompatible } from './openai.js';

const REASONING = 'mock verdict: made from a hash of the prompt, with no model';

/** Answers without a network, so that a config's wiring, sampling and cap can be tested. The verdicts mean nothing. */
export const mock: Provider = {
  ...openAiCompatible('http://localhost'),
  pricedAs: '',
  answer({ system, prompt, scale, field }) {
    const point = samplePoint(system + prompt);
    const value =
      'values' in scale
        ? scale.values[Math.floor(point * scale.values.length)]
        : scale.kind === 'boolean'
          ? point >= 0.5
          : Math.round(100 * point) / 100;
    const content = JSON.stringify({ reasoning: REASONING, [field]: value });
    const usage = { prompt_tokens: Math.ceil((system.length + prompt.length) / 4), completion_tokens: 1 };
    return {
      status: 200,
      headers: {},
      bytes: Buffer.from(JSON.stringify({ choices: [{ message: { content } }], usage })),
    };
  },
};
