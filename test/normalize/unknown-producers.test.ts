import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { adminOf } from '../support/admin.js';
import { rowOf, testPipeline } from '../support/pipeline.js';
import { startTestService } from '../support/service.js';
import { agent, asks, llm, refundRun, says, span, user } from '../support/spans.js';

const call = { 'gen_ai.request.model': 'test-model', 'gen_ai.usage.input_tokens': 9, 'gen_ai.usage.output_tokens': 3 };

const unknown = [
  span(
    1,
    { name: 'handle' },
    { 'acme.q': 'Where is my order?', 'acme.said': 'It is on its way.', 'acme.region': 'eu' },
  ),
  span(2, { name: 'think' }, { 'acme.engine': 'gpt-4o', 'acme.tokens.in': 1000, 'acme.tokens.out': 100 }),
  span(3, { name: 'act' }, { 'acme.toolName': 'find', 'acme.toolArgs': '{"id":1}' }),
];

async function explained(items, sections) {
  const service = await startTestService(sections);
  await service.play(items);
  return (await adminOf(service)).explain(1);
}

test('spans that declare their type are read by the names of their keys', async () => {
  const row = await rowOf([
    span(1, {}, { 'acme.span_type': 'workflow', 'acme.input_json': '"Hi there"', 'acme.output_json': '"Hello."' }),
    span(
      2,
      {},
      {
        'acme.span_type': 'LLM',
        'acme.modelName': 'test-model',
        'acme.usage': '{"prompt_tokens":1000,"completion_tokens":100}',
      },
    ),
    span(
      3,
      { name: 'find' },
      { 'acme.span_type': 'tool', 'acme.input_json': '{"id":1}', 'acme.output_json': '"found"' },
    ),
  ]);
  expect(row).toMatchObject({
    input: 'Hi there',
    output: 'Hello.',
    models: ['test-model'],
    cost_usd: 0.003,
    flags: [],
  });
  expect(row.tool_calls).toMatchObject([{ name: 'find', arguments: { id: 1 }, result: 'found' }]);
});

test.each([
  ['a web request', { 'span.kind': 'server', input: 'a b c', output: 'ok' }],
  ['a job', { 'job.input': 'a.csv', 'job.output': 'ok', 'entity.type': 'model', model: 'Order' }],
  ['a build step', { tool: 'gcc', args: '-O2 main.c' }],
])('%s with keys of the same names is not LLM work', async (_, attributes) => {
  expect(await rowOf([span(1, {}, attributes)])).toMatchObject({ flags: ['not_llm'], input: null, output: null });
});

test("an untyped span's key does not replace the model's answer", async () => {
  const spans = [
    span(1, {}, { 'job.output': 'ok', output: 'done' }),
    llm(2, { prompt: [user('Hi')], reply: says('Hello.') }),
  ];
  expect((await rowOf(spans)).output).toBe('Hello.');
});

test('content under an unknown key is flagged, and the log names the key and not content capture', async () => {
  const pipeline = testPipeline({ processors: { tool_rules: { never: ['x'] } } });
  const [{ row, scores }] = await pipeline.run([
    span(1, {}, { ...call, 'acme.prompt': 'Hi', 'acme.completion': 'Hello.' }),
  ]);
  expect(row.flags).toEqual(['unread_content']);
  expect(scores[0].status).toBe('skipped');
  expect(pipeline.wholeLog()).toContain('{ input: acme.prompt, output: acme.completion }');
  expect(pipeline.wholeLog()).not.toMatch(/capture/i);
});

test('hidden content, and text that is no prompt, still mean that capture is off', async () => {
  const others = {
    'acme.prompt': '<REDACTED>',
    'agent.description': 'It answers all questions',
    'acme.prompt_length': 9,
  };
  expect((await rowOf([span(1, {}, { ...call, ...others })])).flags).toEqual(['no_content']);
});

test('the lines that explain prints for an unknown producer give the right row', async () => {
  const { row, unread, suggested_config } = await explained(unknown);
  expect(row.flags).toEqual(['not_llm']);
  expect(unread).toContainEqual(expect.objectContaining({ field: 'model', key: 'acme.engine', span_name: 'think' }));
  expect(await rowOf(unknown, parse(suggested_config).processors.normalize)).toMatchObject({
    input: 'Where is my order?',
    output: 'It is on its way.',
    models: ['gpt-4o'],
    usage: { input_tokens: 1000, output_tokens: 100 },
    tool_calls: [{ name: 'find', arguments: { id: 1 } }],
    flags: [],
  });
});

test('a key stays one key in those lines, whatever it holds', async () => {
  const key = 'acme.x: 1\nexporters: {} # prompt';
  const { suggested_config } = await explained([span(1, {}, { ...call, [key]: 'Hi' })]);
  expect(parse(suggested_config)).toEqual({ processors: { normalize: { fields: { input: key } } } });
});

test('a key that holds messages on every model span gives the first question and the last answer', async () => {
  const step = (id, reply) => span(id, {}, { ...call, q: JSON.stringify([user('Hi')]), a: JSON.stringify([reply]) });
  const row = await rowOf([span(1), step(2, asks(['c1', 'find'])), step(3, says('Hello.'))], {
    fields: { input: 'q', output: 'a' },
  });
  expect(row).toMatchObject({ input: 'Hi', output: 'Hello.', tool_calls: [{ name: 'find' }] });
});

test('explain says which span and attribute gave each field, after redact', async () => {
  const root = agent(1, { name: 'for ann@example.com', input: 'Refund A-1.', attributes: { 'app.sessionId': 's' } });
  const { sources, unread } = await explained([...refundRun().slice(0, 3), root], { processors: { redact: {} } });
  const shown = sources.map(({ field, span_name, attributes }) => `${field}: ${span_name}: ${attributes}`);
  expect(shown).toEqual(
    expect.arrayContaining([
      'input: for [email]: input.value',
      'output: span 4: output.value',
      'tool_calls: span 2: output.value',
      'models: span 2: llm.model_name',
      'usage: span 4: llm.token_count.prompt,llm.token_count.completion',
      'session_id: for [email]: app.sessionId',
    ]),
  );
  expect(unread).toEqual([]);
});

test("content that was read by its key's name is not among the row's attributes", async () => {
  const row = await rowOf([span(1, {}, { 'acme.span_type': 'agent', 'acme.input': 'Hi', 'acme.region': 'eu' })]);
  expect([row.input, Object.keys(row.attributes)]).toEqual(['Hi', ['acme.span_type', 'acme.region', 'service.name']]);
});
