import { stringifyJson } from '../../lib/exact-json.js';
import { asList, dig } from '../../lib/json.js';
import { CUT_OFF, keyHeader, type Provider, REFUSED, urlUnder, VERDICT_TOOL } from '../provider.js';
import { schemaOf } from '../scale.js';

const STOPS = new Map<unknown, string>([
  ['max_tokens', CUT_OFF],
  ['refusal', REFUSED],
  ['model_context_window_exceeded', "the prompt is too long for the model. Lower the judge's max_input"],
  ['schema_enforcement_failed', 'the model could not keep to the schema'],
]);

/** These models have no native structured output, so we make them call a tool instead. */
const OLDER_MODEL = /claude-(3|(sonnet|opus)-4(-0|-20\d{6}|$))/;

export const anthropic: Provider = {
  pricedAs: 'anthropic',
  request(question, settings) {
    const {
      model,
      max_tokens,
      temperature,
      structured_output = OLDER_MODEL.test(model) ? 'tool' : 'schema',
    } = settings;
    const schema = schemaOf(question);
    const structure = {
      schema: { output_config: { format: { type: 'json_schema', schema } } },
      tool: { tools: [{ ...VERDICT_TOOL, input_schema: schema }], tool_choice: { type: 'any' } },
      none: {},
    }[structured_output];
    const messages = [{ role: 'user', content: question.prompt }];
    return {
      url: urlUnder(settings, 'https://api.anthropic.com', '/v1', '/messages'),
      headers: { ...keyHeader('x-api-key', settings), 'anthropic-version': '2023-06-01' },
      body: stringifyJson({ model, system: question.system, messages, max_tokens, temperature, ...structure }),
    };
  },
  read({ content, stop_reason, usage }) {
    const blocks = (type: string) => asList(content)?.filter((block) => dig(block, 'type') === type) ?? [];
    const text = blocks('text').map((block) => dig(block, 'text'));
    return { content: dig(blocks('tool_use'), 0, 'input') ?? text.join(''), stopped: STOPS.get(stop_reason), usage };
  },
  isPermanent: ({ bytes }) => bytes.includes('enforced_spend_limit_reached'),
};
