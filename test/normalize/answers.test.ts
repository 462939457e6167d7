import { describe, expect, test } from 'vitest';
import { rowOf, runOf } from '../support/pipeline.js';
import { agent, asks, chain, llm, says, span, tool, toolResult, user } from '../support/spans.js';

const question = user('Where is A-1?');
const text = (content, more = {}) => ({ role: 'assistant', parts: [{ type: 'text', content }], ...more });

const chat = (messages, attributes = {}) =>
  span(
    1,
    {},
    {
      'gen_ai.operation.name': 'chat',
      'gen_ai.request.model': 'test-model',
      'gen_ai.usage.input_tokens': 10,
      'gen_ai.usage.output_tokens': 5,
      'gen_ai.input.messages': JSON.stringify([question]),
      'gen_ai.output.messages': JSON.stringify(messages),
      ...attributes,
    },
  );

const flattened = (prefix, messages) =>
  Object.fromEntries(
    messages.flatMap((message, index) =>
      Object.entries(message).map(([key, value]) => [`${prefix(index)}.${key}`, value]),
    ),
  );

describe('a list of output messages', () => {
  const stop = { finish_reason: 'stop' };
  const two = [says('yes'), says('no')];

  test.each([
    ['each has a finish reason', chat([text('yes', stop), text('no', stop)])],
    ['the request asked for two', chat([text('yes'), text('no')], { 'gen_ai.request.choice.count': 2 })],
    [
      'the second choice calls a tool',
      chat([text('yes', stop), asks(['c1', 'search'])], { 'gen_ai.request.choice.count': 2 }),
    ],
    [
      "OpenInference's parameters have n",
      llm(1, {
        prompt: [question],
        attributes: {
          'llm.invocation_parameters': '{"n":2}',
          ...flattened((n) => `llm.output_messages.${n}.message`, two),
        },
      }),
    ],
    [
      'the raw response has two choices',
      llm(1, {
        prompt: [question],
        output: { choices: two.map((message) => ({ message })) },
        attributes: flattened((n) => `llm.output_messages.${n}.message`, two),
      }),
    ],
    [
      'OpenLLMetry indexed them',
      span(
        1,
        {},
        {
          'llm.request.type': 'chat',
          ...flattened(
            (n) => `gen_ai.completion.${n}`,
            two.map((each) => ({ ...each, ...stop })),
          ),
        },
      ),
    ],
  ])('gives the first choice when %s', async (_, call) => {
    expect(await rowOf([call])).toMatchObject({ output: 'yes', tool_calls: [] });
  });

  test.each([
    ["they have Gemini's role", ['It has ship', 'ped.'].map((each) => ({ role: 'model', parts: [{ text: each }] }))],
    ['they are split at spaces', ['It has', ' ship', 'ped.'].map((each) => text(each))],
  ])('is joined as chunks when %s', async (_, chunks) => {
    expect(await rowOf([chat(chunks)])).toMatchObject({ output: 'It has shipped.', flags: [] });
  });

  test('gives the last item of a Responses API call', async () => {
    const call = chat([text('One moment.', stop), text('Shipped.', stop)], { 'gen_ai.response.id': 'resp_1' });
    expect(await rowOf([call])).toMatchObject({ output: 'Shipped.', flags: [] });
  });

  test('is flagged when nothing says what the messages are', async () => {
    expect((await rowOf([chat([text('It has ship'), text('ped.')])])).flags).toEqual(['uncertain_output']);
  });
});

describe('a streamed answer', () => {
  const chunk = (content) => ({ object: 'chat.completion.chunk', choices: [{ delta: { content } }] });
  const call = (output) => llm(1, { prompt: [question], output, tokens: [10, 5] });

  test('is joined from a list of chunks', async () => {
    expect(await rowOf([call([chunk('It has '), chunk('shipped.')])])).toMatchObject({
      output: 'It has shipped.',
      flags: [],
    });
  });

  test('of which only a chunk was recorded is flagged, and passes no check', async () => {
    const { row, scores } = await runOf([call(chunk('shipped.'))], { pii: {}, text_match: { expected: 'shipped.' } });
    expect(row.flags).toEqual(['uncertain_output']);
    expect(scores.map(({ status }) => status)).toEqual(['skipped', 'skipped']);
  });

  test.each([
    ['ped.', 'It has shipped.', 'It has shipped.'],
    [' shipped.', 'It has shipped.', 'It has shipped.'],
    ['shipped.', 'Final answer: shipped.', 'shipped.'],
  ])('that the run returns as "%s", from the reply "%s", is "%s"', async (returned, reply, output) => {
    const row = await rowOf([agent(1, { output: returned }), llm(2, { prompt: [question], reply: says(reply) })]);
    expect(row.output).toBe(output);
  });
});

test.each([
  ['as JSON', { data: { body: 'Shipped.' }, usage: { n: 1 }, finishReason: 'stop' }],
  ['as printed', "RunResult(new_items=[], last_agent='desk')"],
])("an answer that is still an SDK's object, %s, is flagged", async (_, output) => {
  expect((await rowOf([agent(1, { input: 'Hi', output })])).flags).toEqual(['uncertain_output']);
});

test.each([
  ['<think>\nHm.\n</think>\n\nShipped.', 'Shipped.'],
  [' <thinking>a</thinking><thinking>b</thinking> Shipped.', 'Shipped.'],
  ['[THINK]Hm.[/THINK]Shipped.', 'Shipped.'],
  ['Hm.\n</think>\n\nShipped.', 'Shipped.'],
  ['Hm, they ask.</think>Shipped.', 'Shipped.'],
  ['◁think▷Hm.◁/think▷Shipped.', 'Shipped.'],
  ['<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>Shipped.', 'Shipped.'],
  ['<think>Hm, and then the limit', null],
  ['<think> is a tag.', '<think> is a tag.'],
  ['Close it:\n```\n</think>\n```', 'Close it:\n```\n</think>\n```'],
  ['Write <think>\nx\n</think>\n to think.', 'Write <think>\nx\n</think>\n to think.'],
])('the reply %j has the answer %j, whether or not the run returns it', async (reply, output) => {
  const call = llm(2, { prompt: [question], reply: says(reply) });
  expect((await rowOf([agent(1), call])).output).toBe(output);
  expect((await rowOf([agent(1, { output: reply }), call])).output).toBe(output);
});

describe('an agent that runs inside a tool', () => {
  const nested = (name, task, id = 2, parent = 1) => [
    llm(id, { parent, prompt: [question], reply: asks([`c${id}`, name]) }),
    tool(id + 1, name, { parent, at: [100 * id + 100, 2000 - id] }),
    agent(id + 2, { parent: id + 1, at: [100 * id + 110, 1990 - id] }),
    ...(task ? [llm(id + 3, { parent: id + 2, prompt: [task], reply: says('Shipped.') })] : []),
  ];

  test.each([
    ['the tool is named as a hand-off', nested('transferToBilling', user('Find A-1'))],
    ['it gets the same question', nested('escalate', question)],
    ['it hands off again', [...nested('transfer_to_a'), ...nested('transfer_to_b', question, 5, 4)]],
  ])('gives the answer when %s', async (_, spans) => {
    expect((await rowOf([agent(1), ...spans])).output).toBe('Shipped.');
  });

  test("gives no answer when it is only a tool's own model call", async () => {
    const [asking, search] = nested('search');
    const rewrite = llm(4, { parent: 3, prompt: [question], reply: says('A-1, status') });
    expect((await rowOf([agent(1), asking, search, rewrite])).output).toBeNull();
  });

  test('gives no answer when it had a task of its own and its caller stopped', async () => {
    expect((await rowOf([agent(1), ...nested('ask_billing', user('Find A-1'))])).output).toBeNull();
  });
});

describe('an output tool', () => {
  const state = { id: 'A-1', state: 'shipped' };
  const call = (name, given = state, id = 2, more = {}) =>
    llm(id, { prompt: [question], reply: asks([`c${id}`, name, given]), ...more });
  const declared = { attributes: { model_request_parameters: '{"output_tools":[{"name":"report"}]}' } };

  test.each([
    ['has a well-known name', [agent(1), call('final_result')]],
    ['is declared as one', [agent(1), call('report', state, 2, declared)]],
    ['has the arguments that the run returns', [chain(1, { output: state }), call('State')]],
    [
      'was retried',
      [
        chain(1, { output: { messages: [], structuredResponse: state } }),
        call('State', { id: 1 }),
        call('State', state, 3),
      ],
    ],
  ])('that %s gives the answer, and no tool call', async (_, spans) => {
    const row = await rowOf(spans);
    expect([JSON.parse(row.output), row.tool_calls]).toEqual([state, []]);
    expect(row.flags).not.toContain('missing_tool_calls');
  });

  test('that wraps a plain answer gives that answer', async () => {
    expect((await rowOf([agent(1), call('final_answer', { answer: 'Shipped.' })])).output).toBe('Shipped.');
  });

  test.each([
    ['ran, under the name of one that never does', 'json', { output: 'saved' }],
    ['failed', 'final_answer', { error: 'boom' }],
    ["has DSPy's name, and was followed by a reply", 'submit', { output: 'ok' }],
  ])('is not a tool that %s', async (_, name, outcome) => {
    const after = llm(4, { prompt: [question], reply: says('Done.') });
    const row = await rowOf([
      agent(1, { output: { ...state, ok: true } }),
      call(name),
      tool(3, name, { input: state, ...outcome }),
      after,
    ]);
    expect(row.tool_calls).toMatchObject([{ name }]);
  });

  test("is not a tool whose arguments are only in a field of the application's result", async () => {
    expect((await rowOf([chain(1, { output: { ok: true, result: state } }), call('cancel')])).tool_calls).toHaveLength(
      1,
    );
  });

  test('is not a tool that ran and echoed its arguments', async () => {
    const row = await rowOf([
      chain(1, { output: state }),
      call('save'),
      tool(3, 'save', { input: state, output: state }),
    ]);
    expect(row.tool_calls).toMatchObject([{ name: 'save' }]);
  });
});

test('blocks that a coding agent adds to the message are not the question, but a user cannot hide text in one', async () => {
  const block = '<session_context>\nToday is Monday.\n</session_context>';
  const inputOf = async (content) => (await rowOf([llm(1, { prompt: [user(content)] })])).input;
  expect(await inputOf([block, 'Hi'].map((each) => ({ type: 'text', text: each })))).toBe('Hi');
  expect(await inputOf(`${block}\nHi`)).toBe(`${block}\nHi`);
});

test('a reply that no span records is flagged, and an empty one is not', async () => {
  const flagsOf = async (reply) =>
    (await rowOf([llm(1, { prompt: [question, toolResult('c', 'x')], reply, tokens: [9, 9] })])).flags;
  expect(await flagsOf(undefined)).toEqual(['missing_output']);
  expect(await flagsOf(says(''))).toEqual([]);
});
