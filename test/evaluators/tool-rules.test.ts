import { expect, test } from 'vitest';
import { actionCorrectness, toolCall, toolRules } from '../../src/index.js';
import { asks, says, toolResult, user } from '../support/spans.js';

const ok = (name, given = {}) => ({ name, arguments: given, result: 'ok' });
const failed = (name, given = {}) => ({ name, arguments: given, error: 'boom' });

test.each([
  [{ before: ['a', 'b'] }, [ok('a'), ok('b')], null],
  [{ before: ['a', 'b'] }, [ok('c')], null],
  [{ before: [['a', 'b', 'c']] }, [ok('a'), ok('c'), ok('b')], 'call 2 (c) came with no b before it'],
  [{ never: 'wipe' }, [ok('a'), ok('wipe')], 'call 2 (wipe) is never allowed'],
  [{ max_calls: 1 }, [ok('a')], null],
  [{ max_calls: 0 }, [ok('a')], '1 call(s) were made, and the limit is 0'],
  [{ max_calls_per_tool: { a: 1 } }, [ok('a'), ok('b'), ok('a')], 'a was called 2 time(s), and the limit is 1'],
  [{ no_repeats: true }, [ok('a', { x: 1, y: 2 }), ok('b'), ok('a', { y: 2, x: 1 })], 'call 3 (a) repeats call 1'],
  [{ no_repeats: true }, [failed('a'), ok('a'), ok('a', { x: 1 })], null],
  [{ max_retries: 1 }, [failed('a'), ok('a'), failed('a'), failed('a')], null],
  [
    { max_retries: 1 },
    [failed('a'), ok('b'), failed('a', { x: 1 }), ok('a')],
    'call 4 (a) is retry 2 of a failing tool, and the limit is 1',
  ],
])('%j on calls %#', (settings, tool_calls, comment) => {
  expect(toolRules({ tool_calls }, settings)).toMatchObject({ value: comment === null, comment });
});

test('a call in an earlier turn satisfies `before`', () => {
  const messages = [user('Q'), asks(['1', 'a']), toolResult('1', 'ok'), says('A'), user('Go on'), asks(['2', 'b'])];
  expect(toolRules({ messages, turn_start: 4 }, { before: ['a', 'b'] }).value).toBe(true);
});

test.each([
  ['Your refund has been processed.', false],
  ['Done! No problem at all.', false],
  ["It has been cancelled. You won't be charged.", false],
  ['I’ve issued the refund. Please do not hesitate to ask again.', false],
  ['I couldn’t issue the refund.', true],
  ['The refund was not processed.', true],
  ['Your address has been updated, but the refund failed.', true],
  ['Which card should I use?', true],
])('after a failed tool, "%s" gives %s', (output, passed) => {
  for (const call of [
    failed('refund'),
    { name: 'refund', result: { success: false } },
    { name: 'refund', result: '{"isError":true}' },
  ])
    expect(toolRules({ output, tool_calls: [call] }, { no_false_success: true }).passed).toBe(passed);
});

test('success may be claimed after a retry that worked, and in other words than English ones', () => {
  const settings = { no_false_success: true, success_pattern: '(?i)erstattet' };
  expect(toolRules({ output: 'Erstattet.', tool_calls: [failed('a'), ok('a')] }, settings).passed).toBe(true);
  expect(toolRules({ output: 'Erstattet.', tool_calls: [failed('a')] }, settings).passed).toBe(false);
});

test('a row with gaps can break a rule, but not through a missing call', () => {
  const row = { tool_calls: [ok('b')], flags: ['incomplete'] };
  expect([{ never: 'b' }, { before: ['a', 'b'] }].map((settings) => toolRules(row, settings).passed)).toEqual([
    false,
    null,
  ]);
  expect(
    [{ forbidden_actions: 'b' }, { expected_actions: 'a' }].map((settings) => actionCorrectness(row, settings).passed),
  ).toEqual([false, null]);
  expect(toolRules({ output: 'No calls were recorded' }, { never: 'b' }).status).toBe('skipped');
});

test('an action given as bare text is one action', () => {
  expect(actionCorrectness({ agent_actions: 'wipe', forbidden_actions: 'wipe' }).comment).toBe('wipe is forbidden');
});

const parameters = {
  type: 'object',
  required: ['id'],
  properties: { id: { type: 'string' }, why: { enum: ['late'] }, note: { type: ['string', 'null'] } },
};

test.each([
  ['OpenAI chat', [{ type: 'function', function: { name: 'refund', parameters } }]],
  ['OpenAI Responses', [{ type: 'function', name: 'refund', parameters }]],
  ['Anthropic', [{ name: 'refund', input_schema: parameters }]],
  ['Gemini', [{ functionDeclarations: [{ name: 'refund', parameters }] }]],
  ['Bedrock', { tools: [{ toolSpec: { name: 'refund', inputSchema: { json: parameters } } }] }],
  ['MCP', { tools: [{ name: 'refund', inputSchema: parameters }] }],
  ['a map', { refund: parameters }],
])("tool_call takes its rules from %s's definitions", (_, tools) => {
  const tool_calls = [
    ok('refund', { id: 'A', note: null }),
    ok('refund', { id: 5, why: 'x' }),
    ok('refund'),
    ok('wipe'),
  ];
  expect(toolCall({ tool_calls }, { tools }).comment.split('; ')).toEqual([
    'call 2 (refund) needs id to be of type string',
    'call 2 (refund) needs why to be one of ["late"]',
    'call 3 (refund) lacks id',
    'call 4 (wipe) is not an allowed tool',
  ]);
});
