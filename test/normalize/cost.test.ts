import { describe, expect, test } from 'vitest';
import { rowOf } from '../support/pipeline.js';
import { agent, chain, llm, says, span, tool } from '../support/spans.js';

// `test-model` costs, per million tokens: input $2, cache read $0.20, cache write $2.50, output $10.

const total = (input, output) => ({ 'llm.token_count.prompt': input, 'llm.token_count.completion': output });
const prefixed = (prefix, values) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [prefix + key, value]));
const chat = (id, usage, options = {}, attributes = {}) =>
  span(id, options, {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'test-model',
    ...prefixed('gen_ai.usage.', usage),
    ...attributes,
  });

describe("a parent's total", () => {
  const parent = agent(1, {
    input: 'Hi',
    output: 'Hello',
    attributes: { ...total(3000, 300), 'llm.model_name': 'test-model' },
  });
  const step = chain(2, { at: [100, 900] });

  test('is not added to the calls under it', async () => {
    const calls = [llm(3, { parent: 2, tokens: [1000, 100] }), llm(4, { parent: 2, tokens: [2000, 200] })];
    const right = { llm_calls: 2, usage: { input_tokens: 3000, output_tokens: 300 }, cost_usd: 0.009 };
    expect(await rowOf([parent, step, ...calls])).toMatchObject(right);
    expect(await rowOf([parent, ...calls])).toMatchObject(right);
  });

  test('is used when no call under it has a figure', async () => {
    for (const under of [[], [llm(3), llm(4)]]) {
      expect(await rowOf([parent, ...under])).toMatchObject({ llm_calls: under.length, cost_usd: 0.009, flags: [] });
    }
  });

  test('is counted but not priced when it covers several models', async () => {
    expect(await rowOf([parent, llm(3), llm(4, { model: 'gpt-4o' })])).toMatchObject({
      usage: { input_tokens: 3000 },
      cost_usd: null,
      flags: ['unpriced_model'],
    });
  });
});

describe('one call', () => {
  const tokens = [1000, 100];
  const usage = { input_tokens: 1000, output_tokens: 100 };
  const root = agent(1, { input: 'Hi', output: 'Hello' });

  test.each([
    ['nested', [llm(2, { tokens, at: [100, 900] }), chat(3, usage, { parent: 2 })]],
    ['side by side in two scopes', [llm(2, { tokens, at: [100, 900] }), chat(3, usage, { scope: 'other' })]],
  ])('traced twice, %s, counts once', async (_, spans) => {
    expect(await rowOf([root, ...spans])).toMatchObject({ llm_calls: 1, cost_usd: 0.003 });
  });

  test.each([
    ['at once in one scope', [llm(2, { tokens, at: [100, 900] }), llm(3, { tokens, at: [100, 900] })]],
    ['one after the other in two scopes', [llm(2, { tokens }), chat(3, usage, { scope: 'other' })]],
    [
      'at once in two scopes, with different response ids',
      ['a', 'b'].map((id, index) =>
        chat(index + 2, usage, { scope: id, at: [100, 900] }, { 'gen_ai.response.id': id }),
      ),
    ],
    [
      'inside a model span that repeats their sum',
      [llm(2, { tokens: [2000, 200], at: [100, 900] }), ...[3, 4].map((id) => chat(id, usage, { parent: 2 }))],
    ],
    [
      'from a tool that runs inside the span of the first',
      [
        llm(2, { tokens, at: [100, 900] }),
        tool(3, 'ask', { parent: 2, at: [200, 800] }),
        llm(4, { tokens, parent: 3 }),
      ],
    ],
  ])('and an equal one made %s are two', async (_, spans) => {
    expect(await rowOf([root, ...spans])).toMatchObject({ llm_calls: 2, cost_usd: 0.006 });
  });
});

describe('cached tokens', () => {
  const cached = { input_tokens: 10_000, output_tokens: 100, cache_read_tokens: 8000, cache_write_tokens: 1000 };
  const generation = (usage) => ({
    'langfuse.observation.type': 'generation',
    'langfuse.observation.model.name': 'test-model',
    'langfuse.observation.usage_details': JSON.stringify(usage),
  });
  const rawResponse = (response) => llm(1, { output: response });

  test.each([
    [
      'OpenInference',
      llm(1, {
        tokens: [10_000, 100],
        attributes: prefixed('llm.token_count.prompt_details.', { cache_read: 8000, cache_write: 1000 }),
      }),
    ],
    [
      'GenAI',
      chat(1, {
        input_tokens: 10_000,
        output_tokens: 100,
        'cache_read.input_tokens': 8000,
        'cache_creation.input_tokens': 1000,
      }),
    ],
    [
      'OpenLLMetry',
      chat(1, {
        prompt_tokens: 10_000,
        completion_tokens: 100,
        cache_read_input_tokens: 8000,
        cache_creation_input_tokens: 1000,
      }),
    ],
    [
      'Pydantic AI',
      chat(1, {
        input_tokens: 10_000,
        output_tokens: 100,
        'details.cache_read_tokens': 8000,
        'details.cache_write_tokens': 1000,
      }),
    ],
    [
      'the AI SDK',
      span(
        1,
        {},
        {
          'ai.operationId': 'ai.generateText.doGenerate',
          'ai.model.id': 'test-model',
          ...prefixed('ai.usage.', { inputTokens: 10_000, outputTokens: 100 }),
          ...prefixed('ai.usage.inputTokenDetails.', {
            noCacheTokens: 1000,
            cacheReadTokens: 8000,
            cacheWriteTokens: 1000,
          }),
        },
      ),
    ],
    [
      'Langfuse',
      span(1, {}, generation({ input: 1000, output: 100, input_cache_read: 8000, input_cache_creation: 1000 })),
    ],
    [
      'LangSmith',
      span(
        1,
        {},
        {
          'langsmith.span.kind': 'llm',
          'langsmith.metadata.ls_model_name': 'test-model',
          'langsmith.usage_metadata': JSON.stringify({
            input_tokens: 10_000,
            output_tokens: 100,
            input_token_details: { cache_read: 8000, cache_creation: 1000 },
          }),
        },
      ),
    ],
    [
      "Anthropic's raw response",
      rawResponse({
        usage: {
          input_tokens: 1000,
          output_tokens: 100,
          cache_read_input_tokens: 8000,
          cache_creation_input_tokens: 1000,
        },
      }),
    ],
    [
      "Bedrock's raw response",
      rawResponse({
        usage: { inputTokens: 1000, outputTokens: 100, cacheReadInputTokens: 8000, cacheWriteInputTokens: 1000 },
      }),
    ],
  ])('cost the same in %s', async (_, call) => {
    expect(await rowOf([call])).toMatchObject({ usage: cached, cost_usd: 0.0071 });
  });

  test('are added to an input count that is too small to hold them', async () => {
    const row = await rowOf([chat(1, { input_tokens: 50, cache_read_input_tokens: 8000, output_tokens: 100 })]);
    expect(row).toMatchObject({ usage: { input_tokens: 8050 }, cost_usd: 0.0027 });
  });

  const unclear = { input_tokens: 4000, cache_read_input_tokens: 500, output_tokens: 100 };

  test('are added when the total shows that they are separate', async () => {
    expect((await rowOf([chat(1, { ...unclear, total_tokens: 4600 })])).cost_usd).toBe(0.0091);
    expect((await rowOf([chat(1, { ...unclear, total_tokens: 4100 })])).cost_usd).toBe(0.0081);
  });

  test('follow the sources setting only for the spans that it matches', async () => {
    const sources = [{ service: 'billing', input_includes_cache: false }];
    expect((await rowOf([chat(1, unclear, { service: 'billing' })], { sources })).cost_usd).toBe(0.0091);
    expect((await rowOf([chat(1, unclear)], { sources })).cost_usd).toBe(0.0081);
  });
});

test('reasoning is inside output, whether or not the provider counts it there', async () => {
  const right = { usage: { output_tokens: 1000, reasoning_tokens: 800 }, cost_usd: 0.012 };
  expect(
    await rowOf([chat(1, { input_tokens: 1000, output_tokens: 1000, 'reasoning.output_tokens': 800 })]),
  ).toMatchObject(right);
  const usageMetadata = { promptTokenCount: 1000, candidatesTokenCount: 200, thoughtsTokenCount: 800 };
  expect(await rowOf([llm(1, { output: { usageMetadata } })])).toMatchObject(right);
});

test('tokens found only in the total are reasoning for Gemini, and otherwise make the cost a lower bound', async () => {
  const call = (model) =>
    llm(1, { model, input: 'Hi', output: 'Hello', tokens: [1000, 200], attributes: { 'llm.token_count.total': 2000 } });
  expect(await rowOf([call('gemini-2.5-flash')])).toMatchObject({
    usage: { output_tokens: 1000, reasoning_tokens: 800 },
    flags: [],
  });
  expect(await rowOf([call('test-model')])).toMatchObject({ usage: { output_tokens: 200 }, flags: ['missing_usage'] });
});

test.each([
  ['acompletion', 1],
  ['chat.completions', 1],
  ['a name that means nothing to us', 0],
])('a span inside a call, with the operation "%s", is not charged again', async (operation, callsAlone) => {
  const inner = chat(2, { input_tokens: 1000, output_tokens: 100 }, {}, { 'gen_ai.operation.name': operation });
  expect(await rowOf([llm(1, { tokens: [1000, 100] }), inner])).toMatchObject({ llm_calls: 1, cost_usd: 0.003 });
  expect(await rowOf([inner])).toMatchObject({ llm_calls: callsAlone, cost_usd: 0.003 });
});

test('a tier applies to each call by its own size', async () => {
  const calls = (...inputs) =>
    inputs.map((input, index) => llm(index + 2, { model: 'gemini-2.5-pro', tokens: [input, 0] }));
  expect((await rowOf(calls(150_000, 150_000))).cost_usd).toBe(0.375);
  expect((await rowOf(calls(300_000))).cost_usd).toBe(0.75);
});

describe('unknown is never zero', () => {
  const root = agent(1, { input: 'Hi', output: 'Hello' });

  test('a call with no counts, or with zeros, makes the cost a lower bound', async () => {
    for (const tokens of [[], [0, 0]]) {
      const row = await rowOf([root, llm(2, { tokens: [1000, 100] }), llm(3, { tokens, reply: says('Hello') })]);
      expect(row).toMatchObject({ cost_usd: 0.003, flags: ['missing_usage'] });
    }
    expect(await rowOf([root, llm(2)])).toMatchObject({ usage: null, cost_usd: null });
  });

  test('a refused call counts as a call, and is not flagged for missing usage', async () => {
    const row = await rowOf([root, llm(2, { error: '429' }), llm(3, { tokens: [1000, 100] })]);
    expect(row).toMatchObject({ llm_calls: 2, cost_usd: 0.003, flags: [] });
  });

  test('an opaque name is unpriced until it is aliased', async () => {
    const model = 'arn:aws:bedrock:eu-west-1:111122223333:application-inference-profile/a1b2';
    const items = [root, llm(2, { model, tokens: [1000, 100] })];
    expect(await rowOf(items)).toMatchObject({ cost_usd: null, flags: ['unpriced_model'] });
    expect(await rowOf(items, { model_aliases: { [model]: 'test-model' } })).toMatchObject({
      models: ['test-model'],
      cost_usd: 0.003,
      flags: [],
    });
  });
});

describe('a span of no length after a call', () => {
  const usage = (input_tokens, output_tokens) => ({ input_tokens, output_tokens });
  const instant = (id, tokens) => chat(id, tokens, { at: [100 * id, 100 * id] });

  test.each([
    ['repeats its usage', [chat(2, usage(1000, 100)), instant(3, usage(1000, 100))], 1, 0.003],
    ['has the usage of a stream', [chat(2, {}), instant(3, usage(1000, 100))], 1, 0.003],
    [
      'adds up two calls',
      [chat(2, usage(1000, 100)), chat(3, usage(2000, 200)), instant(4, usage(3000, 300))],
      2,
      0.009,
    ],
    ['has other usage', [chat(2, usage(1000, 100)), instant(3, usage(2000, 200))], 2, 0.009],
    ['is like another of no length', [instant(2, usage(1000, 100)), instant(3, usage(1000, 100))], 2, 0.006],
  ])('that %s', async (_, spans, llm_calls, cost_usd) => {
    expect(await rowOf([agent(1), ...spans])).toMatchObject({ llm_calls, cost_usd });
  });
});
