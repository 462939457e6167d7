import type { Question } from '../../component/judge.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { asFields, asText, dig } from '../../lib/json.js';
import { CUT_OFF, keyHeader, type Provider, REFUSED, urlUnder, VERDICT_TOOL } from '../provider.js';
import { schemaOf } from '../scale.js';
import type { JudgeSettings } from '../settings.js';

const PATH = '/chat/completions';

function chatBody(
  question: Question,
  { model, max_tokens, temperature, structured_output = 'schema' }: JudgeSettings,
  limitKey: string,
): string {
  const schema = schemaOf(question);
  const structure = {
    schema: {
      response_format: { type: 'json_schema', json_schema: { name: VERDICT_TOOL.name, strict: true, schema } },
    },
    tool: { tools: [{ type: 'function', function: { ...VERDICT_TOOL, parameters: schema } }], tool_choice: 'required' },
    none: {},
  }[structured_output];
  const messages = [
    { role: 'system', content: question.system },
    { role: 'user', content: question.prompt },
  ];
  return stringifyJson({ model, messages, [limitKey]: max_tokens, temperature, ...structure });
}

export const openAi: Provider = {
  ...openAiCompatible('https://api.openai.com', 'max_completion_tokens'),
  pricedAs: 'openai',
};

export const azure: Provider = {
  ...openAi,
  pricedAs: 'azure',
  request(question, settings) {
    const { api_version, model, endpoint } = settings;
    const path = endpoint ? new URL(endpoint.reveal()).pathname : '';
    const root = path.includes('/openai') ? '' : '/openai';
    const version = api_version ? `/deployments/${encodeURIComponent(model)}` : '/v1';
    const url = urlUnder(settings, '', path.includes('/deployments/') ? '' : root + version, PATH);
    if (api_version) url.searchParams.set('api-version', api_version);
    return {
      url,
      headers: keyHeader('api-key', settings),
      body: chatBody(question, settings, 'max_completion_tokens'),
    };
  },
};

/** For Ollama, vLLM, LM Studio, llama.cpp and gateways. A cloud's price for a model does not apply to these. */
export function openAiCompatible(fallback: string, limitKey = 'max_tokens'): Provider {
  return {
    request: (question, settings) => ({
      url: urlUnder(settings, fallback, hasNoPath(settings) ? '/v1' : '', PATH),
      headers: keyHeader('authorization', settings, 'Bearer '),
      body: chatBody(question, settings, limitKey),
    }),
    read(body) {
      const [message, reason] = ['message', 'finish_reason'].map((key) => dig(body, 'choices', 0, key));
      const isRefusal = asText(dig(message, 'refusal')) !== undefined || reason === 'content_filter';
      return {
        content: dig(message, 'tool_calls', 0, 'function', 'arguments') ?? dig(message, 'content'),
        stopped: isRefusal ? REFUSED : reason === 'length' ? CUT_OFF : undefined,
        // An account's default tier applies even though the request names none.
        usage: body.usage && { service_tier: body.service_tier, ...asFields(body.usage) },
      };
    },
    isPermanent: ({ bytes }) => bytes.includes('insufficient_quota'),
  };
}

/** An endpoint that has a path already includes the version, as it does for OpenAI's own clients. */
function hasNoPath({ endpoint }: JudgeSettings): boolean {
  return !endpoint || new URL(endpoint.reveal()).pathname === '/';
}
