import { describe, expect, test } from 'vitest';
import { readCapture } from '../support/captures.js';
import { rowOf, runOf, testPipeline } from '../support/pipeline.js';
import {
  agent,
  chain,
  llm,
  logRecord,
  refundRun,
  retriever,
  says,
  span,
  spanId,
  tool,
  user,
} from '../support/spans.js';

async function read(capture) {
  const pipeline = testPipeline();
  const rows = (await pipeline.run(readCapture(capture).items())).map(({ row }) => row);
  return { rows, logged: pipeline.logged };
}

/** Each message as its role, or as the tools that it asks for. */
const outline = (messages) =>
  messages.map(({ role, tool_calls }) => tool_calls?.map((call) => call.function.name).join('+') ?? role).join(' ');

const ONE_TOOL_TURN = [['__start__', 'agent', 'tools', 'agent']];

describe('LangGraph', () => {
  test('an interrupt, its resume and the next turn each have their own steps and calls', async () => {
    const { rows } = await read('py-openinference-langgraph-interrupt');
    expect(rows).toMatchObject([
      {
        steps: [['__start__', 'agent', 'tools', 'agent', 'tools', '__interrupt__']],
        flags: ['interrupted'],
        errors: [],
      },
      { steps: [['tools', 'agent']], flags: [], tool_calls: [] },
      { steps: ONE_TOOL_TURN, flags: [] },
    ]);
    expect(rows[0].tool_calls.at(-1)).toMatchObject({ name: 'issue_refund', result: null, error: null });
    expect(rows.map(({ messages, turn_start }) => outline(messages.slice(turn_start)))).toEqual([
      'user lookup_order+get_refund_policy tool tool issue_refund',
      'assistant',
      'user lookup_order tool assistant',
    ]);
  });

  test.each(['py-openllmetry-legacy-langgraph', 'py-langsmith-otel-langgraph'])(
    '%s has the same steps',
    async (name) => {
      expect((await read(name)).rows.map(({ steps }) => steps)).toEqual([
        [['__start__', 'agent', 'tools', 'agent', 'tools', 'agent']],
        ONE_TOOL_TURN,
      ]);
    },
  );

  test("a subgraph's nodes are named after their parent", async () => {
    const node = (id, parent, name, step, namespace) => {
      const metadata = { langgraph_node: name, langgraph_step: step, langgraph_checkpoint_ns: namespace };
      return chain(id, { parent, attributes: { metadata: JSON.stringify(metadata) } });
    };
    const spans = [
      node(2, 1, 'research', 1, 'research:a'),
      node(3, 2, 'search', 1, 'research:a|search:b'),
      node(4, 1, 'write', 2, 'write:c'),
    ];
    expect((await rowOf([chain(1, { input: 'Go' }), ...spans])).steps).toEqual([
      ['__start__', 'research', 'research:__start__', 'research:search', 'write'],
    ]);
  });
});

describe('a session', () => {
  test("has the earlier turn as history, each message once, and only this turn's calls", async () => {
    const [first, second] = (await read('js-oi-langchain-langgraph-session')).rows;
    expect(outline(first.messages)).toBe('system user lookup_order tool assistant');
    expect(second.messages.slice(0, second.turn_start)).toEqual(first.messages);
    expect(outline(second.messages.slice(second.turn_start))).toBe('user issue_refund tool assistant');
    expect(second).toMatchObject({
      steps: ONE_TOOL_TURN,
      flags: [],
      tool_calls: [{ name: 'issue_refund', result: { refund_id: 'RF-8814', amount: 84.5 } }],
    });
  });

  test('finds where each turn begins, even where calls have no ids', async () => {
    const { rows } = await read('js-traceloop-old-openai-session');
    expect(rows.map(({ messages, turn_start }) => outline(messages.slice(turn_start)))).toEqual([
      'user lookup_order+lookup_order tool tool assistant',
      'user issue_refund tool assistant',
      'user assistant',
    ]);
  });
});

describe('missing data is flagged, and the log names the setting once', () => {
  test('content capture off', async () => {
    const { rows, logged } = await read('js-otel-openai-content-off');
    expect(rows).toMatchObject([
      {
        flags: ['no_content'],
        input: null,
        output: null,
        steps: [],
        tool_calls: [{ name: 'lookup_order', arguments: null }],
      },
    ]);
    expect(outline(rows[0].messages)).toBe('lookup_order');
    expect(logged()).toEqual([expect.stringContaining('OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT')]);
  });

  test('content hidden by OpenInference, in many traces', async () => {
    const pipeline = testPipeline();
    const hidden = {
      scope: 'openinference.instrumentation.openai',
      input: '__REDACTED__',
      output: '__REDACTED__',
      tokens: [1, 1],
    };
    const runs = await pipeline.run([1, 2, 3].map((trace) => llm(1, { trace, ...hidden })));
    expect(runs[0].row).toMatchObject({ flags: ['no_content'], messages: [] });
    expect(pipeline.logged()).toEqual([expect.stringContaining('OPENINFERENCE_HIDE_INPUTS')]);
  });

  test('the attribute limit, with the messages still in numeric order', async () => {
    const { rows, logged } = await read('js-oi-openai-attribute-limit');
    const [{ flags, messages, turn_start, input, output }] = rows;
    expect(flags).toEqual(['missing_usage', 'truncated']);
    expect(messages.slice(turn_start)).toEqual([user(input), says(output)]);
    const added = messages.flatMap(({ content }) => /^Add item (\d+)/.exec(content)?.[1] ?? []).map(Number);
    expect(added).toEqual(Array.from({ length: 33 }, (_, index) => index + 1));
    expect(logged()).toEqual([expect.stringContaining('OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT')]);
  });

  test('JSON that stops mid-string, whose raw text is kept', async () => {
    const cut = '{"answer": "It was ship';
    expect(await rowOf([agent(1, { input: 'Hi', output: cut })])).toMatchObject({ output: cut, flags: ['truncated'] });
  });

  test('a model that stopped for a tool that no span names', async () => {
    const call = llm(2, { tokens: [1, 1], attributes: { 'llm.finish_reason': 'tool_calls' } });
    expect((await rowOf([agent(1, { input: 'Hi' }), call])).flags).toEqual(['missing_tool_calls']);
  });
});

test('a chat gives the same row from attributes, span events and log records', async () => {
  const chat = { 'gen_ai.operation.name': 'chat' };
  const parts = (role, content) => [{ role, parts: [{ type: 'text', content }] }];
  const content = {
    'gen_ai.input.messages': parts('user', 'Hi'),
    'gen_ai.output.messages': parts('assistant', 'Hello'),
  };
  const asText = Object.fromEntries(Object.entries(content).map(([key, value]) => [key, JSON.stringify(value)]));
  const forms = [
    [span(1, {}, { ...chat, ...content })],
    [span(1, {}, { ...chat, ...asText })],
    [span(1, { events: [['gen_ai.client.inference.operation.details', asText]] }, chat)],
    [
      span(
        1,
        {
          events: [
            ['gen_ai.user.message', { content: 'Hi' }],
            ['gen_ai.choice', { message: 'Hello' }],
          ],
        },
        chat,
      ),
    ],
    [
      logRecord(1, 'gen_ai.choice', { message: { content: 'Hello' } }),
      logRecord(1, 'gen_ai.user.message', { content: 'Hi' }),
      span(1, {}, chat),
    ],
  ];
  for (const items of forms) {
    expect(await rowOf(items)).toMatchObject({ input: 'Hi', output: 'Hello', messages: [user('Hi'), says('Hello')] });
  }
});

describe('the question and the answer', () => {
  const call = (options) => llm(2, { prompt: [user('Use the notes. Why?')], reply: says('Because.'), ...options });

  test.each([
    ['hand-made spans', [span(1, {}, { 'input.value': 'Why?', 'output.value': 'Because.' })]],
    [
      'an agent under an HTTP root',
      [span(1), agent(5, { input: 'Why?', output: 'Because.', at: [10, 9000] }), call({ parent: 5 })],
    ],
    ['an agent whose parent never came', [agent(1, { parent: 77, input: 'Why?', output: 'Because.' }), call()]],
    ["a function's arguments", [chain(1, { input: { args: [], kwargs: { question: 'Why?', top_k: 3 } } }), call()]],
    [
      'a prompt built around a retrieval',
      [span(1), retriever(3, ['the notes'], { input: 'Why?', at: [10, 20] }), call()],
    ],
    [
      "the main agent, not a tool's own model call",
      [
        span(1),
        call({ prompt: [user('Why?')] }),
        tool(3, 'log'),
        llm(4, { parent: 3, prompt: [user('Sum up')], reply: says('Sum') }),
      ],
    ],
  ])('come from %s', async (_, items) => {
    expect(await rowOf(items)).toMatchObject({ input: 'Why?', output: 'Because.' });
  });

  test('a run that failed has no answer', async () => {
    expect(await rowOf([agent(1, { input: 'Why?', error: 'crashed' }), call()])).toMatchObject({
      error: true,
      output: null,
    });
  });
});

test('session, user, environment and case come from any span or the resource', async () => {
  const root = agent(1, {
    input: 'Hi',
    resource: { 'deployment.environment.name': 'prod' },
    attributes: { 'thread.id': 7 },
  });
  const attributes = { 'app.conversation_id': 'chat-1', 'enduser.id': 42, 'evalcol.case_id': 'refund-3' };
  const row = await rowOf([root, chain(2, { attributes })]);
  expect(row).toMatchObject({
    session_id: 'chat-1',
    user_id: '42',
    environment: 'prod',
    case_id: 'refund-3',
    service: 'agent',
  });
  expect(row.attributes).toMatchObject(attributes);
  expect(row.attributes).not.toHaveProperty(['input.value']);
});

test('each span has a row about itself and what is under it', async () => {
  const { row, spanRows } = await runOf(refundRun());
  expect(spanRows()).toMatchObject([
    { span_id: spanId(1), kind: 'agent', cost_usd: row.cost_usd, messages: row.messages },
    {
      span_id: spanId(2),
      kind: 'llm',
      cost_usd: 0.003,
      latency_ms: 90,
      output: null,
      tool_calls: [{ name: 'issue_refund' }],
    },
    { span_id: spanId(3), kind: 'tool', cost_usd: null, inputs: { order_id: 'A-1' }, outputs: { ok: true } },
    { span_id: spanId(4), kind: 'llm', cost_usd: 0.006, output: 'Refunded.', tool_calls: [] },
  ]);
});

test("an application's own attributes are read through the fields setting", async () => {
  const items = [
    span(1, {}, { 'app.q': 'Why?', 'app.a': 'Because.', 'app.chat': 'c-1' }),
    span(2, {}, { 'app.docs': ['one', 'two'] }),
    span(3, {}, { 'app.llm': 'prod-chat', 'app.in': 1000, 'app.out': 100, 'app.hit': 500 }),
    span(4, {}, { 'app.tool': 'search', 'app.args': '{"q":"why"}', 'app.result': 'found' }),
  ];
  const fields = {
    input: ['app.question', 'app.q'],
    output: 'app.a',
    session_id: 'app.chat',
    context: 'app.docs',
    model: 'app.llm',
    input_tokens: 'app.in',
    output_tokens: 'app.out',
    cache_read_tokens: 'app.hit',
    tool_name: 'app.tool',
    tool_arguments: 'app.args',
    tool_result: 'app.result',
  };
  expect((await rowOf(items)).flags).toEqual(['not_llm']);
  expect(
    await rowOf(items, {
      fields,
      model_aliases: { 'prod-chat': 'test-model' },
      sources: [{ input_includes_cache: false }],
    }),
  ).toMatchObject({
    input: 'Why?',
    output: 'Because.',
    session_id: 'c-1',
    context: ['one', 'two'],
    tool_calls: [{ name: 'search', arguments: { q: 'why' }, result: 'found' }],
    llm_calls: 1,
    cost_usd: 0.0031,
    flags: [],
  });
});

test("spans that are each other's parents, and a chain 5,000 deep, still give a row", async () => {
  const loop = [chain(2, { parent: 3, input: 'Hi' }), llm(3, { parent: 2, tokens: [1000, 100] })];
  expect(await rowOf(loop)).toMatchObject({ cost_usd: 0.003 });
  const deep = Array.from({ length: 5000 }, (_, index) => chain(index + 1, { parent: index, at: [0, 1e6] }));
  expect(await rowOf([...deep, llm(5001, { parent: 5000, tokens: [1000, 100] })])).toMatchObject({ cost_usd: 0.003 });
});
