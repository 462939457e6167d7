import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { directoryWith } from '../support/files.js';
import { evalcol } from '../support/process.js';
import { compared, scored, times, verdictRows } from '../support/results.js';
import { chatReply, judgeAt, promptOf, startServer } from '../support/servers.js';
import { PRICES } from '../support/spans.js';

const run = (processors, rows) => scored({ processors }, rows);
const verdicts = (text, threshold = 0.5) => run({ no_errors: { threshold } }, verdictRows(text));

test('flips are found by id in any order, and rows of only one result are counted separately', async () => {
  const rows = (outputs) => Object.entries(outputs).map(([id, output]) => ({ id, output, must_include: ['yes'] }));
  const { evaluators } = compared(
    await run({ task_completion: {} }, rows({ a: 'yes', b: 'no', c: 'yes', gone: 'yes' })),
    await run({ task_completion: {} }, rows({ fresh: 'no', c: 'yes', b: 'yes', a: 'no' })),
  );
  expect(evaluators[0]).toMatchObject({ mcnemar_p: null, mcnemar_n: 0 });
  expect(evaluators[0].pairs).toEqual({
    paired: 3,
    only_in_baseline: 1,
    only_in_current: 1,
    pass_to_fail: 1,
    fail_to_pass: 1,
    paired_p: 1,
    newly_failing: [{ row_id: 'a', reason: 'the answer lacks "yes"' }],
    newly_passing: [{ row_id: 'b', reason: null }],
  });
});

test('rows with different ids pair by case, the nth repeat with the nth', async () => {
  const rows = (prefix, errors) => errors.map((error, at) => ({ id: prefix + at, case_id: `case-${at % 2}`, error }));
  const before = await run({ no_errors: {} }, rows('x', [false, false, false, true]));
  const after = await run({ no_errors: {} }, rows('y', [false, false, true, true]));
  expect(compared(before, after).warnings).toEqual([expect.stringContaining('--by case_id')]);
  expect(compared(before, after, 'case_id').evaluators[0].pairs).toMatchObject({
    paired: 4,
    fail_to_pass: 0,
    newly_failing: [{ row_id: 'y2' }],
  });
});

test('an evaluator that is gone, or that scores little or nothing now, is a regression, and a new one is not', async () => {
  const { evaluators, regressions } = compared(
    await run(
      { pii: {}, cost: { max_usd: 1 }, latency: { max: '1s' } },
      times(3, { output: 'Hi', cost_usd: 0, latency_ms: 1 }),
    ),
    await run({ no_errors: {}, cost: { max_usd: 1 }, latency: { max: '1s' } }, [
      { output: 'Hi', latency_ms: 1 },
      ...times(2, { output: 'Hi' }),
    ]),
  );
  expect(evaluators.map(({ name, status }) => `${name} ${status}`)).toEqual([
    'no_errors new',
    'cost skipped',
    'latency stable',
    'pii vanished',
  ]);
  expect(regressions).toEqual([
    'cost: it had verdicts, and now has none',
    'latency: it now skips most rows',
    'pii: it had verdicts, and is gone',
  ]);
});

test('a lowered threshold does not hide a fall', async () => {
  const { evaluators, warnings } = compared(
    await verdicts(`${'1'.repeat(19)}0`, 1),
    await verdicts('10'.repeat(10), 0.5),
  );
  expect(evaluators).toMatchObject([
    { status: 'now passing', regression: expect.stringContaining("below the baseline's interval") },
  ]);
  expect(warnings).toEqual(['no_errors: its threshold went from 100% to 50%']);
});

test('a cost that has become unknown is not a saving', async () => {
  const costing = (...costs) =>
    run(
      {},
      costs.map((cost_usd) => ({ output: 'Hi', cost_usd })),
    );
  const before = await costing(1, 3);
  expect(compared(before, await costing(1, 1)).cost_usd).toMatchObject({ total: { change: -2 }, mean: { change: -1 } });
  expect(compared(before, await costing(1, null)).cost_usd).toMatchObject({
    total: { change: null },
    mean: { change: null },
  });
});

test('the command exits 1 only with --gate, and keeps comments out of the step summary', async () => {
  const rows = (output) => times(12, { output, must_include: ['private'], cost_usd: output.length / 100 });
  const [before, after] = [
    await run({ task_completion: {} }, rows('private')),
    await run({ task_completion: {} }, rows('no')),
  ];
  const cwd = directoryWith({});
  const ran = await evalcol(['compare', before, after, '--show', '2', '--markdown', 'pr.md'], {
    cwd,
    env: { GITHUB_STEP_SUMMARY: join(cwd, 'step.md') },
  });
  expect(ran).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/now failing.*-\$0\.60 \(-71\.4%\).*row-2: .*and 10 more.*1 regression/s),
  });
  expect(readFileSync(join(cwd, 'pr.md'), 'utf8')).toContain('private');
  expect(readFileSync(join(cwd, 'step.md'), 'utf8')).toMatch(/^(?!.*private).*now failing/s);
  expect((await evalcol(['compare', before, after, '--gate'])).code).toBe(1);
  expect((await evalcol(['compare', after, before, '--gate'])).code).toBe(0);
});

test("a scorecard's copy is compared by its rates alone, whatever files are beside it", async () => {
  const [before, after] = [await verdicts('1111'), await verdicts('1000')];
  copyFileSync(join(before, 'scorecard.json'), join(after, 'baseline.json'));
  const { stdout, stderr } = await evalcol(['compare', join(after, 'baseline.json'), after, '--json']);
  expect([JSON.parse(stdout).evaluators, stderr]).toMatchObject([
    [{ status: 'now failing', pairs: null }],
    expect.stringContaining('only a scorecard'),
  ]);
});

test.each([
  ['scores.jsonl', (text) => text.replace(/.*\n$/, ''), /has 2 verdict.*counts 3/],
  ['scores.jsonl', (text) => text.replace('"passed":true', '"passed":"yes"'), /scores.jsonl:1: .*passed/],
  ['scorecard.json', (text) => text.replace('"schema_version": 1', '"schema_version": 2'), /schema_version 2/],
  ['scorecard.json', () => '[]', /is not a scorecard/],
])('a damaged %s is refused (%#)', async (name, damage, cause) => {
  const [before, after] = [await verdicts('111'), await verdicts('111')];
  writeFileSync(join(after, name), damage(readFileSync(join(after, name), 'utf8')));
  expect(() => compared(before, after)).toThrow(cause);
});

describe('a pairwise judge', () => {
  const answers = (word) =>
    times(20, (at) => ({ input: `Question ${at} from jane@example.com`, output: `${word} ${at}` }));
  const prefers = (word) => (request) =>
    chatReply({ reasoning: 'Because.', better: promptOf(request).includes(`"answer A">\n${word}`) ? 'A' : 'B' });

  async function judged(answer, { flags = [], settings, before = answers('old'), after = answers('new') } = {}) {
    const server = await startServer(answer);
    const judges = {
      main: judgeAt(server, settings),
      other: { provider: 'openai', model: 'm', api_key: '${env:UNSET_KEY}' },
    };
    const processors = { redact: {}, llm_judge: { judge: 'other', criteria: 'Is good.' } };
    const cwd = directoryWith({ 'evalcol.yaml': { judges, processors, prices: PRICES } });
    const ran = await evalcol(
      ['compare', await run({}, before), await run({}, after), '--judge', 'main', '--json', ...flags],
      { cwd },
    );
    return {
      ...ran,
      prompts: server.requests.map(promptOf),
      pairwise: JSON.parse(ran.stdout.trim().split('\n').at(-1) || '{}').pairwise,
    };
  }

  test('sees redacted answers in both orders, and its choice is mapped back', async () => {
    const { pairwise, prompts } = await judged(prefers('new'));
    expect(pairwise).toMatchObject({ wins: { current: 20, baseline: 0, tie: 0 }, spend_usd: 0.06, p: 2 / 2 ** 20 });
    expect(new Set(pairwise.preferences.map(({ shown_first }) => shown_first)).size).toBe(2);
    expect(prompts.join()).not.toMatch(/jane@|baseline|current/);
  });

  test('that has a position bias is reported', async () => {
    const { pairwise } = await judged(() => chatReply({ reasoning: 'First.', better: 'A' }));
    expect([pairwise.first_shown_wins, pairwise.p > 0.05]).toEqual([20, true]);
  });

  test('is asked only about different answers to one input, and no more than --max-pairs', async () => {
    const [before, after] = [answers('old'), answers('new')];
    after.splice(0, 3, before[0], { ...after[1], input: 'Another' }, { input: after[2].input });
    const { pairwise, prompts } = await judged(prefers('new'), {
      before,
      after: [...after, { output: 'Extra' }],
      flags: ['--max-pairs', '5'],
    });
    expect([prompts.length, pairwise.not_asked]).toEqual([
      5,
      { same_output: 1, other_input: 1, no_output: 1, no_counterpart: 1, over_max_pairs: 12 },
    ]);
  });

  test('stays within its cap, and a pair that it skips is not a tie', async () => {
    const { pairwise, prompts } = await judged(prefers('old'), {
      settings: { cap: { limit_usd: 0.03, window: '1d', pace: true } },
    });
    expect([prompts.length > 0, pairwise.spend_usd <= 0.03]).toEqual([true, true]);
    expect(pairwise).toMatchObject({
      wins: { baseline: prompts.length, tie: 0 },
      unanswered: [{ count: 20 - prompts.length }],
    });
  });

  test('that never answers makes the command exit with 2, and a dry run makes no call', async () => {
    expect(await judged(() => ({ status: 401 }))).toMatchObject({ code: 2, pairwise: { p: null } });
    expect(await judged(prefers('new'), { flags: ['--dry-run'] })).toMatchObject({
      code: 0,
      prompts: [],
      stdout: expect.stringContaining('"calls":20'),
    });
  });
});
