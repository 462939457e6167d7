import { expect, test } from 'vitest';
import { compilePattern } from '../../src/lib/pattern.js';
import { toOtlpJson } from '../../src/otlp/encode.js';
import { KINDS, Masker } from '../../src/processors/redact/masker.js';
import { maskAlert } from '../../src/processors/redact/records.js';
import { runOf } from '../support/pipeline.js';
import { agent, asks, llm, retriever, says, tool, toolResult, traceId, user } from '../support/spans.js';

const masker = new Masker(KINDS, []);
const fake = (prefix, length = 24) => prefix + 'A1b2'.repeat(10).slice(0, length);

test.each([
  ['Mail josé.m@example.com or call (415) 555-0134.', 'Mail [email] or call [phone].'],
  [
    'Card 4242 4242 4242 4242, SSN 321-54-9876, IBAN DE89 3704 0044 0532 0130 00',
    'Card [card], SSN [ssn], IBAN [iban]',
  ],
  [
    ['sk-proj-', 'sk-ant-api03-', 'ghp_', 'lsv2_pt_', 'xoxb-'].map((prefix) => fake(prefix)).join(' '),
    '[api_key] '.repeat(5).trim(),
  ],
  [`Authorization: Bearer ${fake('')}`, 'Authorization: Bearer [api_key]'],
  [
    'postgres://app:hunter2hunter2@db/x?password=correct-horse&a=1',
    'postgres://app:[api_key]@db/x?password=[api_key]&a=1',
  ],
  ['{"to": "x\\njo\\u0040example.com", "card": 4242424242424242}', '{"to": "x\\n[email]", "card": "[card]"}'],
  [
    '{"api_key": "short", "jo@example.com": 1, "al@example.com": 2}',
    '{"api_key": "[api_key]", "[email]": 1, "[email]": 2}',
  ],
  [
    '{"id":1234567890123456789,"secret":{"v":"x"},"password":12345678}',
    '{"id":1234567890123456789,"secret":{"v":"[api_key]"},"password":"[api_key]"}',
  ],
  ['-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4\nMIIE\n-----END RSA PRIVATE KEY----- ok', '[api_key] ok'],
  [
    'redis://:s3cret@cache password=hunter2 password: Tr0ub@dor&3',
    'redis://:[api_key]@cache password=[api_key] password: [api_key]',
  ],
  [`Authorization: Token ${fake('')} password="correct horse"`, 'Authorization: Token [api_key] password="[api_key]"'],
  ['Got {"body": "{\\"password\\": \\"hunter\\"}"}', 'Got {"body": "{\\"password\\": \\"[api_key]\\"}"}'],
  ['+44 (0)20 7946 0958, ?to=jane%40example.com, 4242\u00a04242\u00a04242\u00a04242', '[phone], ?to=[email], [card]'],
  ['{"cut": "line\\n321-54-9876', '{"cut": "line\\n[ssn]'],
])('masks %s', (text, masked) => {
  expect(masker.text(text)).toBe(masked);
  expect(masker.text(masked)).toBe(masked);
});

test.each([
  '{"a":{"has_secret":false}}',
  'Our Basic 2-bedroom plan. Prior authorization: required. Forgot your password: navigate to Settings',
  'Order 20260314 of 2026-03-14 cost $1,234.50',
  'A risk-management-framework-overview and Basic principles',
  '{"id":  12345678901234567890, "max_tokens": 5}',
])('leaves %s alone', (text) => expect(masker.text(text)).toBe(text));

test.each([
  ['a built-in kind', 'jo.secret@example.com', {}],
  ['an API key', fake('sk-secret'), {}],
  ["the user's pattern", 'CUST-secret-77', { patterns: 'CUST-\\w+-\\d+' }],
])('%s is gone from every field, span and score', async (_, secret, settings) => {
  const text = `see\n${secret}`;
  const call = asks([secret, 'send', { to: text, [secret]: 1 }]);
  const attributes = {
    'user.id': secret,
    'evalcol.case_id': secret,
    'tag.tags': [secret],
    [secret]: 'a key',
    metadata: JSON.stringify({ text, langgraph_node: secret }),
    'evalcol.expected': JSON.stringify({ output: text }),
    'evalcol.state_diff': JSON.stringify({ inserts: [{ text }] }),
  };
  const items = [
    llm(2, { model: secret, prompt: [{ role: 'system', content: text }, user(text)], reply: call }),
    tool(3, 'send', { error: `${'x '.repeat(95)}${secret}`, events: [[secret, { 'exception.stacktrace': text }]] }),
    retriever(4, [text]),
    llm(5, { prompt: [user(text), call, toolResult(secret, text)], reply: says(text) }),
    agent(1, {
      name: secret,
      input: text,
      output: text,
      attributes,
      service: secret,
      resource: { 'deployment.environment': secret },
    }),
  ];
  const everything = async (processors) => {
    const { row, spanRows, scores } = await runOf(items, {
      no_errors: {},
      expression: { expression: 'output' },
      ...processors,
    });
    return JSON.stringify([
      [row, ...spanRows()].map(({ spans, ...fields }) => [fields, toOtlpJson({ spans, logs: [] })]),
      scores,
    ]);
  };
  expect(await everything({})).toContain('secret');
  expect(await everything({ redact: settings })).not.toMatch(/secret|jo\.s|CUST/);
});

test('ids, times and counts survive a pattern that matches everything', async () => {
  const items = [
    llm(2, { tokens: [10, 1], prompt: [user('Hi')] }),
    agent(1, { input: 'Hi', attributes: { 'session.id': 'jo@example.com' } }),
  ];
  const { row, scores } = await runOf(items, { redact: { patterns: ['.+'] }, no_errors: {} });
  const kept = {
    id: traceId(1),
    session_id: 'jo@example.com',
    start_time: '2026-06-01T00:00:00.000Z',
    usage: { input_tokens: 10 },
  };
  expect(row).toMatchObject({ ...kept, input: '[redacted]', messages: [{ role: 'user' }] });
  expect(scores).toMatchObject([{ name: 'no_errors', trace_id: traceId(1), session_id: 'jo@example.com' }]);
});

test('evaluators before it see the text, and those after it the mask', async () => {
  const { scores } = await runOf([agent(1, { output: 'jo@example.com' })], {
    'pii/before': {},
    redact: {},
    'pii/after': {},
  });
  expect(scores.map(({ passed }) => passed)).toEqual([false, true]);
});

test('an alert keeps its identity and its amounts, and its key is masked', () => {
  const alert = {
    id: 'a',
    name: 'per_user',
    kind: 'budget',
    key: 'jo@example.com',
    spent_usd: 2,
    session_id: 'al@example.com',
    timestamp: 't',
  };
  expect(maskAlert(alert, masker)).toEqual({ ...alert, key: '[email]' });
});

test.each(['eyJ', 'sk-', 'password=', ''])('ten million letters after "%s" are no trouble', (prefix) => {
  expect(masker.text(`${prefix}${'a'.repeat(1e7)} jo@example.com`).endsWith(' [email]')).toBe(true);
});

test('a pattern that reads to the end for each match times out, and the rest of the text is masked', () => {
  const slow = new Masker([], [compilePattern('C-\\d(?:.*END)?')]);
  expect(slow.text(`${'C-1 '.repeat(50_000)}tail`)).toMatch(/^(\[redacted\] ?)+$/);
});
