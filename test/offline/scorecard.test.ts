import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { markdownText, markup } from '../../src/offline/markup.js';
import { directoryWith, temporaryDirectory } from '../support/files.js';
import { evalcol, evaluateFiles } from '../support/process.js';
import { report, times, verdictRows } from '../support/results.js';
import { judgeAt, startServer, verdict } from '../support/servers.js';
import { PRICES } from '../support/spans.js';

const cardOf = async (processors, rows, options) => (await report({ processors }, rows, options)).scorecard;

async function formatsOf(processors, rows, options) {
  const out = temporaryDirectory();
  await report({ processors }, rows, { out, junit: join(out, 'scorecard.xml'), ...options });
  return Object.fromEntries(
    ['json', 'md', 'html', 'xml'].map((each) => [each, readFileSync(join(out, `scorecard.${each}`), 'utf8')]),
  );
}

describe('the gate', () => {
  const pass = { output: 'done', must_include: ['done'] };
  const fail = { output: 'no', must_include: ['done'] };
  const keyless = { output: 'done' };
  const broken = { output: 'done', expected: { must_include: { not: 'a list' } } };
  const silent = { input: 'Hello?', must_include: ['done'] };
  const crashed = { input: 'Hello?', error: true };

  test.each([
    ['the default threshold exactly', {}, [...times(9, pass), fail], 'passed', 0.9],
    ['one failure too many', {}, [...times(8, pass), fail], 'failed', 8 / 9],
    ['a threshold of its own', { threshold: 0.5 }, [pass, fail], 'passed', 0.5],
    ['rows with no answer key', {}, [pass, ...times(9, keyless)], 'passed', 1],
    ['only skips', {}, [keyless], 'not_gated', null],
    ['only skips, under a threshold that the user set', { threshold: 0.9 }, [keyless], 'inconclusive', null],
    ['only skips of an agent that says nothing', {}, [silent], 'inconclusive', null],
    ['only errors', {}, [broken], 'inconclusive', null],
    ['an error that cannot change the outcome', {}, [...times(9, pass), broken], 'passed', 1],
    ['errors that could change it', {}, [...times(9, pass), broken, broken], 'inconclusive', 1],
    ['errors on most rows, under a low threshold', { threshold: 0.1 }, [pass, broken, broken], 'inconclusive', 1],
    ['skips of runs that crashed', {}, [...times(9, pass), crashed, crashed], 'inconclusive', 1],
    ['an agent that mostly says nothing', {}, [pass, silent, silent], 'inconclusive', 1],
    ['a threshold of 0', { threshold: 0 }, [keyless], 'not_gated', null],
    ['no row matched', { when: 'service == "other"' }, [fail], 'not_gated', null],
  ])('with %s', async (_, settings, rows, expected, pass_rate) => {
    const { gate, evaluators } = await cardOf(
      { task_completion: settings, 'expression/always': { expression: 'true' } },
      rows,
    );
    expect(evaluators[0]).toMatchObject({ verdict: expected, pass_rate });
    expect(gate.passed).toBe(['passed', 'not_gated'].includes(expected));
  });

  test.each([
    ['no evaluator', {}],
    ['one that matches no row', { pii: { when: 'service == "other"' } }],
    ['only values', { expression: { expression: 'size(output)' } }],
  ])('fails with %s, and so does the JUnit report', async (_, processors) => {
    const { json, xml } = await formatsOf(processors, [keyless]);
    expect(JSON.parse(json).gate).toMatchObject({
      passed: false,
      reasons: [expect.stringContaining('nothing was scored')],
    });
    expect(xml).toContain('failures="0" errors="1"');
  });

  test('a threshold on scores that neither pass nor fail cannot be met', async () => {
    const { gate } = await cardOf({ pii: {}, expression: { expression: 'size(output)', threshold: 0.5 } }, [keyless]);
    expect(gate.reasons).toEqual([expect.stringMatching(/^expression: it has a threshold/)]);
  });

  test("a judge's cap does not turn a few passes into a green build", async () => {
    const server = await startServer(() => verdict(true));
    const main = judgeAt(server, { concurrency: 1, cap: { limit_usd: 0.03 } });
    const config = { judges: { main }, prices: PRICES, processors: { llm_judge: { criteria: 'Is good.' } } };
    const { scorecard } = await report(
      config,
      times(12, (at) => ({ output: `Answer ${at}` })),
    );
    const asked = server.requests.length;
    expect(asked).toBeGreaterThan(0);
    expect(scorecard.judge_spend_usd).toBeCloseTo(asked * 0.003, 9);
    expect(scorecard.evaluators).toMatchObject([
      { verdict: 'inconclusive', passed: asked, failed: 0, unresolved: 12 - asked },
    ]);
  });

  test('changes the exit code only when asked, and then samples nothing', async () => {
    const run = (sample, flags) =>
      evaluateFiles({ processors: { no_errors: { sample } } }, { 'a.jsonl': verdictRows('10') }, { flags });
    expect((await run(1, [])).code).toBe(0);
    expect(await run(0, ['--gate'])).toMatchObject({ code: 1, scores: [{ passed: true }, { passed: false }] });
    expect((await run(1, ['--gate', '--dry-run'])).code).toBe(2);
  });
});

test('skips are grouped by reason, and failures are bounded but all counted', async () => {
  const rows = [
    ...times(3, (at) => ({ cost_usd: at / 1000, flags: ['unpriced_model'] })),
    { output: 'Hi' },
    ...times(40, { input: 'x'.repeat(5000), output: 'Dear', cost_usd: 2 }),
  ];
  const { evaluators, cost_usd } = await cardOf({ cost: { max_usd: 1 } }, rows);
  const [{ failed, failures, skip_reasons }] = evaluators;
  expect(skip_reasons).toEqual([
    { count: 3, reason: expect.stringContaining('lower bound') },
    { count: 1, reason: expect.stringContaining('unknown') },
  ]);
  expect([failed, failures.length]).toEqual([40, 25]);
  expect(failures[0]).toMatchObject({ row_id: 'row-5', reason: '$2.00 is over $1.00', output: 'Dear' });
  expect(failures[0].input).toMatch(/^x{2000}… \[3,000 more\]$/);
  expect(cost_usd).toMatchObject({ rows: 43, unknown_rows: 1, lower_bound_rows: 3, total: 80.003 });
});

test('a cost that is partly or wholly unknown is never shown as the full cost, and health checks are not runs', async () => {
  const check = { latency_ms: 1, flags: ['not_llm'] };
  const partly = await formatsOf({}, [{ cost_usd: 0.5, latency_ms: 900 }, { output: 'Hi' }, check, check]);
  expect(partly.html).toContain('at least $0.50');
  expect(JSON.parse(partly.json)).toMatchObject({ rows: 4, cost_usd: { unknown_rows: 1 }, latency_ms: { p50: 900 } });
  const { json, md } = await formatsOf({}, [{ output: 'Hi' }]);
  expect([JSON.parse(json).cost_usd, md]).toEqual([null, expect.stringContaining('Agent cost: unknown')]);
});

test('scores that code names get sections of their own, and its errors count against each', async () => {
  const code = `export default ({ outputs }) => {
    if (outputs.output === 'boom') throw new Error('it broke');
    return [{ key: 'short', score: true }, { key: 'tone', value: 'warm' }];
  };`;
  const { stdout, code: exit } = await evaluateFiles(
    { processors: { 'module/mine': { path: 'mine.js', categorical: true } } },
    { 'a.jsonl': [{ output: 'a' }, { output: 'b' }, { output: 'boom' }] },
    { others: { 'mine.js': code }, flags: ['--json', '--gate'] },
  );
  expect([exit, JSON.parse(stdout).evaluators]).toMatchObject([
    1,
    [
      { name: 'short', evaluator: 'mine', passed: 2, errors: 1, verdict: 'inconclusive' },
      { name: 'tone', categories: [{ value: 'warm', count: 2 }], verdict: 'not_gated' },
    ],
  ]);
});

test('a caller can add scores and summary scores, and with no directory nothing is written', async () => {
  const options = {
    thresholds: { own: 0.5 },
    onUpdates: (updates) =>
      updates.map((each) => ({ ...each, scores: [...each.scores, { ...each.scores[0], name: 'own' }] })),
    summarize: () => [{ name: 'f1_score', value: 0.625, comment: 'of two' }],
  };
  const { scorecard, files } = await report({ processors: { no_errors: {} } }, verdictRows('10'), options);
  expect([files, scorecard.evaluators[1]]).toMatchObject([[], { name: 'own', type: null, verdict: 'passed' }]);
  for (const text of Object.values(await formatsOf({ no_errors: {} }, verdictRows('10'), options)))
    expect(text).toMatch(/f1_score.*0\.625.*of two/s);
});

describe("users' text", () => {
  test.each([
    ['redact masked', { redact: { patterns: ['hunter2'] }, no_errors: {} }, 'hunter2'],
    ['pii found', { no_errors: {}, pii: {} }, 'jane@example.com'],
  ])('that %s appears in no format', async (_, processors, secret) => {
    const formats = await formatsOf(processors, [{ input: secret, output: `It is ${secret}`, error: true }]);
    expect(Object.values(formats).join()).not.toContain(secret);
    expect(formats.html).toContain('It is [');
  });

  test('stays text in every format, and the page loads nothing', async () => {
    const text = '<img src=x onerror="a()"> ]]> & | [a](https://b.example)\n# c \u001b[31m\u0000\ud800';
    const rows = [text, 'ok'].map((output, at) => ({
      id: text + at,
      case_id: text,
      input: text,
      output,
      must_include: [at ? 'ok' : '<b>'],
    }));
    const { json, md, html, xml } = await formatsOf({ task_completion: {} }, rows, {
      title: text,
      metadata: { [text]: text },
    });
    expect(JSON.parse(json).evaluators[0].failures[0].input).toContain('<img src=x');
    for (const page of [md, html, xml]) expect(page).not.toMatch(/<img|<b>|\]\]>|(?![\t\n])\p{Cc}/u);
    expect(md).not.toMatch(/^# c|[^\\]\]\(|https:\/\/b(?<!\\:\/\/b)/m);
    expect(html).toContain('&lt;img src=x onerror=&quot;a()&quot;&gt;');
    expect(html).not.toMatch(/<script|<link|url\(|@import|href="[^#]/);
  });

  test('cannot end a tag, attribute, line or cell', () => {
    const texts = fc.string({ unit: fc.constantFrom(...'<>&"|\\`\n\r a[]*') });
    fc.assert(
      fc.property(
        texts,
        (text) => !/[<>"]/.test(markup`${text}`.source) && !/[<>|`\n\r[*]/.test(markdownText(text).replace(/\\./g, '')),
      ),
    );
  });
});

test('eval writes every format, and a step summary that quotes no row', async () => {
  const summary = join(directoryWith({ 'summary.md': 'Earlier step' }), 'summary.md');
  const { cwd, stdout } = await evaluateFiles(
    { processors: { pii: {}, task_completion: {} } },
    { 'a.jsonl': [{ input: 'private question', output: 'private answer', must_include: ['private key'] }] },
    { flags: ['--junit', 'reports/junit.xml', '--title', 'Release 7'], env: { GITHUB_STEP_SUMMARY: summary } },
  );
  expect(readdirSync(join(cwd, 'out')).sort()).toEqual([
    'rows.jsonl',
    'scorecard.html',
    'scorecard.json',
    'scorecard.md',
    'scores.jsonl',
  ]);
  expect(stdout).toMatch(/task_completion +FAILED.*pii +passed/s);
  expect(readFileSync(join(cwd, 'reports/junit.xml'), 'utf8')).toMatch(/tests="2" failures="1" errors="0".*<failure /s);
  expect(readFileSync(summary, 'utf8')).toMatch(/^Earlier step\n## Release 7.*\| task_completion \| FAILED \| 0% /s);
  expect(readFileSync(summary, 'utf8')).not.toContain('private');
});

test.each([
  [['--junit', 'a.jsonl'], 'is an input'],
  [['--junit', 'results/scorecard.json'], 'is one of the results'],
  [['--junit', '.'], 'it is a directory'],
  [['--pass-k', '0'], 'a whole number'],
])('%j is refused, and leaves no file', async (flags, cause) => {
  const cwd = directoryWith({ 'a.jsonl': [{ output: 'Hi' }] });
  expect(await evalcol(['eval', 'a.jsonl', ...flags], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(cause),
  });
  expect(existsSync(join(cwd, 'results')) ? readdirSync(join(cwd, 'results')) : []).toEqual([]);
});
