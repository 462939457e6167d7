import type { Post } from '../../http/request.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { asList, dig } from '../../lib/json.js';
import { lazy } from '../../lib/memo.js';
import { CUT_OFF, keyHeader, type Provider, REFUSED, urlUnder, VERDICT_TOOL } from '../provider.js';
import { schemaOf } from '../scale.js';

/** One credential chain serves all calls, because it caches credentials and renews them before they expire. */
const aws = lazy(async () => {
  const [{ defaultProvider }, { SignatureV4 }, { Hash }] = await Promise.all([
    import('@aws-sdk/credential-provider-node'),
    import('@smithy/signature-v4'),
    import('@smithy/hash-node'),
  ]);
  return { SignatureV4, credentials: defaultProvider(), sha256: Hash.bind(null, 'sha256') };
});

async function signV4({ url, headers, body }: Post, region: string): Promise<Post> {
  const { SignatureV4, credentials, sha256 } = await aws();
  const signed = await new SignatureV4({ service: 'bedrock', region, credentials, sha256 }).sign(
    {
      method: 'POST',
      protocol: url.protocol,
      hostname: url.hostname,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: { ...headers, host: url.host, 'content-type': 'application/json' },
      body,
    },
    // A proxy may rewrite these.
    { unsignableHeaders: new Set(['traceparent', 'baggage']) },
  );
  return { url, headers: signed.headers, body };
}

export const bedrock: Provider = {
  pricedAs: 'aws',
  request(question, settings) {
    const { model, region, max_tokens, temperature, structured_output = 'tool' } = settings;
    const schema = schemaOf(question);
    const jsonSchema = { name: VERDICT_TOOL.name, schema: stringifyJson(schema) };
    const structure = {
      schema: { outputConfig: { textFormat: { type: 'json_schema', structure: { jsonSchema } } } },
      tool: {
        toolConfig: {
          tools: [{ toolSpec: { ...VERDICT_TOOL, inputSchema: { json: schema } } }],
          toolChoice: { any: {} },
        },
      },
      none: {},
    }[structured_output];
    return {
      url: urlUnder(
        settings,
        `https://bedrock-runtime.${region}.amazonaws.com`,
        '',
        `/model/${encodeURIComponent(model)}/converse`,
      ),
      headers: keyHeader('authorization', settings, 'Bearer '),
      body: stringifyJson({
        system: [{ text: question.system }],
        messages: [{ role: 'user', content: [{ text: question.prompt }] }],
        inferenceConfig: { maxTokens: max_tokens, temperature },
        ...structure,
      }),
    };
  },
  sign: async (post, { api_key, region = '' }) => (api_key ? post : signV4(post, region)),
  read({ output, stopReason, usage }) {
    const blocks = asList(dig(output, 'message', 'content')) ?? [];
    const reason = String(stopReason ?? 'end_turn');
    const isWhole = /^(end_turn|tool_use|stop_sequence)$/.test(reason);
    return {
      content:
        blocks.map((block) => dig(block, 'toolUse', 'input')).find(Boolean) ??
        blocks.map((block) => dig(block, 'text') ?? '').join(''),
      stopped: isWhole
        ? undefined
        : reason === 'max_tokens'
          ? CUT_OFF
          : `${/filter|guardrail/.test(reason) ? REFUSED : 'the model stopped early'} (${reason.slice(0, 40)})`,
      usage,
    };
  },
};
