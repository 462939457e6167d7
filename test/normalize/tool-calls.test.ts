import { expect, test } from 'vitest';
import { rowOf } from '../support/pipeline.js';
import { agent, asks, llm, says, tool, toolResult, user } from '../support/spans.js';

const question = user('Go');
const callsOf = async (...spans) => (await rowOf([agent(1, { input: 'Go' }), ...spans])).tool_calls;

test('a call that shows in an output, a span and later prompts is one call', async () => {
  const request = asks(['c1', 'search', { q: 'x' }]);
  const history = [question, request, toolResult('c1', 'found')];
  expect(
    await callsOf(
      llm(2, { prompt: [question], reply: request }),
      tool(3, 'search', { input: { q: 'x' }, output: 'found' }),
      llm(4, { prompt: history, reply: says('Done') }),
    ),
  ).toEqual([{ id: 'c1', name: 'search', arguments: { q: 'x' }, result: 'found', error: null }]);
});

test('calls replayed from an earlier turn are not calls of this one', async () => {
  const history = [user('Before'), asks(['c0', 'search']), toolResult('c0', 'old'), says('Done'), question];
  expect(await callsOf(llm(2, { prompt: history, reply: says('Again') }))).toEqual([]);
});

test('a real repeat counts twice', async () => {
  const steps = [2, 4].flatMap((id) => [
    llm(id, { prompt: [question], reply: asks([`c${id}`, 'poll']) }),
    tool(id + 1, 'poll', { input: {}, output: `try ${id}` }),
  ]);
  expect(await callsOf(...steps)).toMatchObject([{ result: 'try 2' }, { result: 'try 4' }]);
});

test('parallel calls keep the order asked for, each with its own result or error', async () => {
  const request = asks(['a', 'search', { q: 1 }], ['b', 'search', { q: 2 }]);
  expect(
    await callsOf(
      llm(2, { prompt: [question], reply: request }),
      tool(3, 'search', { input: { q: 2 }, error: 'timeout' }),
      tool(4, 'search', { input: { q: 1 }, output: 'first' }),
    ),
  ).toMatchObject([
    { id: 'a', result: 'first', error: null },
    { id: 'b', result: null, error: 'timeout' },
  ]);
});

test('with no tool span, the result comes from the next prompt', async () => {
  const request = asks(['c1', 'search']);
  const next = llm(3, { prompt: [question, request, toolResult('c1', { hits: 2 })], reply: says('Two') });
  expect(await callsOf(llm(2, { prompt: [question], reply: request }), next)).toMatchObject([{ result: { hits: 2 } }]);
});

test('tools that no model asked for are all there, in start order', async () => {
  const runs = [4, 2, 3].map((id) => tool(id, 'search', { input: { q: 'x' }, output: `result ${id}` }));
  expect((await callsOf(...runs)).map(({ result }) => result)).toEqual(['result 2', 'result 3', 'result 4']);
});

test('a tool traced by two instrumentations ran once', async () => {
  const run = { input: { q: 'x' }, at: [100, 200] };
  expect(await callsOf(tool(2, 'search', run), tool(3, 'search', { ...run, scope: 'other' }))).toHaveLength(1);
});

test('arguments that are not JSON are kept as text', async () => {
  const reply = asks(['c1', 'search', '{"q": "unfinished']);
  expect(await callsOf(llm(2, { prompt: [question], reply }))).toMatchObject([{ arguments: '{"q": "unfinished' }]);
});

const replying = (output, id = 2) => llm(id, { prompt: [question], output, tokens: [10, 5] });
const answer = { type: 'text', text: 'Done.' };

test.each([
  [
    "OpenAI's MCP call",
    { output: [{ type: 'mcp_call', id: 'm', name: 'erase', arguments: '{"id":1}', output: 'gone' }, says('Done.')] },
    { name: 'erase', arguments: { id: 1 }, result: 'gone', error: null },
  ],
  [
    "OpenAI's failed search",
    { output: [{ type: 'web_search_call', id: 'w', status: 'failed', action: { query: 'x' } }, says('Done.')] },
    { name: 'web_search', arguments: { query: 'x' }, error: 'failed' },
  ],
  [
    "Anthropic's MCP call",
    says([
      { type: 'text', text: 'One moment.' },
      { type: 'mcp_tool_use', id: 'm', name: 'erase', input: { id: 1 } },
      { type: 'mcp_tool_result', tool_use_id: 'm', is_error: true, content: [{ type: 'text', text: 'locked' }] },
      answer,
    ]),
    { name: 'erase', arguments: { id: 1 }, error: 'locked' },
  ],
  [
    "LangChain's MCP call",
    says([
      { type: 'server_tool_call', id: 'm', name: 'remote_mcp', args: { id: 1 }, extras: { tool_name: 'erase' } },
      { type: 'server_tool_result', tool_call_id: 'm', output: 'gone' },
      answer,
    ]),
    { name: 'erase', arguments: { id: 1 }, result: 'gone' },
  ],
  [
    "an older LangChain's MCP call",
    {
      ...says('Done.'),
      additional_kwargs: { tool_outputs: [{ type: 'mcp_call', id: 'm', name: 'erase', arguments: '{}' }] },
    },
    { name: 'erase' },
  ],
  ["a call with the provider's own id", { ...asks(['ws_1', 'web_search']), content: 'Done.' }, { name: 'web_search' }],
  [
    "Gemini's code",
    {
      candidates: [
        {
          content: {
            parts: [{ executableCode: { code: '1+1' } }, { codeExecutionResult: { output: '2' } }, { text: 'Done.' }],
          },
        },
      ],
    },
    { name: 'code_execution', arguments: { code: '1+1' }, result: '2' },
  ],
  [
    "the GenAI conventions' server call",
    says([
      { type: 'server_tool_call', id: 's', name: 'search', server_tool_call: { type: 'web_search', query: 'x' } },
      answer,
    ]),
    { name: 'search', arguments: { query: 'x' } },
  ],
])('a tool that the provider ran is a call, before the answer: %s', async (_, output, call) => {
  const row = await rowOf([replying(output, 1)]);
  expect(row).toMatchObject({ tool_calls: [call], output: 'Done.' });
  expect(row.messages.filter(({ content }) => content?.includes('Done.'))).toEqual([says('Done.')]);
  expect(row.messages.at(-1)).toEqual(says('Done.'));
});

test('a guardrail that is typed as a tool is no call, unless a model asked for it', async () => {
  const check = tool(3, 'check', { output: { triggered: false } });
  expect(await callsOf(llm(2, { reply: says('Hi') }), check)).toEqual([]);
  expect(await callsOf(tool(3, 'deploy', { input: {}, output: { triggered: true } }))).toHaveLength(1);
  expect(await callsOf(llm(2, { reply: asks(['c1', 'check']) }), check)).toMatchObject([{ name: 'check' }]);
});

test('runs that record only a bare value are matched, and retried, by that value', async () => {
  expect(
    await callsOf(
      llm(2, { prompt: [question], reply: asks(['c1', 'rate', { of: 'a' }], ['c2', 'rate', { of: 'b' }]) }),
      tool(3, 'rate', { input: 'b', error: 'timeout' }),
      tool(4, 'rate', { input: 'b', output: 'high' }),
      tool(5, 'rate', { input: 'a', output: 'low' }),
    ),
  ).toMatchObject([{ result: 'low' }, { result: 'high', error: null }]);
});

test('a call with no name is flagged, and an empty placeholder is no call', async () => {
  const rowFor = (call) =>
    rowOf([llm(1, { prompt: [question], reply: { ...says('Hi'), function_call: call }, tokens: [1, 1] })]);
  expect((await rowFor({ arguments: '{"id":1}' })).flags).toEqual(['missing_tool_calls']);
  expect(await rowFor({})).toMatchObject({ flags: [], tool_calls: [], output: 'Hi' });
});
