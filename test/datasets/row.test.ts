import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { json } from '../../src/datasets/files/json.js';
import { readRow } from '../../src/datasets/row.js';
import { cost } from '../../src/index.js';
import { directoryWith } from '../support/files.js';
import { asks, says, toolResult, user } from '../support/spans.js';

test.each([
  [
    'question and answer',
    { question: 'Q', answer: 'A' },
    { input: 'Q', output: 'A', inputs: { question: 'Q' }, outputs: { answer: 'A' } },
  ],
  [
    'objects',
    { inputs: { question: 'Q', lang: 'en' }, outputs: { verdict: 'A' }, referenceOutputs: { verdict: 'B' } },
    { input: 'Q', output: 'A', expected: { outputs: { verdict: 'B' } } },
  ],
  [
    'names as people type them',
    { ' Input': 'Q', 'Agent Output': 'A', 'Latency-MS': '12', Cost: '$0.5', id: 7 },
    { id: '7', input: 'Q', output: 'A', latency_ms: 12, cost_usd: 0.5 },
  ],
  [
    'zero and false, which are values',
    { output: 0, expected: false, cost_usd: 0 },
    { output: '0', expected: { output: false }, cost_usd: 0 },
  ],
  ['a structured output', { output: { answer: 'Hi', note: 'x' } }, { output: '{"answer":"Hi","note":"x"}' }],
  [
    'an answer key in its own words',
    { expected: { answer: 'A', mustInclude: ['a'] } },
    { expected: { outputs: { answer: 'A' }, must_include: ['a'] } },
  ],
  ['an expected answer that is JSON text', { expected: '{"a":1}' }, { expected: { output: '{"a":1}' } }],
  ['flags of its own', { flags: ['beta'], output: 'A' }, { flags: ['beta', 'missing_tool_calls', 'missing_steps'] }],
  [
    "AgentEvals' shape",
    { outputs: { messages: [asks(['1', 'f'])], steps: [['a']] }, referenceOutputs: [says('A')] },
    { tool_calls: [{ name: 'f' }], steps: [['a']], expected: { messages: [says('A')] } },
  ],
  [
    'calls that its messages leave out',
    { messages: [user('Q'), says('A')], tool_calls: [' f '] },
    { messages: [{}, { tool_calls: [{ function: { name: 'f' } }] }, {}, says('A')], tool_calls: [{ arguments: null }] },
  ],
  [
    'a failed result',
    { messages: [asks(['1', 'f']), { role: 'tool', tool_call_id: '1', content: 'No', status: 'error' }] },
    { tool_calls: [{ error: 'No' }] },
  ],
  [
    "the AI SDK's UI parts",
    { messages: [{ role: 'assistant', parts: [{ type: 'tool-rm', toolCallId: '1', input: { a: 1 } }] }] },
    { tool_calls: [{ name: 'rm', arguments: { a: 1 } }] },
  ],
  ['fields of its own', { output: 'A', team: 'eu' }, { metadata: { team: 'eu' } }],
  ['only an answer key', { input: 'Q', expected: 'A' }, { output: null, expected: { output: 'A' } }],
  [
    "Assevra's fallback to expected",
    { dimension: 'pii', expected: 'A', context: 'doc' },
    { output: 'A', context: ['doc'] },
  ],
  ['a time with no zone', { start_time: '2026-06-01 12:00:00' }, { start_time: '2026-06-01T12:00:00.000Z' }],
  [
    'only messages',
    { messages: [user('Q'), asks(['c1', 'f', { a: 1 }]), toolResult('c1', { ok: true }), says('A')] },
    { input: 'Q', output: 'A', tool_calls: [{ id: 'c1', name: 'f', arguments: { a: 1 }, result: { ok: true } }] },
  ],
  [
    "Anthropic's messages",
    {
      messages: [
        { role: 'assistant', content: [{ type: 'tool_use', id: 't', name: 'f', input: {} }] },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: 't', content: 'ok' }] },
      ],
    },
    { messages: [{ role: 'assistant' }, { role: 'tool' }], tool_calls: [{ name: 'f', result: 'ok' }] },
  ],
])('a record with %s', (_, record, row) => {
  expect(readRow(record)).toMatchObject(row);
});

test.each([
  [{ messages: [{ content: 'no role' }] }, 'messages: message 1 needs a role'],
  [{ start_time: '01/02/2026' }, 'start_time: expected an ISO 8601 time'],
  [{ tool_calls: 'ls, rm' }, 'expected a list'],
  [{ cost: -1 }, 'cost: expected zero or more'],
  [{ ouput: 'A' }, 'Did you mean "output"?'],
  ['text', 'expected a JSON object'],
])('%j is refused', (record, message) => {
  expect(() => readRow(record)).toThrow(message);
});

describe('a row with no cost', () => {
  const priced = (record) => cost({ start_time: '2026-06-01', ...record }, { max_usd: 100 });

  test("is priced from its usage, in any provider's spelling", () => {
    const usage = { prompt_tokens: 1000, completion_tokens: 100, prompt_tokens_details: { cached_tokens: 400 } };
    expect(priced({ model: 'gpt-4o', usage })).toMatchObject({ value: 0.003, passed: true });
  });

  test.each([
    ['its usage has unknown keys', { model: 'gpt-4o', usage: { in: 5, out: 5 } }],
    ['a count is missing', { model: 'gpt-4o', usage: { input_tokens: 5 } }],
    ['it has several models', { models: ['gpt-4o', 'gpt-4o-mini'], usage: { input_tokens: 5, output_tokens: 5 } }],
    [
      'the rate depends on how the calls were split',
      { model: 'gemini-2.5-pro', llm_calls: 3, usage: { input_tokens: 300_000, output_tokens: 5 } },
    ],
  ])('cannot pass when %s', (_, record) => {
    expect(priced(record).status).toBe('skipped');
  });
});

test.each([
  ['a byte-order mark and Windows line ends', '\ufeff{"a":"é\u2028"}\r\n\r\n{"a":2}\r\n'],
  ['no last line end, and lone carriage returns', '{"a":"é\u2028"}\r{"a":2}'],
  ['a list over several lines', '[\n  {"a":"é\u2028"},\n  {"a":2}\n]\n'],
  ['a character across two chunks', `${' '.repeat(2 ** 20 - 7)}{"a":"é\u2028"}\n{"a":2}`],
])('a file with %s yields its records', (_, text) => {
  const records = [...json.read({ path: join(directoryWith({ 'a.jsonl': text }), 'a.jsonl'), name: 'a.jsonl' })];
  expect(records.map(({ value }) => value)).toEqual([{ a: 'é\u2028' }, { a: 2 }]);
});
