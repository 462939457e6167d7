import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT } from '../support/files.js';
import { evaluateFiles } from '../support/process.js';
import { asks, says, user } from '../support/spans.js';

const run = (files, flags, others) => evaluateFiles({ processors: { no_errors: {} } }, files, { flags, others });
const dump = (name) => ({ [name]: readFileSync(join(ROOT, 'test/fixtures/dumps', name)) });

const REFUND = { name: 'issue_refund', arguments: { order_id: 'A-100' } };
const request = {
  model: 'gpt-4o',
  messages: [{ role: 'system', content: 'Policy' }, user('Earlier'), says('Yes'), user('Q')],
};
const response = {
  object: 'chat.completion',
  created: 1_780_000_000,
  model: 'gpt-4o-2024-08-06',
  choices: [{ message: says('A'), finish_reason: 'stop' }],
  usage: { prompt_tokens: 1000, completion_tokens: 100 },
};

describe('a log of model calls', () => {
  test('produces the same row however request and response are nested, without API keys', async () => {
    const headers = { authorization: 'Bearer hunter2' };
    const { rows } = await run({
      'calls.jsonl': [
        { request, response },
        { ...request, ...response, api_key: 'hunter2' },
        { ...request, response, headers },
        { request: { headers, body: JSON.stringify(request) }, response: { status_code: 200, body: response } },
        {
          request: { model: 'gpt-4o', instructions: 'Policy', input: request.messages.slice(1) },
          response: {
            object: 'response',
            created_at: response.created,
            output: [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'A' }] }],
            usage: { input_tokens: 1000, output_tokens: 100 },
          },
        },
      ],
    });
    const row = { input: 'Q', output: 'A', context: ['Policy'], turn_start: 3, cost_usd: 0.0035, llm_calls: 1 };
    expect(rows).toMatchObject(Array(5).fill({ ...row, start_time: '2026-05-28T20:26:40.000Z' }));
    expect(JSON.stringify(rows)).not.toContain('hunter2');
  });

  test('shows the calls in a reply that was logged as a bare message', async () => {
    const { rows } = await run({ 'calls.jsonl': [{ ...request, response: asks(['c', 'rm']) }] });
    expect(rows).toMatchObject([{ output: null, tool_calls: [{ name: 'rm' }] }]);
  });

  test("keeps the log's own fields, and tells a failed call from an answer", async () => {
    const { rows } = await run({
      'calls.jsonl': [
        { id: 'a', case_id: 'c', latency_ms: 5, must_include: ['A'], request, response },
        { request, response: { error: { message: 'Overloaded' } } },
      ],
    });
    expect(rows).toMatchObject([
      { id: 'a', case_id: 'c', latency_ms: 5, expected: { must_include: ['A'] }, error: false },
      { output: null, error: true, cost_usd: null },
    ]);
  });

  test("of Anthropic's SDK is priced with its cache, an hour's write at the higher rate", async () => {
    const { rows } = await run(dump('anthropic-calls.jsonl'));
    expect(rows).toMatchObject([
      { input: 'Refund A-100.', output: null, tool_calls: [REFUND], usage: { input_tokens: 1100 }, cost_usd: 0.0066 },
      { output: 'A-100 is refunded.', tool_calls: [{ ...REFUND, result: 'done' }], cost_usd: 0.0009 },
    ]);
  });

  test('that holds the chunks of a stream is refused', async () => {
    const chunks = [{ object: 'chat.completion.chunk', choices: [{ delta: { content: 'A' } }] }];
    expect(await run({ 'calls.jsonl': [{ request, response: chunks }] })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^calls.jsonl:1: .*log the final message/),
    });
  });
});

test("a batch's requests and results are joined in any order, at half the price", async () => {
  const message = {
    type: 'message',
    role: 'assistant',
    model: 'claude-haiku-4-5',
    content: [{ type: 'text', text: 'A' }],
  };
  const { rows } = await run({
    'results.jsonl': [
      {
        custom_id: 'claude',
        result: { type: 'succeeded', message: { ...message, usage: { input_tokens: 1000, output_tokens: 100 } } },
      },
      { custom_id: 'expired', result: { type: 'expired' } },
      { id: 'batch_req_1', custom_id: 'gpt', response: { status_code: 200, body: response }, error: null },
    ],
    'requests.json': {
      requests: ['claude', 'expired'].map((custom_id) => ({ custom_id, params: { messages: [user('Q')] } })),
    },
    'input.jsonl': ['gpt', 'unanswered'].map((custom_id) => ({ custom_id, method: 'POST', body: request })),
  });
  expect(rows).toMatchObject([
    { id: 'claude', input: 'Q', output: 'A', cost_usd: 0.00075 },
    { id: 'expired', input: 'Q', error: true },
    { id: 'gpt', input: 'Q', output: 'A', cost_usd: 0.00175 },
    { id: 'unanswered', output: null, flags: expect.arrayContaining(['incomplete']) },
  ]);
});

describe('LangGraph', () => {
  const turn = {
    input: 'Refund A-100.',
    output: 'A-100 is refunded.',
    tool_calls: [REFUND],
    llm_calls: 2,
    cost_usd: 0.006,
  };

  test("a thread's history produces a row for each turn, with only that turn's calls and cost", async () => {
    const paused = ['__start__', 'agent', 'tools', '__interrupt__'];
    expect((await run(dump('langgraph-history.jsonl'))).rows).toMatchObject([
      { ...turn, session_id: 't1', steps: [['__start__', 'agent', 'tools', 'agent']], flags: [] },
      {
        input: 'Thanks',
        session_id: 't1',
        tool_calls: [],
        turn_start: 4,
        cost_usd: 0.003,
        steps: [['__start__', 'agent']],
      },
      { ...turn, steps: [paused, ['tools', 'agent']], latency_ms: null },
      { output: null, steps: [paused], flags: ['interrupted'] },
    ]);
  });

  test('a final state is one run, and a message with no usage flags its cost as incomplete', async () => {
    const state = JSON.parse(dump('langgraph-state.json')['langgraph-state.json']);
    const bare = { type: 'ai', content: 'More', response_metadata: {} };
    const { rows } = await run({ 'a.jsonl': [state, { id: 'b', state: { messages: [...state.messages, bare] } }] });
    expect(rows).toMatchObject([turn, { id: 'b', llm_calls: 3, flags: expect.arrayContaining(['missing_usage']) }]);
  });
});

test("a LangGraph stream's updates are refused, with what to save instead", async () => {
  const update = { agent: { messages: [{ type: 'ai', content: 'A', response_metadata: {} }] } };
  expect((await run({ 'a.jsonl': [update] })).stderr).toMatch(/^a.jsonl:1: .*Save the state/);
});

describe('--format', () => {
  test('refuses a record of another format, and a name that it does not know', async () => {
    const files = { 'a.jsonl': [{ input: 'Q' }] };
    expect((await run(files, ['--format', 'jaeger'])).stderr).toMatch(
      /^a.jsonl:1: this is not a record of the format jaeger/,
    );
    expect(await run(files, ['--format', 'jager'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('"jaeger"?'),
    });
  });

  test("takes the user's adapter, whose rows and spans are read like any, and counts what it leaves out", async () => {
    const adapter = `export default ({ kind, q }: Record<string, string>) =>
      kind === 'ticket' ? { input: q } : kind === 'call' ? [{ attributes: { 'input.value': q } }] : null;`;
    const table = 'kind,q\nticket,One\nspam,Two\ncall,Three\n';
    expect(await run({ 'a.csv': table }, ['--format', 'mine.ts'], { 'mine.ts': adapter })).toMatchObject({
      rows: [{ input: 'Three', trace_id: expect.any(String) }, { input: 'One' }],
      stderr: 'warning: a.csv: records for which the adapter gave nothing are left out: 1\n',
    });
  });

  test("takes an adapter that parses a file's text itself, and reports its errors at their record", async () => {
    const others = {
      'mine.mjs': `export default {
        parse: (text) => text.trim().split('\\n').map((line) => ({ line })),
        read({ line }) {
          const [input, output] = line.split(' => ');
          if (!output) throw new Error('no arrow');
          return { input, output };
        },
      };`,
    };
    const flags = ['--format', './mine.mjs'];
    expect((await run({ 'a.log': 'Q => A\n' }, flags, others)).rows).toMatchObject([{ input: 'Q', output: 'A' }]);
    expect((await run({ 'a.log': 'Q => A\nQ\n' }, flags, others)).stderr).toBe('a.log (record 2): no arrow\n');
  });
});

test('a file whose text has names that we do not know gets a warning', async () => {
  expect((await run({ 'a.csv': 'id,q,a\n1,Q,A\n' })).stderr).toMatch(
    /^warning: a.csv: no row has an input.*--input-field/,
  );
});

test('progress goes to stderr, and leaves the results alone', async () => {
  const { stdout, stderr } = await run({ 'a.jsonl': [{ output: 'A' }, { output: 'B' }] }, ['--progress', '--json']);
  expect(JSON.parse(stdout).rows).toBe(2);
  expect(stderr).toMatch(/Reading =+ 100%.*Scoring =+ 100% {2}2 of 2 rows/s);
});
