import { expect, test } from 'vitest';
import { readLabel } from '../../src/offline/calibrate/labels.js';
import { directoryWith } from '../support/files.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { evalcol } from '../support/process.js';
import { times } from '../support/results.js';
import { judgeAt, promptOf, startServer, verdict } from '../support/servers.js';
import { PRICES, traceId } from '../support/spans.js';

/** The judge passes an output that says "nice", and fails to answer on one that says "odd". */
async function setUp(rows, sections) {
  const server = await startServer((request) =>
    /odd \d/.test(promptOf(request)) ? { status: 400 } : verdict(/nice \d/.test(promptOf(request))),
  );
  const processors = {
    pii: {},
    'llm_judge/helpful': { criteria: 'Helps.', sample: 0.01 },
    'llm_judge/unused': { criteria: 'Other.', when: 'service == "other"' },
  };
  const cwd = directoryWith({
    'evalcol.yaml': { judges: { main: judgeAt(server) }, processors, prices: PRICES, ...sections },
    'a.jsonl': rows.map((row, at) => ({ ...row, output: `${row.output} ${at}` })),
  });
  const calibrate = async (...args) => {
    const ran = await evalcol(['calibrate', ...args, '--evaluator', 'helpful'], { cwd });
    return { ...ran, result: args.includes('--json') && JSON.parse(ran.stdout) };
  };
  return { cwd, calibrate, prompts: () => server.requests.map(promptOf) };
}

const labelled = (output, label) => ({ output, 'Human Label': label });
const MIXED = [
  ...times(5, labelled('nice', 'PASS')),
  ...times(3, labelled('rude', 0)),
  labelled('nice', false),
  labelled('rude', 'yes'),
];

test('a judge is compared with a column of labels, is paid only for labelled rows, and never sees a label', async () => {
  const { calibrate, prompts } = await setUp([
    ...MIXED,
    labelled('odd', true),
    labelled('nice', ' '),
    { output: 'nice' },
  ]);
  const { code, result } = await calibrate('a.jsonl', '--json');
  expect([code, result.trusted, result.judge_spend_usd, prompts().length]).toEqual([0, false, 0.03, 11]);
  expect(result.evaluators).toMatchObject([
    {
      name: 'helpful',
      tp: 5,
      tn: 3,
      fp: 1,
      fn: 1,
      kappa: 7 / 12,
      unanswered: [{ count: 1 }],
      disagreements: [
        { row_id: 'row-9', judge_passed: true, people_passed: false, output: 'nice 8', reason: 'Because.' },
        { row_id: 'row-10', judge_passed: false, people_passed: true },
      ],
    },
  ]);
  expect(prompts().join()).not.toContain('PASS');
});

test('saved results are calibrated with no call, and --gate fails when kappa is under its minimum', async () => {
  const { cwd, calibrate, prompts } = await setUp(MIXED);
  await evalcol(['eval', 'a.jsonl', '--no-sample'], { cwd });
  expect(await calibrate('results', '--gate')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/NOT TRUSTED.*judge passed +5 +1.*row-9/s),
  });
  expect((await calibrate('results', '--gate', '--min-kappa', '0.5')).code).toBe(0);
  expect(prompts()).toHaveLength(MIXED.length);
});

test.each([
  ['labels of one kind', times(4, labelled('nice', true))],
  ['errors on most rows', [labelled('nice', true), labelled('rude', false), ...times(3, labelled('odd', true))]],
])('perfect agreement with %s does not make a judge trusted', async (_, rows) => {
  const { code, result } = await (await setUp(rows)).calibrate('a.jsonl', '--gate', '--json');
  expect([code, result.evaluators]).toMatchObject([1, [{ kappa: 1, verdict: 'inconclusive' }]]);
});

test.each([
  [[...times(300, labelled('nice', true)), labelled('nice', 4)], /row "row-301": the label "4".*--pass-at/],
  [[{ output: 'nice', verdict: true }], /column "human_label".*--label/],
])('labels that cannot be used stop the command before any judge call (%#)', async (rows, cause) => {
  const { calibrate, prompts } = await setUp(rows);
  expect([await calibrate('a.jsonl'), prompts()]).toMatchObject([
    { code: 2, stderr: expect.stringMatching(cause) },
    [],
  ]);
});

test('ratings and other words are read only as the user says', () => {
  const read = (reading) => (value) => readLabel(value, 'here', reading);
  expect([1, '3', 4, '4.5'].map(read({ passAt: 4 }))).toEqual([false, false, true, true]);
  expect(['Good', 'meh', '1.0', null].map(read({ pass: ['good'], fail: ['Meh'] }))).toEqual([
    true,
    false,
    true,
    undefined,
  ]);
  expect(() => read({})('good')).toThrow('--pass or --fail');
});

test("Langfuse's annotations are joined by trace, by majority, and the judge's own scores there are not labels", async () => {
  const langfuse = await startLangfuse();
  const score = (trace, value, source = 'ANNOTATION') => ({
    id: `s${trace}`,
    name: 'helpful',
    source,
    value,
    subject: { kind: 'trace', id: traceId(trace) },
  });
  const page = (data, cursor) => () => ({ body: { data, meta: { cursor } } });
  langfuse.next(
    /v3\/scores/,
    page([score(1, true), score(2, true), score(2, false), score(2, 'fail')], 'more'),
    page([score(3, 1), score(3, 0), score(4, true, 'API'), score(5, false)]),
  );
  const rows = ['nice', 'nice', 'nice', 'nice', 'rude'].map((output, at) => ({ output, trace_id: traceId(at + 1) }));
  const { calibrate, prompts } = await setUp(rows, { exporters: { langfuse: langfuse.settings } });
  const { result } = await calibrate('a.jsonl', '--langfuse', '--json');
  expect(result.evaluators).toMatchObject([
    { tp: 1, fp: 1, tn: 1, fn: 0, split_labels: 1, disagreements: [{ row_id: traceId(2) }] },
  ]);
  expect([prompts().length, langfuse.calls()[0].query.get('source')]).toEqual([4, 'ANNOTATION']);
});
