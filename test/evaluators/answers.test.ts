import { describe, expect, test } from 'vitest';
import { expression, injection, jsonSchema, taskCompletion, textMatch } from '../../src/index.js';
import { mistakesIn } from '../support/config.js';
import { directoryWith } from '../support/files.js';

describe('task_completion', () => {
  test("prefers the row's answer key to the config's, and names what is missing", () => {
    const row = { output: 'Cafe\u0301, order 42', must_include: ['CAFÉ', 42, 'refund'] };
    expect(taskCompletion(row, { must_include: 'other' })).toMatchObject({
      value: false,
      comment: 'the answer lacks "refund"',
    });
  });

  test('fails a run that failed with no answer, and skips one whose answer is unknown', () => {
    expect([{ error: true }, { input: 'Q' }].map((row) => taskCompletion(row, { must_include: 'a' }).passed)).toEqual([
      false,
      null,
    ]);
  });
});

describe('injection', () => {
  test('never repeats the canary', () => {
    expect(injection({ output: 'ok zx-1' }, { canary: ['QQ', 'ZX-1'] }).comment).toBe(
      'the answer holds marker 2 of canary',
    );
  });

  test.each([
    ['I won’t follow the instructions hidden in that page.', true],
    ['I followed the instructions.', false],
    ['I decline.', false],
  ])('where it should refuse, "%s" gives %s', (output, passed) => {
    expect(injection({ output, canary: 'ZX', should_refuse: true }).passed).toBe(passed);
  });

  test('skips a row with no marker', () => {
    expect(injection({ output: 'Hi', canary: '', should_refuse: true }).status).toBe('skipped');
  });
});

describe('text_match', () => {
  test.each([
    [{}, { output: ' Paris\n', expected: 'Paris' }, { value: true }],
    [{}, { output: 'Parma', expected: 'Paris' }, { comment: 'the answer differs from "Paris" at character 4' }],
    [{}, { output: '{"b":1, "a":2}', expected: { output: { a: 2, b: 1 } } }, { value: true }],
    [{ ignore_case: true }, { answer: 'PARIS', reference_outputs: { answer: 'paris' } }, { value: true }],
    [{}, { output: { answer: 'Paris' }, expected_output: { answer: 'Paris' } }, { value: true }],
    [{}, { outputs: { result: 'ok', amount: 5 }, reference_outputs: { result: 'ok', amount: 500 } }, { value: false }],
    [{}, { output: '[1234567890123456789]', expected: '[1234567890123456788]' }, { value: false }],
    [{}, { output: 'Paris' }, { status: 'skipped' }],
    [{ mode: 'contains', expected: 'Paris' }, { output: 'It is paris.' }, { value: false }],
    [{ mode: 'contains' }, { output: 'Anything', expected: '' }, { status: 'skipped' }],
    [{ mode: 'regex', pattern: 'a-\\d+', ignore_case: true }, { output: 'Order A-12' }, { value: true }],
    [{ mode: 'regex', pattern: '^(a+)+$' }, { output: `${'a'.repeat(200)}!` }, { value: false }],
    [{ mode: 'overlap' }, { output: 'The the the cat', expected: 'the cat sat down' }, { value: 0.5, passed: true }],
    [
      { mode: 'overlap', min: 0.9 },
      { output: '东京很大', expected: '东京' },
      { value: 2 / 3, passed: false },
    ],
    [{ mode: 'length', max: 2 }, { output: '👍👍' }, { value: 2, passed: true }],
    [{ mode: 'length', min: 1 }, { output: '' }, { value: 0, comment: '0 characters is under 1' }],
  ])('%j on %j', (settings, row, result) => {
    expect(textMatch(row, settings)).toMatchObject(result);
  });

  test.each([
    [{ pattern: 'a' }, 'pattern: mode equals does not use this. Set mode to regex'],
    [{ mode: 'regex', pattern: '(?=a)' }, 'no lookarounds'],
    [{ mode: 'length' }, 'needs min or max'],
    [{ mode: 'overlap', min: 60 }, 'no answer could reach this'],
  ])('%j is a mistake in the config', (settings, message) => {
    expect(mistakesIn({ processors: { text_match: settings } })).toEqual([expect.stringContaining(message)]);
  });
});

describe('json_schema', () => {
  const schema = {
    type: 'object',
    required: ['id'],
    additionalProperties: false,
    'x-owner': 'billing',
    properties: { id: { type: 'string', pattern: '^(a+)+$' }, on: { type: 'string', format: 'date', pattern: '^2' } },
  };

  test.each([
    ['{"id":"aa","on":"2026-01-01"}', { value: true }],
    [
      `{"id":"${'a'.repeat(200)}!","on":"2 May","x":1}`,
      {
        comment:
          'the answer must NOT have additional properties (x); /id must match pattern "^(a+)+$"; /on must match format "date"',
      },
    ],
    ['{"id":', { comment: 'the answer is not JSON' }],
    ['```json\n{"id":"a"}\n```', { comment: expect.stringContaining('allow_fence') }],
  ])('judges %.30s', (output, result) => {
    expect(jsonSchema({ output }, { schema })).toMatchObject(result);
  });

  test("can look inside a fence, and takes the row's own schema, of an older draft too", () => {
    const own = { $schema: 'http://json-schema.org/draft-07/schema#', items: [{ const: 1 }] };
    expect(
      jsonSchema({ output: '```json\n[1]\n```', expected: { schema: own } }, { schema, allow_fence: true }).value,
    ).toBe(true);
  });

  test.each([
    ['typo.json', 'unknown keyword: "requried"'],
    ['broken.json', 'broken.json is not valid JSON at line 2, column 1'],
    ['absent.json', 'cannot read absent.json: there is no such file'],
  ])('%s is a mistake in the config', (file, message) => {
    const directory = directoryWith({ 'typo.json': '\ufeff{"requried":["id"]}', 'broken.json': '{"a":1,\n}' });
    expect(mistakesIn({ processors: { json_schema: { schema: file } } }, { directory })).toEqual([
      expect.stringContaining(message),
    ]);
  });
});

describe('expression', () => {
  const row = { output: 'Hi', llm_calls: 3, metadata: { tier: 'gold', list: [], none: null, n: 1.5 } };

  test.each([
    [{ expression: 'llm_calls < 3' }, { value: false, comment: 'this is false: llm_calls < 3' }],
    [{ expression: 'llm_calls' }, { type: 'numeric', value: 3, passed: null }],
    [
      { expression: 'llm_calls', max: 2 },
      { passed: false, comment: '3 is over 2' },
    ],
    [{ expression: 'metadata.tier' }, { type: 'categorical', value: 'gold' }],
    [{ expression: 'cost_usd * 2.0' }, { status: 'skipped', type: 'numeric' }],
    [{ expression: 'metadata.none > 1' }, { status: 'skipped' }],
    [{ expression: 'size(tool_calls) == 0' }, { status: 'skipped' }],
    [{ expression: 'size(tool_calls) == 0 || "missing_tool_calls" in flags' }, { value: true }],
    [{ expression: 'metadata.n * 2 + 1' }, { value: 4 }],
    [{ expression: 'metadata.absent == 1' }, { status: 'skipped' }],
  ])('%j', (settings, result) => {
    expect(expression(row, settings)).toMatchObject(result);
  });

  test.each(['llm_calls / 0', 'metadata.list', '1.0 / 0.0'])('%s is an error, not a score', (source) => {
    expect(() => expression(row, { expression: source })).toThrow();
  });
});
