import { describe, expect, test } from 'vitest';
import { testPipeline } from '../support/pipeline.js';
import { agent, chain, llm, PRICES, says, span, tool, user } from '../support/spans.js';

// `test-model` costs $2 for a million tokens of input and $10 for output, so `TOKENS` cost $0.003.
const TOKENS = [1000, 100];
const USAGE = { prompt_tokens: 1000, completion_tokens: 100 };

const asJson = (values) =>
  Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, typeof value === 'object' ? JSON.stringify(value) : value]),
  );

async function billsOf(spans, prices = {}, processors = {}) {
  const runs = await testPipeline({ processors, prices: { ...PRICES, ...prices } }).run(spans);
  return runs.map(({ row }) => ({
    ...row,
    gaps: row.flags.filter((flag) => /missing_usage|unpriced_model/.test(flag)),
  }));
}
const billOf = async (spans, prices) => (await billsOf([spans].flat(), prices))[0];
const exact = (cost) => ({ cost_usd: expect.closeTo(cost, 9), gaps: [] });
const atLeast = (cost, gap) => ({ cost_usd: cost === null ? null : expect.closeTo(cost, 9), gaps: [gap] });

const raw = (model, output, options) => llm(1, { model, output, ...options });
const genAi = (model, attributes, options = {}, id = 1) =>
  span(id, options, {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': model,
    'gen_ai.usage.input_tokens': 1000,
    'gen_ai.usage.output_tokens': 100,
    ...asJson(attributes),
  });
const langfuse = (model, usage_details, attributes = {}, id = 1) =>
  span(
    id,
    {},
    {
      'langfuse.observation.type': 'generation',
      'langfuse.observation.model.name': model,
      ...asJson({ 'langfuse.observation.usage_details': usage_details, ...attributes }),
    },
  );
const langSmith = (model, usage) =>
  span(
    1,
    {},
    {
      'langsmith.span.kind': 'llm',
      'langsmith.metadata.ls_model_name': model,
      'langsmith.usage_metadata': JSON.stringify({ input_tokens: 1000, output_tokens: 100, ...usage }),
    },
  );
const aiSdk = (model, metadata, attributes = {}) =>
  span(
    1,
    {},
    {
      'ai.operationId': 'ai.generateText.doGenerate',
      'ai.model.id': model,
      'ai.usage.inputTokens': 1000,
      'ai.usage.outputTokens': 100,
      'ai.usage.inputTokenDetails.cacheReadTokens': 0,
      ...asJson({ 'ai.response.providerMetadata': metadata, ...attributes }),
    },
  );
const langChain = (model, message) =>
  llm(1, {
    model,
    tokens: TOKENS,
    output: { generations: [[{ message: { lc: 1, kwargs: { content: 'Hi', ...message } } }]] },
  });

describe('audio and image tokens', () => {
  test.each([
    ['GenAI', genAi('gpt-audio', { 'gen_ai.usage.audio.input_tokens': 600, 'gen_ai.usage.audio.output_tokens': 80 })],
    [
      'Pydantic AI',
      genAi('gpt-audio', { 'gen_ai.usage.details.input_audio_tokens': 600, 'gen_ai.usage.details.audio_tokens': 80 }),
    ],
    ['Langfuse', langfuse('gpt-audio', { input: 400, input_audio_tokens: 600, output: 20, output_audio_tokens: 80 })],
    ['LangSmith', langSmith('gpt-audio', { input_token_details: { audio: 600 }, output_token_details: { audio: 80 } })],
    [
      'a raw response',
      raw('gpt-audio', {
        usage: {
          ...USAGE,
          prompt_tokens_details: { audio_tokens: 600 },
          completion_tokens_details: { audio_tokens: 80 },
        },
      }),
    ],
  ])('have their own rates in %s', async (_, call) => {
    expect(await billOf(call)).toMatchObject(exact((400 * 2.5 + 600 * 32 + 20 * 10 + 80 * 64) / 1e6));
  });

  test('that are cached have the rate of cached audio', async () => {
    const usageMetadata = {
      promptTokenCount: 1000,
      candidatesTokenCount: 100,
      cachedContentTokenCount: 500,
      promptTokensDetails: [
        { modality: 'TEXT', tokenCount: 300 },
        { modality: 'AUDIO', tokenCount: 700 },
      ],
      cacheTokensDetails: [
        { modality: 'TEXT', tokenCount: 100 },
        { modality: 'AUDIO', tokenCount: 400 },
      ],
    };
    const right = exact((200 * 0.3 + 100 * 0.03 + 300 * 1 + 400 * 0.1 + 100 * 2.5) / 1e6);
    expect(await billOf(raw('gemini-2.5-flash', { usageMetadata }))).toMatchObject(right);
    expect(await billOf(aiSdk('gemini-2.5-flash', { google: { usageMetadata } }))).toMatchObject(right);
  });

  test('with no rate cost at least as much as text', async () => {
    const call = genAi('test-model', { 'gen_ai.usage.audio.input_tokens': 600 });
    expect(await billOf(call)).toMatchObject(atLeast(0.003, 'unpriced_model'));
    const prices = { 'test-model': { ...PRICES['test-model'], input_audio_per_mtok: 12 } };
    expect(await billOf(call, prices)).toMatchObject(exact(0.009));
  });

  test.each([
    [{ type: 'blob', modality: 'audio', mime_type: 'audio/wav', content: 'AAAA' }],
    [{ type: 'uri', mime_type: 'video/mp4', uri: 'gs://calls/1' }],
  ])("in Gemini's prompt, with no count, are a gap only if they cost more than text: %j", async (part) => {
    const sent = (...parts) => ({ 'gen_ai.input.messages': [{ role: 'user', parts }] });
    expect(await billOf(genAi('gemini-2.5-flash', sent(part)))).toMatchObject(atLeast(0.00055, 'missing_usage'));
    expect(await billOf(genAi('gemini-2.5-pro', sent(part)))).toMatchObject(exact(0.00225));
    const counted = { ...sent(part), 'gen_ai.usage.audio.input_tokens': 1000 };
    expect(await billOf(genAi('gemini-2.5-flash', counted))).toMatchObject(exact(0.00125));
    const mention = { type: 'text', content: 'Is "type": "audio/wav" right for audio?' };
    expect(await billOf(genAi('gemini-2.5-flash', sent(mention)))).toMatchObject(exact(0.00055));
  });

  test("that an audio model's span does not count make the cost a lower bound", async () => {
    expect(await billOf(genAi('gpt-audio', {}))).toMatchObject(atLeast(0.0035, 'missing_usage'));
    expect(await billOf(genAi('gpt-audio', { 'gen_ai.usage.audio.input_tokens': 0 }))).toMatchObject(exact(0.0035));
  });
});

test("an image model's reply with no counts by kind is exact only if its parts are all text", async () => {
  const replying = (...parts) =>
    genAi('gemini-2.5-flash-image', { 'gen_ai.output.messages': [{ role: 'assistant', parts }] });
  const [text, image] = [
    { type: 'text', content: 'Here.' },
    { type: 'blob', mime_type: 'image/png', content: 'AAAA' },
  ];
  expect(await billOf(replying(text))).toMatchObject(exact(0.00055));
  expect(await billOf(replying(text, image))).toMatchObject(atLeast(0.00055, 'missing_usage'));
});

test("an image model's output that its text does not explain is a lower bound", async () => {
  const replying = (content) =>
    genAi('gemini-2.5-flash-image', {
      'gen_ai.usage.output_tokens': 1300,
      'gen_ai.output.messages': [{ role: 'assistant', parts: [{ type: 'text', content }] }],
    });
  expect(await billOf(replying('Here is your picture.'))).toMatchObject(atLeast(0.00355, 'missing_usage'));
  expect(await billOf(replying('word '.repeat(1300)))).toMatchObject(exact(0.00355));
});

describe('cache writes', () => {
  const lifetimes = { ephemeral_5m_input_tokens: 600, ephemeral_1h_input_tokens: 200 };
  const anthropic = { input_tokens: 200, output_tokens: 100, cache_creation_input_tokens: 800 };
  const model = 'claude-haiku-4-5';

  test.each([
    ['LangSmith', langSmith(model, { input_token_details: { cache_creation: 0, ...lifetimes } })],
    [
      'Langfuse',
      langfuse(model, {
        input: 200,
        output: 100,
        input_ephemeral_5m_input_tokens: 600,
        input_ephemeral_1h_input_tokens: 200,
      }),
    ],
    [
      'the AI SDK',
      aiSdk(
        model,
        { anthropic: { usage: { ...anthropic, cache_creation: lifetimes } } },
        { 'ai.usage.inputTokenDetails.cacheWriteTokens': 800 },
      ),
    ],
    [
      'Bedrock',
      raw(model, {
        usage: {
          inputTokens: 200,
          outputTokens: 100,
          cacheWriteInputTokens: 800,
          cacheDetails: [
            { ttl: '1h', inputTokens: 200 },
            { ttl: '5m', inputTokens: 600 },
          ],
        },
      }),
    ],
  ])('are priced by lifetime in %s', async (_, call) => {
    expect(await billOf(call)).toMatchObject({
      ...exact(0.00185),
      usage: { input_tokens: 1000, cache_write_tokens: 800 },
    });
  });

  test.each(['gen_ai.system_instructions', 'gen_ai.tool.definitions', 'gen_ai.prompt.0.content'])(
    'take their lifetime from a marker in %s',
    async (key) => {
      const marked = [{ type: 'text', content: 'Rules', cache_control: { type: 'ephemeral', ttl: '1h' } }];
      const call = genAi(model, { 'gen_ai.usage.cache_creation.input_tokens': 800, [key]: marked });
      expect(await billOf(call)).toMatchObject(exact(0.0023));
    },
  );

  test('take their lifetime from the request when the usage has none', async () => {
    const marked = (...ttls) => ({
      input: { system: ttls.map((ttl) => ({ text: 'Rules', cache_control: { type: 'ephemeral', ttl } })) },
    });
    expect(await billOf(raw(model, { usage: anthropic }, marked('1h')))).toMatchObject(exact(0.0023));
    expect(await billOf(raw(model, { usage: anthropic }, marked('5m')))).toMatchObject(exact(0.0017));
    expect(await billOf(raw(model, { usage: anthropic }, marked('1h', '5m')))).toMatchObject(
      atLeast(0.0017, 'missing_usage'),
    );
  });
});

test("Gemini's tool-use tokens are input, and are not taken for reasoning", async () => {
  const model = 'gemini-2.5-flash';
  const total = { 'gen_ai.usage.total_tokens': 6100 };
  const right = { ...exact(0.00205), usage: { input_tokens: 6000, output_tokens: 100 } };
  expect(await billOf(genAi(model, { ...total, 'gen_ai.usage.details.tool_use_prompt_tokens': 5000 }))).toMatchObject(
    right,
  );
  expect(await billOf(genAi(model, { ...total, 'gen_ai.usage.reasoning_tokens': 40 }))).toMatchObject(right);
  const unclear = genAi(model, { ...total, 'llm.invocation_parameters': { tools: [{ url_context: {} }] } });
  expect(await billOf(unclear)).toMatchObject(atLeast(0.00055, 'missing_usage'));
});

describe('a service tier', () => {
  const model = 'gpt-4.1';
  const asked = { 'gen_ai.openai.request.service_tier': 'priority' };

  test.each([
    ['a request attribute', genAi(model, asked)],
    ['an event', genAi(model, {}, { events: [['details', { 'openai.response.service_tier': 'priority' }]] })],
    [
      "Langfuse's parameters",
      langfuse(model, USAGE, { 'langfuse.observation.model.parameters': { service_tier: 'priority' } }),
    ],
    ["LangChain's token details", langSmith(model, { input_token_details: { priority: 1000 } })],
    ['a raw request', llm(1, { model, tokens: TOKENS, input: { model, extra_body: { service_tier: 'priority' } } })],
    [
      'a raw request beside parameters that leave it out',
      langfuse(model, USAGE, {
        'langfuse.observation.model.parameters': { temperature: 1 },
        'langfuse.observation.input': { model, messages: [], service_tier: 'priority' },
      }),
    ],
    ['provider metadata', aiSdk(model, { openai: { serviceTier: 'priority' } })],
  ])('is read from %s', async (_, call) => {
    expect(await billOf(call)).toMatchObject(exact(0.0049));
  });

  test("is the response's rather than the request's, and never the application's own", async () => {
    expect(await billOf(genAi(model, { ...asked, 'openai.response.service_tier': 'default' }))).toMatchObject(
      exact(0.0028),
    );
    expect(await billOf(genAi(model, { 'customer.service_tier': 'priority' }))).toMatchObject(exact(0.0028));
  });

  test('with no rates is flagged, at the least that it can cost', async () => {
    const gemini = (trafficType) =>
      raw('gemini-2.5-flash', { usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 100, trafficType } });
    expect(await billOf(gemini('ON_DEMAND'))).toMatchObject(exact(0.00055));
    expect(await billOf(gemini('ON_DEMAND_PRIORITY'))).toMatchObject(atLeast(0.00055, 'unpriced_model'));
    expect(await billOf(gemini('ON_DEMAND_FLEX'))).toMatchObject(atLeast(0.000275, 'unpriced_model'));
  });

  test("such as Anthropic's fast mode can be given rates", async () => {
    const usage = { input_tokens: 1000, output_tokens: 100, service_tier: 'standard' };
    const call = raw('claude-opus-4-6', { usage }, { input: { speed: 'fast' } });
    expect(await billOf(call)).toMatchObject(atLeast(0.0075, 'unpriced_model'));
    const prices = { 'claude-opus-4-6': { tiers: { fast: { input_per_mtok: 30, output_per_mtok: 150 } } } };
    expect(await billOf(call, prices)).toMatchObject(exact(0.045));
    expect(await billOf(raw('claude-opus-4-6', { usage }), prices)).toMatchObject(exact(0.0075));
  });
});

describe("a provider's tool", () => {
  const model = 'gpt-4.1';
  const search = (id, type = 'search') => ({ type: 'web_search_call', id, action: { type } });
  const responses = (...output) => raw(model, { object: 'response', output, usage: USAGE });
  const parts = (...list) => genAi(model, { 'gen_ai.output.messages': [{ role: 'assistant', parts: list }] });

  test.each([
    ['a raw response', responses(search('ws_1'), search('ws_2'), search('ws_3', 'open_page'))],
    ['GenAI messages', parts(...['a', 'b'].map((id) => ({ type: 'server_tool_call', id, name: 'web_search' })))],
    [
      'LangChain',
      langChain(model, {
        content: [search('ws_1'), search('ws_2')],
        additional_kwargs: { tool_outputs: [search('ws_1')] },
      }),
    ],
    [
      'the AI SDK',
      aiSdk(
        model,
        {},
        {
          'ai.response.toolCalls': ['ws_1', 'ws_2'].map((toolCallId) => ({
            toolCallId,
            toolName: 'web_search',
            input: '{}',
          })),
        },
      ),
    ],
    ['usage attributes', genAi(model, { 'gen_ai.usage.server_tool_use.web_search_requests': 2 })],
  ])('is charged for each search in %s', async (_, call) => {
    expect(await billOf(call)).toMatchObject(exact(0.0228));
  });

  test("is not the application's tool of the same name", async () => {
    expect(await billOf(parts({ type: 'tool_call', id: 'call_1', name: 'web_search' }))).toMatchObject(exact(0.0028));
  });

  test('is flagged until it has a fee', async () => {
    const code = (id) => ({ type: 'code_interpreter_call', id });
    const call = responses({ type: 'file_search_call', id: 'fs_1' }, code('ci_1'), code('ci_2'));
    expect(await billOf(call)).toMatchObject(atLeast(0.0053, 'unpriced_model'));
    expect(await billOf(call, { default: { per_code_session: 0.03 } })).toMatchObject(exact(0.0353));
  });

  test('grounds Gemini 2.5 for a fee per prompt, and Gemini 3 for a fee per query', async () => {
    const grounded = (name) =>
      raw(name, {
        candidates: [{ groundingMetadata: { webSearchQueries: ['a', 'b'] } }],
        usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 100 },
      });
    expect(await billOf(grounded('gemini-2.5-flash'))).toMatchObject(exact(0.00055 + 0.035));
    expect(await billOf(grounded('gemini-3-flash-preview'))).toMatchObject(exact(0.0008 + 0.028));
  });

  test.each([
    ['llm.tools.0.tool.json_schema', { type: 'web_search' }],
    ['gen_ai.tool.definitions', [{ type: 'function', name: 'look_up' }, { type: 'web_search_20250305' }]],
    ['llm.invocation_parameters', { web_search_options: {} }],
    ['input.value', { toolConfig: { tools: [{ systemTool: { name: 'nova_grounding' } }] } }],
  ])('that %s offers makes the cost a lower bound without the raw reply', async (key, value) => {
    const attributes = asJson({ 'llm.invocation_parameters': { stream: true }, [key]: value });
    const replying = (output) => billOf(raw(model, output, { tokens: TOKENS, attributes }));
    expect(await replying('Sunny.')).toMatchObject(atLeast(0.0028, 'missing_usage'));
    expect(await replying({ type: 'message', id: 'msg_1', content: [] })).toMatchObject(exact(0.0028));
  });

  test("is not offered by the definition of the application's tool of the same name", async () => {
    const call = genAi(model, { 'gen_ai.tool.definitions': [{ type: 'function', name: 'web_search' }] });
    expect(await billOf(call)).toMatchObject(exact(0.0028));
  });

  test("such as xAI's search is flagged unless xAI gives the charge", async () => {
    const using = (usage) => billOf(raw('grok-4', { usage: { ...USAGE, ...usage } }));
    const gap = atLeast(0.0045, 'missing_usage');
    expect(await using({ num_sources_used: 10 })).toMatchObject(gap);
    expect(await using({ server_side_tool_usage_details: { x_search_calls: 2 } })).toMatchObject(gap);
    expect(await using({ num_sources_used: 0 })).toMatchObject(exact(0.0045));
    expect(await using({ num_sources_used: 10, cost_in_usd_ticks: 2_545_000_000 })).toMatchObject(exact(0.2545));
  });

  test("such as Nova's grounding is flagged until it has a fee", async () => {
    const toolUse = { toolUseId: 't1', name: 'nova_grounding', type: 'server_tool_use', input: {} };
    const call = raw('us.amazon.nova-premier-v1:0', {
      output: { message: { role: 'assistant', content: [{ toolUse }, { text: 'Sunny.' }] } },
      usage: { inputTokens: 1000, outputTokens: 100 },
    });
    expect(await billOf(call)).toMatchObject(atLeast(0.00375, 'unpriced_model'));
    expect(await billOf(call, { default: { per_web_search: 0.03 } })).toMatchObject(exact(0.03375));
  });

  test('that was offered makes the cost a lower bound if only the text of the reply is known', async () => {
    const attributes = asJson({ 'llm.invocation_parameters': { tools: [{ type: 'web_search' }] } });
    expect(await billOf(raw(model, 'Sunny.', { tokens: TOKENS, attributes }))).toMatchObject(
      atLeast(0.0028, 'missing_usage'),
    );
    expect(await billOf(raw(model, { output: [], usage: USAGE }, { attributes }))).toMatchObject(exact(0.0028));
  });
});

describe('a reported cost', () => {
  const model = 'test-model';

  test.each([
    [
      'OpenRouter',
      raw(model, {
        usage: { ...USAGE, cost: 0.005, is_byok: false, cost_details: { upstream_inference_cost: 0.005 } },
      }),
    ],
    [
      'OpenRouter with your own key',
      raw(model, { usage: { ...USAGE, cost: 0.001, is_byok: true, cost_details: { upstream_inference_cost: 0.004 } } }),
    ],
    ['Perplexity', raw(model, { usage: { ...USAGE, cost: { request_cost: 0.002, total_cost: 0.005 } } })],
    ['xAI', raw(model, { usage: { ...USAGE, cost_in_usd_ticks: 50_000_000 } })],
    ['a gateway under LangChain', langChain(model, { response_metadata: { token_usage: { ...USAGE, cost: 0.005 } } })],
    ['OpenRouter under the AI SDK', aiSdk(model, { openrouter: { usage: { cost: 0.005 } } })],
    ["Vercel's gateway", aiSdk(model, { gateway: { cost: '0.005' } })],
    ['Langfuse', langfuse(model, USAGE, { 'langfuse.observation.cost_details': { input: 0.002, output: 0.003 } })],
    ['LangSmith', langSmith(model, { total_cost: 0.005 })],
  ])('from %s replaces ours', async (_, call) => {
    expect(await billOf(call)).toMatchObject(exact(0.005));
  });

  test.each(['llm.cost.total', 'operation.cost', 'gen_ai.cost.total_cost'])(
    'in %s is an estimate, used only for a model with no price and never when it is 0',
    async (key) => {
      expect(await billOf(genAi(model, { [key]: 0.5 }))).toMatchObject(exact(0.003));
      expect(await billOf(genAi('unheard-of', { [key]: 0.5 }))).toMatchObject(exact(0.5));
      expect(await billOf(genAi('unheard-of', { [key]: 0 }))).toMatchObject(atLeast(null, 'unpriced_model'));
    },
  );

  test.each([
    ["a proxy's cost", (name) => raw(name, { usage: { ...USAGE, cost: 0 } })],
    ["a proxy's total", (name) => raw(name, { usage: { input_tokens: 1000, output_tokens: 100, total_cost: 0 } })],
    ["Langfuse's usage", (name) => langfuse(name, { input: 1000, output: 100, cost: 0 })],
    ["LangSmith's costs", (name) => langSmith(name, { input_cost: 0, output_cost: 0, total_cost: 0 })],
  ])('of 0 in %s is ignored', async (_, call) => {
    expect(await billOf(call(model))).toMatchObject(exact(0.003));
    expect(await billOf(call('unheard-of'))).toMatchObject(atLeast(null, 'unpriced_model'));
  });

  test('of 0 from OpenRouter on its own key is believed', async () => {
    expect(await billOf(raw(model, { usage: { ...USAGE, cost: 0, is_byok: false } }))).toMatchObject(exact(0));
  });

  test('for only a part of a call is never taken for the whole', async () => {
    const costing = (costs, name = model, usage = USAGE) =>
      billOf(langfuse(name, usage, { 'langfuse.observation.cost_details': costs }));
    expect(await costing({ input: 0.002 })).toMatchObject(exact(0.003));
    expect(await costing({ input: 0.002, output: 0 })).toMatchObject(exact(0.003));
    expect(await costing({ input: 0.02 })).toMatchObject(atLeast(0.02, 'missing_usage'));
    expect(await costing({ search: 0.001 })).toMatchObject(atLeast(0.003, 'missing_usage'));
    expect(await costing({ input: 0.002 }, 'unheard-of')).toMatchObject(atLeast(0.002, 'unpriced_model'));
    expect(await costing({ input: 0.002 }, 'shop-embed', { input: 1000 })).toMatchObject(exact(0.002));
    expect(await billOf(langSmith(model, { input_cost: 0.002, output_cost: 0 }))).toMatchObject(exact(0.003));
  });

  test("is not a field of the model's own answer", async () => {
    expect(await billOf(raw(model, { usage: { plan: 'basic', cost: 49 } }, { tokens: TOKENS }))).toMatchObject(
      exact(0.003),
    );
  });

  test("counts once when a parent repeats it, and a paid tool's counts too", async () => {
    const costing = (cost) => ({ 'llm.cost.total': cost });
    const spans = [agent(1, { attributes: costing(0.5) }), llm(2, { model: 'unheard-of', attributes: costing(0.5) })];
    expect(await billOf(spans)).toMatchObject(exact(0.5));
    const paid = tool(3, 'geocode', { attributes: { 'evalcol.cost_usd': 0.25 } });
    expect(await billOf([...spans, paid])).toMatchObject({ ...exact(0.75), models: ['unheard-of'] });
  });

  test('of a resumed Claude Agent session is charged for what it grew by, in any order', async () => {
    const turn = (trace, cost, session = 'a') =>
      span(
        trace,
        { trace, parent: 0, at: [1000 * trace, 1000 * trace + 500], name: 'ClaudeAgent.query' },
        {
          'openinference.span.kind': 'AGENT',
          'llm.model_name': 'claude-sonnet-4-5',
          'llm.token_count.prompt': 17,
          'llm.token_count.completion': 110,
          'llm.cost.total': cost,
          'session.id': session,
        },
      );
    expect(await billsOf([turn(2, 0.03), turn(1, 0.02), turn(3, 0.04, 'b'), turn(4, undefined, 'c')])).toMatchObject([
      atLeast(0.01, 'missing_usage'),
      exact(0.02),
      exact(0.04),
      atLeast(0.001701, 'missing_usage'),
    ]);
  });
});

test.each([
  ['a :free model', genAi('deepseek/deepseek-r1:free', { 'gen_ai.response.model': 'deepseek/deepseek-r1' })],
  ['a :free model with no usage', llm(1, { model: 'vendor/unheard-of:free', reply: says('Hi') })],
  ["a hit in LangChain's cache", langSmith('test-model', { total_cost: 0 })],
  [
    "a hit in LangChain JS's cache",
    langChain('test-model', {
      response_metadata: { usage: USAGE },
      usage_metadata: { input_tokens: 0, output_tokens: 0, total_tokens: 0 },
    }),
  ],
  ["a hit in LiteLLM's cache", genAi('test-model', { hidden_params: { cache_key: 'a1', response_cost: 0.003 } })],
])('%s costs nothing', async (_, call) => {
  expect(await billOf(call)).toMatchObject(exact(0));
});

describe('a failed call', () => {
  const after = (failed) => billOf([agent(1), llm(2, failed), llm(3, { tokens: TOKENS })]);

  test.each([
    ['after its reply began', { error: '529 Overloaded', output: 'It left our' }],
    ['after its first chunk', { error: 'Server error', events: [['ai.stream.firstChunk', {}]] }],
    ['by a timeout', { error: 'Request timed out.' }],
    ['by a timeout that looks like a status', { error: 'ReadTimeout: Read timed out. (read timeout=420)' }],
    ['by a timeout in seconds', { error: 'TimeoutError: 400 s have passed' }],
    ['at the length limit', { error: 'LengthFinishReasonError: Could not parse response content' }],
    ['by an invalid reply', { error: '1 validation error for Order\n  Invalid JSON: EOF at line 1 column 404' }],
    ['by a reply that is not JSON', { error: 'SyntaxError: Unexpected end of JSON input' }],
  ])('%s is not free', async (_, failed) => {
    expect(await after(failed)).toMatchObject(atLeast(0.003, 'missing_usage'));
  });

  test("with only the counts of its stream's first event is a lower bound", async () => {
    expect(await after({ error: 'terminated', tokens: [1000, 1] })).toMatchObject(atLeast(0.00501, 'missing_usage'));
  });

  const OPENED = { 'gen_ai.usage.output_tokens': 3 };
  const saying = (content) => ({
    'gen_ai.output.messages': [{ role: 'assistant', parts: [{ type: 'text', content }] }],
  });
  const ending = (reason) => ({ 'gen_ai.response.finish_reasons': [reason] });

  test.each([
    ['an error in mid-stream', {}, { error: 'overloaded_error: Overloaded' }],
    ['an abort with a finish reason', ending('error'), { error: 'AbortError: aborted' }],
    ['a finish reason of error alone', ending('error'), {}],
    ['a long reply and no error', saying('word '.repeat(60)), {}],
    ['a long reply and a default finish reason', { ...saying('word '.repeat(60)), ...ending('stop') }, { error: 'x' }],
  ])('with its opening counts is a lower bound after %s', async (_, attributes, options) => {
    const call = genAi('claude-haiku-4-5', { ...OPENED, ...attributes }, options);
    expect(await billOf(call)).toMatchObject(atLeast(0.001015, 'missing_usage'));
  });

  test('with the counts of a whole reply is exact, as is a short reply', async () => {
    const model = 'claude-haiku-4-5';
    const usage = { input_tokens: 1000, output_tokens: 100 };
    for (const call of [
      genAi(model, {}, { error: 'ValidationError: 1 validation error for Order' }),
      genAi(model, ending('end_turn'), { error: 'Callback failed' }),
      raw(model, { stop_reason: 'end_turn', usage }, { error: 'Callback failed' }),
    ])
      expect(await billOf(call)).toMatchObject(exact(0.0015));
    expect(await billOf(genAi(model, { ...OPENED, ...saying('Yes, it did.') }))).toMatchObject(exact(0.001015));
  });

  test.each([
    [{ error: 'Error code: 400 - We could not parse the JSON body of your request' }],
    [{ error: 'ValidationException: The provided model identifier is invalid' }],
    [{ error: '1 validation error for GenerateContentConfig' }],
    [{ error: '429 Too many requests. Request cancelled' }],
    [{ error: 'Connection error.' }],
    [{ error: '400 Bad request', output: { error: { message: 'Too long' } } }],
  ])('that never ran is free: %j', async (failed) => {
    expect(await after(failed)).toMatchObject(exact(0.003));
  });
});

describe('a call that is not to a chat model', () => {
  const model = 'text-embedding-3-small';
  const beside = (others, prices) => billOf([agent(1), llm(9, { tokens: TOKENS }), ...[others].flat()], prices);
  const ONE_CHAT = { llm_calls: 1, models: ['test-model'], usage: { input_tokens: 1000, output_tokens: 100 } };
  const embedding = (id, tokens, options = {}, name = model) =>
    span(id, options, {
      'openinference.span.kind': 'EMBEDDING',
      'embedding.model_name': name,
      'llm.token_count.prompt': tokens,
    });
  const embed = (id, operation, tokens, parent) =>
    span(id, { parent }, { 'ai.operationId': operation, 'ai.model.id': model, 'ai.usage.tokens': tokens });
  const operation = (name, used, attributes = {}) =>
    span(2, {}, { 'gen_ai.operation.name': name, 'gen_ai.request.model': used, ...asJson(attributes) });

  test.each([
    ['GenAI', operation('embeddings', model, { 'gen_ai.usage.input_tokens': 50_000 })],
    ['a Langfuse generation', langfuse(model, { input: 50_000 }, {}, 2)],
    [
      'batches of the AI SDK',
      [embed(2, 'ai.embedMany', 50_000), ...[3, 4].map((id) => embed(id, 'ai.embedMany.doEmbed', 25_000, 2))],
    ],
    ['nested spans', [embedding(2), embedding(3, 50_000, { parent: 2 })]],
    [
      'two instrumentations',
      [embedding(2, 50_000, { at: [100, 300] }), embedding(3, 50_000, { at: [110, 290], scope: 'other' })],
    ],
    [
      'a step that repeats it',
      [chain(2, { attributes: { 'llm.token_count.prompt': 50_000 } }), embedding(3, 50_000, { parent: 2 })],
    ],
  ])('adds once to the cost, and to nothing else, in %s', async (_, spans) => {
    expect(await beside(spans)).toMatchObject({ ...exact(0.004), ...ONE_CHAT });
  });

  test('with no usage or no price is flagged, unless the model is local', async () => {
    expect(await beside(embedding(2))).toMatchObject(atLeast(0.003, 'missing_usage'));
    expect(await beside(embedding(2, 10, {}, 'unheard-of'))).toMatchObject(atLeast(0.003, 'unpriced_model'));
    expect(await beside(embedding(2, undefined, {}, 'sentence-transformers/all-MiniLM-L6-v2'))).toMatchObject(
      exact(0.003),
    );
    expect(await beside(embedding(2, undefined, { name: 'OllamaEmbedding.embed' }, 'unheard-of'))).toMatchObject(
      exact(0.003),
    );
  });

  test.each([
    [
      'rerank',
      'shop-rank',
      { 'output.value': { meta: { billed_units: { search_units: 2 } } } },
      { per_rerank_search: 0.01 },
    ],
    ['rerank', 'shop-rank', {}, { per_call: 0.02 }],
    ['image_generation', 'shop-draw', { 'input.value': { prompt: 'A cat', n: 2 } }, { per_image: 0.01 }],
    ['speech', 'shop-say', { 'input.value': { input: 'x'.repeat(1000) } }, { per_million_characters: 20 }],
    [
      'transcription',
      'shop-hear',
      { 'output.value': { usage: { type: 'duration', seconds: 30 } } },
      { per_audio_minute: 0.04 },
    ],
  ])('for %s is flagged until its unit has a price', async (name, used, attributes, rates) => {
    const call = operation(name, used, attributes);
    expect(await beside(call)).toMatchObject({ ...atLeast(0.003, 'unpriced_model'), ...ONE_CHAT });
    expect(await beside(call, { [used]: rates })).toMatchObject({ ...exact(0.023), ...ONE_CHAT });
  });

  test('for a transcription of unknown length is flagged', async () => {
    expect(await beside(operation('transcription', 'whisper-1'))).toMatchObject(atLeast(0.003, 'missing_usage'));
  });
});

describe("a parent's total that exceeds its calls", () => {
  const parent = (options) =>
    agent(1, { attributes: { 'llm.token_count.prompt': 3000, 'llm.token_count.completion': 300 }, ...options });
  const secondTurn = { tokens: TOKENS, prompt: [user('Hi'), says('Hello'), user('And?')] };

  test.each([
    ['one span covers several steps', [llm(2, { ...secondTurn, at: [100, 900] }), tool(3, 'look_up')]],
    ['a call has no usage', [llm(2, secondTurn), llm(3)]],
    ['no turn came before', [llm(2, { tokens: TOKENS, prompt: [user('Hi')] })]],
  ])('counts when %s', async (_, spans) => {
    expect(await billOf([parent(), ...spans])).toMatchObject({
      ...exact(0.009),
      usage: { input_tokens: 3000, output_tokens: 300 },
    });
  });

  test('is ignored when it is a running total, and flagged when it may be one', async () => {
    const call = llm(2, secondTurn);
    expect(await billOf([parent({ scope: 'strands.telemetry.tracer' }), call])).toMatchObject(exact(0.003));
    expect(await billOf([parent(), call])).toMatchObject(atLeast(0.003, 'missing_usage'));
  });

  test('is not priced as one long prompt', async () => {
    const attributes = {
      'llm.model_name': 'gemini-2.5-pro',
      'llm.token_count.prompt': 300_000,
      'llm.token_count.completion': 0,
    };
    expect(await billOf(agent(1, { attributes }))).toMatchObject(atLeast(0.375, 'missing_usage'));
  });
});
