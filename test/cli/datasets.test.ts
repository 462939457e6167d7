import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { FORMAT_NAMES } from '../../src/datasets/read-options.js';
import { CAPTURES, captureNames } from '../support/captures.js';
import { directoryWith, ROOT, readLines } from '../support/files.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { evalcol, evaluateFiles } from '../support/process.js';

const dump = (name) => readFileSync(join(ROOT, 'test/fixtures/dumps', name), 'utf8');

function workspace(files) {
  const cwd = directoryWith(files);
  return {
    cwd,
    run: (line) => evalcol(line.split(' '), { cwd }),
    lines: (name) => readLines(join(cwd, name)),
    text: (name) => readFileSync(join(cwd, name), 'utf8'),
  };
}

describe('bootstrap', () => {
  const logs = [{ prompt: 'Q1', response: 'A1', tags: ['eu'] }, { cost: 1 }, { question: 'Q2' }, { question: 'Q3' }];

  test('leaves each answer key blank with a hint, and counts what it leaves out', async () => {
    const { run, lines } = workspace({ 'logs.jsonl': logs });
    const { stdout } = await run('bootstrap --from logs.jsonl --out new/draft.jsonl --limit 2 --id-prefix case --json');
    const blank = { must_include: [], _review: expect.stringContaining('must_include') };
    expect(lines('new/draft.jsonl')).toMatchObject([
      { id: 'case-0001', input: 'Q1', output: 'A1', tags: ['eu', 'bootstrap', 'needs-review'], ...blank },
      { id: 'case-0002', input: 'Q2', ...blank },
    ]);
    expect(JSON.parse(stdout)).toMatchObject({
      drafted: 2,
      left_out: { 'no input and no output': 1, 'past --limit': 1 },
    });
    expect(await run('validate new/draft.jsonl')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('2 unlabelled'),
    });
  });

  test('drafts for one dimension, with the instructions as the context', async () => {
    const messages = [
      ['system', 'Policy'],
      ['user', 'Q'],
      ['assistant', 'A'],
    ].map(([role, content]) => ({ role, content }));
    const { run, lines } = workspace({ 'logs.jsonl': [{ messages }] });
    await run('bootstrap logs.jsonl --dimension safety');
    expect(lines('dataset.jsonl')).toMatchObject([{ dimension: 'safety', should_refuse: null, context: ['Policy'] }]);
    expect((await run('bootstrap logs.jsonl --dimension safty')).stderr).toContain('Did you mean "safety"?');
  });

  test.each(['draft.jsonl', 'draft.csv'])('a %s of every capture scores as the traces did', async (out) => {
    const files = captureNames().flatMap((name) =>
      readdirSync(join(CAPTURES, name)).flatMap((file) => (/^\d/.test(file) ? join(CAPTURES, name, file) : [])),
    );
    const processors = {
      no_errors: {},
      cost: { max_usd: 0.005 },
      latency: { max: '200ms' },
      tool_rules: { max_calls: 1, no_repeats: true },
      trajectory_match: { mode: 'subset', reference: [] },
    };
    const { cwd, run, lines } = workspace({ 'evalcol.yaml': { processors } });
    await evalcol(['eval', ...files, '--out', 'traces'], { cwd });
    await evalcol(['bootstrap', ...files, '--out', out], { cwd });
    expect(await run(`eval ${out} --out drafts`)).toMatchObject({ code: 0 });

    const drafted = new Set(lines('drafts/rows.jsonl').map(({ trace_id }) => trace_id));
    const verdicts = (directory) =>
      lines(`${directory}/scores.jsonl`)
        .filter(({ trace_id }) => drafted.has(trace_id))
        .map(({ trace_id, name, status, value, passed }) => ({ trace_id, name, status, value, passed }));
    expect(drafted.size).toBeGreaterThan(captureNames().length);
    expect(verdicts('drafts')).toEqual(verdicts('traces'));
  });

  test("a good run's trajectory becomes the reference that catches a changed run, and a failed run's does not", async () => {
    const good = dump('openai-agents-console.json');
    const { run, lines } = workspace({
      'evalcol.yaml': { processors: { references: { path: 'golden.jsonl' }, trajectory_match: {} } },
      'good.json': good,
      'failed.jsonl': [{ input: 'Q', tool_calls: ['rm'], error: true }],
      'changed.json': good.replaceAll('issue_refund', 'close_account'),
    });
    expect((await run('bootstrap good.json failed.jsonl --reference --out golden.jsonl')).stdout).toContain(
      '1 of them',
    );
    expect(lines('golden.jsonl')[1]).toMatchObject({
      must_include: [],
      _review: expect.stringContaining('since it failed'),
    });
    for (const [file, passed] of [
      ['good.json', true],
      ['changed.json', false],
    ]) {
      await run(`eval ${file}`);
      expect(lines('results/scores.jsonl')).toMatchObject([{ passed }]);
    }
  });

  test("masks what the config's redact does, and calls no judge", async () => {
    const { run, text } = workspace({
      'evalcol.yaml': {
        processors: { redact: {}, llm_judge: { judge: 'main', criteria: 'Kind.' } },
        judges: {
          main: { provider: 'openai', model: 'gpt-4o', endpoint: 'http://127.0.0.1:9', api_key: '${env:UNSET_KEY}' },
        },
      },
      'logs.jsonl': [
        { input: 'I am ann@example.com', tool_calls: [{ name: 'mail', arguments: { to: 'ann@example.com' } }] },
      ],
    });
    expect(await run('bootstrap logs.jsonl --reference')).toMatchObject({ code: 0, stderr: '' });
    expect(text('dataset.jsonl')).not.toContain('ann@');
    await run('bootstrap logs.jsonl --no-redact --force');
    expect(text('dataset.jsonl')).toContain('ann@');
  });

  test('writes a table in which no cell is a formula, and which reads back as it was', async () => {
    const rows = [
      { input: '=HYPERLINK("x")', output: '- one;=2' },
      { input: "'@quoted", output: '+1' },
    ];
    const { run, text, lines } = workspace({ 'logs.jsonl': rows });
    await run('bootstrap logs.jsonl --out draft.csv');
    expect(
      parse(text('draft.csv'), { bom: true })
        .flat()
        .filter((cell) => /^[=+@-]/.test(cell)),
    ).toEqual([]);
    await run('eval draft.csv');
    expect(lines('results/rows.jsonl')).toMatchObject(rows);
  });

  test('replaces a file only with --force, never replaces an input, and writes no empty draft', async () => {
    const { cwd, run, text } = workspace({
      'logs.jsonl': logs,
      'dataset.jsonl': 'labels',
      'bare.jsonl': [{ cost: 1 }],
    });
    for (const [line, message] of [
      ['logs.jsonl', '--force'],
      ['logs.jsonl --out logs.jsonl --force', 'is an input'],
      ['bare.jsonl --force', 'nothing to draft'],
    ])
      expect(await run(`bootstrap ${line}`)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    expect([text('dataset.jsonl'), existsSync(join(cwd, 'dataset.jsonl.partial'))]).toEqual(['labels', false]);
  });
});

describe('validate FILE', () => {
  test('tells labelled, unlabelled and invalid rows apart, each at its line', async () => {
    const rows = [
      { id: 'a', input: 'Q', expected: 'A' },
      { dimension: 'pii', output: 'A' },
      { dimension: 'safety', output: 'A', should_refuse: false },
      { dimension: 'grounding', output: 'A', context: 'C' },
      { input: 'Q', must_include: [''] },
      { dimension: 'safety', output: 'A', must_include: ['A'] },
      { output: 'A', must_include: ['A'], _suggested: ['must_include'] },
      { id: 'a' },
      { dimension: 'safty', output: 'A' },
      { dimension: 'task_completion', must_include: ['A'] },
      { output: 'A', should_refuse: 'maybe' },
      { output: 'A', expected: { messages: [{ content: 'no role' }] } },
    ];
    const { run } = workspace({ 'a.jsonl': `${rows.map((row) => JSON.stringify(row)).join('\n')}\n{oops}\n` });
    const { code, stdout } = await run('validate a.jsonl --json');
    const { valid, dataset } = JSON.parse(stdout);
    expect([code, valid, dataset.labelled]).toEqual([1, false, 4]);
    expect(dataset.findings.map(({ place, status }) => `${place} ${status}`)).toEqual([
      ...[5, 6, 7].map((line) => `a.jsonl:${line} unlabelled`),
      ...[8, 9, 10, 11, 12, 13].map((line) => `a.jsonl:${line} invalid`),
    ]);
  });

  test.each([
    ['labelled.csv --strict', 0],
    ['draft.csv', 0],
    ['draft.csv --strict', 1],
    ['empty.csv', 1],
    ['missing.csv', 2],
    ['labelled.csv --config bad.yaml', 2],
  ])('%s exits %i', async (line, code) => {
    const { run } = workspace({
      'labelled.csv': 'input,must_include\nQ,A\n',
      'draft.csv': 'input,must_include\nQ,[]\n',
      'empty.csv': '',
      'bad.yaml': { processors: { nothing: {} } },
    });
    expect((await run(`validate ${line}`)).code).toBe(code);
  });
});

describe('references', () => {
  const config = (path) => ({ processors: { references: { path }, task_completion: {} } });
  const runs = { 'runs.jsonl': [{ input: 'Q', output: 'Three days' }] };

  test('reads a table as a spreadsheet saves it, and says what it skipped', async () => {
    const others = { 'golden.csv': '\ufeffGolden set;\r\nQuestion;Must include\r\nQ;four days\r\n' };
    expect(await evaluateFiles(config('golden.csv'), runs, { others })).toMatchObject({
      scores: [{ passed: false }],
      stderr: expect.stringContaining('golden.csv:1: this is above the header'),
    });
  });

  test('points to bootstrap for a file of spans', async () => {
    const others = { 'spans.json': dump('otel-console.json') };
    expect((await evaluateFiles(config('spans.json'), runs, { others })).stderr).toContain('evalcol bootstrap');
  });
});

test('datasets push reads a table under the names that it is given', async () => {
  const server = await startLangfuse();
  const cwd = directoryWith({ 'golden.csv': 'Ticket;Expected output\nRefund A-1.;Refunded.\n' });
  const line = 'datasets push golden.csv --to langfuse --input-field ticket';
  expect(await evalcol(line.split(' '), { cwd, env: server.variables })).toMatchObject({ code: 0 });
  expect(server.items()).toMatchObject([{ input: 'Refund A-1.', expectedOutput: 'Refunded.' }]);
});

describe('integrate', () => {
  const CAPTURED = {
    otel: { 'spans.json': dump('otel-console.json') },
    langgraph: { 'threads.jsonl': dump('langgraph-history.jsonl') },
    langfuse: { 'observations.jsonl': [{ id: 'a', traceId: 't', type: 'GENERATION', input: 'Q', output: 'A' }] },
    phoenix: { 'spans.jsonl': dump('frame.jsonl') },
    'openai-agents': { 'spans.json': dump('openai-agents-console.json') },
    anthropic: { 'calls.jsonl': dump('anthropic-calls.jsonl') },
  };

  test('lists its guides, and offers the nearest for a wrong name', async () => {
    const { run } = workspace({});
    expect(JSON.parse((await run('integrate --list --json')).stdout).map(({ name }) => name)).toEqual(
      Object.keys(CAPTURED),
    );
    expect(await run('integrate pheonix')).toMatchObject({ code: 2, stderr: expect.stringContaining('"phoenix"?') });
  });

  test.each(Object.entries(CAPTURED))(
    "the %s guide's commands work on what its snippet captures",
    async (name, files) => {
      const { run, text, lines } = workspace(files);
      await run(`integrate ${name} --out guide.md`);
      const guide = text('guide.md');
      expect(guide).toMatch(/^# .*```python.*evalcol validate/s);
      for (const [, line] of guide.matchAll(/^evalcol ((?:eval|bootstrap) .*)$/gm))
        expect(await run(line)).toMatchObject({
          code: 0,
          stderr: expect.stringMatching(/^(warning: (cost|latency) skipped .*\n)*$/),
        });
      expect(lines('golden.jsonl').length).toBe(lines('results/rows.jsonl').length);
      expect(lines('golden.jsonl')[0].input).toEqual(expect.any(String));
    },
  );
});

test('the manual names every format', () => {
  const page = readFileSync(join(ROOT, 'docs/datasets.md'), 'utf8');
  expect(FORMAT_NAMES.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});
