import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { trace } from '@opentelemetry/api';
import { describe, expect, onTestFinished, test } from 'vitest';
import { evaluate, pii } from '../../src/index.js';
import { CHECKS, EXAMPLES, experimentIn, projectWith, sdkWith, TRACED_WORK } from '../support/agents.js';
import { ROOT, temporaryDirectory } from '../support/files.js';
import { freePort } from '../support/postgres.js';
import { MAIN } from '../support/process.js';
import { startServer } from '../support/servers.js';
import { PRICES } from '../support/spans.js';
import { sqliteWith, writeTo } from '../support/sqlite.js';
import { SHOP_SUITE } from '../support/suites.js';

const TRACED_ROWS = EXAMPLES.map(({ id, input, expected }) => ({
  id,
  case_id: id,
  input,
  expected,
  output: expected.output,
  error: false,
  flags: [],
  cost_usd: 0.003,
  tool_calls: [{ name: 'look', arguments: { text: input } }],
  metadata: { framework: 'shop-sdk', framework_version: '1.2.3' },
}));
const IN_SHOP = TRACED_ROWS.map((row) => ({ ...row, service: 'shop' }));
const READ_STDIN = "import { readFileSync } from 'node:fs'; const text = readFileSync(0, 'utf8').trim();";

describe("the agent's own spans are collected with no extra setup", () => {
  test.each([
    ['has no SDK', '', TRACED_ROWS],
    ['sets up its own SDK', sdkWith(), IN_SHOP],
  ])('from a module that %s', async (_, sdk, expected) => {
    const cwd = projectWith({
      'agent.ts': `${sdk}${TRACED_WORK}\nexport const run = async ({ input }: { input: string }) => work(input);`,
    });
    const { code, rows, stderr } = await experimentIn(cwd, [
      'data.jsonl',
      '--module',
      'agent.ts#run',
      '--gate',
      '--concurrency',
      '2',
    ]);
    expect({ code, rows, stderr }).toMatchObject({ code: 0, rows: expected, stderr: '' });
  });

  test.each([
    ['http', 'proto'],
    ['grpc', 'grpc'],
  ])(
    "from a command that exports over %s and ignores TRACEPARENT, and none go to production's endpoint",
    async (protocol, exporter) => {
      const production = await startServer(() => ({}));
      const cwd = projectWith({
        'agent.js': `${sdkWith(exporter)}${TRACED_WORK}\n${READ_STDIN} console.log(work(text)); await provider.shutdown();`,
      });
      const args = [
        'data.jsonl',
        '--gate',
        '--concurrency',
        '2',
        '--protocol',
        protocol,
        '--',
        process.execPath,
        'agent.js',
      ];
      const { code, rows } = await experimentIn(cwd, args, { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: production.url });
      expect({ code, rows, leaked: production.requests }).toMatchObject({ code: 0, rows: IN_SHOP, leaked: [] });
    },
  );

  test('from a server that follows the traceparent, and exports after it has answered', async () => {
    const server = `${sdkWith('proto', 'scheduledDelayMillis: 300')}${TRACED_WORK}
      import { context, propagation } from '@opentelemetry/api';
      import { createServer } from 'node:http';
      import { json } from 'node:stream/consumers';
      const server = createServer(async (request, response) => {
        const { input } = await json(request);
        work('a health check');
        const answer = context.with(propagation.extract(context.active(), request.headers), () => work(input));
        response.writeHead(request.headers['x-key'] === 'a:b' ? 200 : 401).end(JSON.stringify({ answer }));
      }).listen(0, '127.0.0.1', () => console.log(server.address().port));`;
    const cwd = projectWith({ 'server.js': server }, { service: { assembly: { quiet: '3s' } } });
    const listen = `127.0.0.1:${await freePort()}`;
    const child = spawn(process.execPath, ['server.js'], {
      cwd,
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: `http://${listen}` },
    });
    onTestFinished(() => void child.kill());
    const url = `http://127.0.0.1:${Number(await once(child.stdout, 'data'))}`;
    const { code, rows, stderr } = await experimentIn(cwd, [
      'data.jsonl',
      '--url',
      url,
      '--header',
      'x-key: a:b',
      '--listen',
      listen,
      '--gate',
    ]);
    expect({ code, rows, stderr }).toMatchObject({
      code: 0,
      rows: IN_SHOP,
      stderr: expect.stringMatching(/4 spans of other traces/),
    });
  });

  test('from a function, whose concurrent runs each keep their own spans', async () => {
    const agent = async ({ input }) => {
      await sleep(input.length % 7);
      const attributes = { 'openinference.span.kind': 'TOOL', 'tool.name': input };
      await trace.getTracer('test').startActiveSpan(input, { attributes }, (span) => sleep(5).then(() => span.end()));
      return 'done';
    };
    const data = Array.from({ length: 30 }, (_, at) => ({ input: 'x'.repeat(at + 1) }));
    const childRuns = (run) => run.child_runs.length;
    const { cases, summary } = await evaluate(agent, { data, maxConcurrency: 30, evaluators: [childRuns] });
    expect(cases.map(({ row }) => row.tool_calls.map(({ name }) => name))).toEqual(data.map(({ input }) => [input]));
    expect(summary.score_means).toEqual({ childRuns: 1 });
  });
});

test('calls that take no time keep their order', async () => {
  const names = Array.from({ length: 40 }, (_, at) => `tool ${at}`);
  const agent = () => {
    for (const name of names)
      trace
        .getTracer('test')
        .startSpan(name, { attributes: { 'openinference.span.kind': 'TOOL', 'tool.name': name } })
        .end();
  };
  const { cases } = await evaluate(agent, { data: [{ input: 'go' }] });
  expect(cases[0].row.tool_calls.map(({ name }) => name)).toEqual(names);
});

test('an agent that sends no spans has unknown calls and cost, unless it returns them', async () => {
  const usage = { input_tokens: 1000, output_tokens: 100 };
  const agent = ({ input }) =>
    input === 'hello a'
      ? { answer: 'Hi', usage: 'heavy' }
      : { answer: 'Hi', tool_calls: [{ name: 'look' }], usage, model: 'test-model' };
  const { cases, scorecard } = await evaluate(agent, {
    data: EXAMPLES,
    config: { processors: CHECKS, prices: PRICES },
  });
  expect(cases.map(({ row, scores }) => [row.output, row.cost_usd, ...scores.map(({ passed }) => passed)])).toEqual([
    ['Hi', null, true, null, null],
    ['Hi', 0.003, true, true, true],
  ]);
  expect(scorecard.warnings).toEqual([expect.stringMatching(/sent no spans in 2 runs/)]);
});

test("one run's failure, or one evaluator's, affects no other result", async () => {
  const agent = async ({ input }, { signal }) => {
    if (input === 'throw') throw new RangeError('no such order');
    return input === 'hang' ? sleep(60_000, '', { signal }) : { answer: input };
  };
  const data = ['throw', 'hang', 'fine', 'odd'].map((input) => ({ inputs: { input }, outputs: { answer: 'fine' } }));
  const { name, cases, summary, scorecard } = await evaluate(agent, {
    data,
    timeout: '300ms',
    experimentPrefix: 'try',
    evaluators: {
      exact: ({ outputs, referenceOutputs }) => ({ key: 'exact', score: outputs?.answer === referenceOutputs.answer }),
      touchy: (example, result) => (example.input === 'odd' ? result.no.such : 0.5),
      pii,
    },
    summaryEvaluators: [
      ({ outputs }) => ({ key: 'answered', score: outputs.filter(({ answer }) => answer).length }),
      function sameLength(runs, examples) {
        return runs.length === examples.length;
      },
      () => JSON.parse('{'),
    ],
  });
  expect(name).toMatch(/^try-[\da-f]{8}$/);
  expect(cases.map(({ index, error, row }) => [index, error, row.output])).toEqual([
    [0, 'RangeError: no such order', null],
    [1, 'the agent was stopped after 300ms (timeout)', null],
    [2, null, 'fine'],
    [3, null, 'odd'],
  ]);
  expect(cases[3].scores.map(({ name, status }) => `${name} ${status}`).sort()).toEqual([
    'exact scored',
    'pii scored',
    'touchy error',
  ]);
  expect(summary).toEqual({
    example_count: 4,
    run_count: 4,
    success_count: 2,
    error_count: 2,
    evaluator_error_count: 1,
    score_means: { exact: 0.25, pii: 1, touchy: 0.5 },
  });
  expect(scorecard.summary_scores).toMatchObject([
    { name: 'answered', value: 2 },
    { name: 'sameLength', value: true },
    { value: null, comment: expect.stringMatching(/^SyntaxError/) },
  ]);
});

test('a module that crashes or loops fails only its own run, which is not retried', async () => {
  const agent = `import { appendFileSync } from 'node:fs';
    export default ({ input }) => { appendFileSync('calls', input + ' '); if (input === 'exit') process.exit(3); while (input === 'loop'); return input; };
    export const share = (runs) => runs.filter(({ error }) => !error).length / runs.length;`;
  const cwd = projectWith(
    { 'agent.js': agent, 'data.csv': 'input\nfirst\nexit\nloop\nlast\n' },
    { processors: { no_errors: {} } },
  );
  const { code, stderr } = await experimentIn(cwd, [
    'data.csv',
    '--module',
    'agent.js',
    '--timeout',
    '2s',
    '--gate',
    '--summary',
    'agent.js#share',
  ]);
  const read = (file) => readFileSync(join(cwd, file), 'utf8');
  expect([code, stderr, read('calls')]).toEqual([
    1,
    expect.stringMatching(/2 of 4 runs failed.*status 3/),
    'first exit loop last ',
  ]);
  expect(JSON.parse(read('results/experiment.json')).cases.map(({ output, error }) => output ?? error)).toEqual([
    'first',
    'the process exited with status 3',
    'the agent was stopped after 2s (timeout)',
    'last',
  ]);
  expect(JSON.parse(read('results/scorecard.json')).summary_scores).toMatchObject([{ name: 'share', value: 0.5 }]);
});

test('a command that fails or hangs, and a server that refuses, give errors and no answer', async () => {
  const script = `${READ_STDIN} const { input } = JSON.parse(text); console.log('{"answer": "partial"}'); if (input === 'hello a') process.exit(1); setInterval(() => {}, 99);`;
  const server = await startServer(({ body }) =>
    body.input === 'hello a' ? { status: 500, body: 'no field' } : { body: 'fine' },
  );
  const config = { service: { assembly: { quiet: '1ms' } } };
  const results = [
    await evaluate(
      { command: [process.execPath, '--input-type=module', '-e', script], json: true },
      { data: EXAMPLES, timeout: '5s', maxConcurrency: 2 },
    ),
    await evaluate({ url: server.url }, { data: EXAMPLES, config }),
  ];
  expect(results.flatMap(({ cases }) => cases.map(({ row, error }) => [row.output, error]))).toEqual([
    [null, 'the process exited with status 1'],
    [null, 'the agent was stopped after 5s (timeout)'],
    [null, 'the agent answered HTTP 500: no field'],
    ['fine', null],
  ]);
});

test('repetitions share a case, respect the concurrency, and never see the answer key', async () => {
  let [running, most, calls] = [0, 0, 0];
  const told = [];
  const agent = async (...given) => {
    const call = ++calls;
    most = Math.max(most, ++running);
    told.push(JSON.stringify(given));
    await sleep(10);
    running--;
    return call === 1 ? 'no' : given[0].input.toUpperCase();
  };
  const right = (row) => row.output === row.expected.output;
  const run = () => evaluate(agent, { data: EXAMPLES, numRepetitions: 3, maxConcurrency: 2, evaluators: [right] });
  const [first, second] = [await run(), await run()];
  expect([most, told.join().includes('HELLO'), first.cases.map(({ row }) => row.id)]).toEqual([
    2,
    false,
    ['a#1', 'a#2', 'a#3', 'b#1', 'b#2', 'b#3'],
  ]);
  expect(first.scorecard.evaluators[0].reliability).toMatchObject({ flaky_cases: ['a'] });
  expect(new Set([first, second].flatMap(({ cases }) => cases.map(({ scores }) => scores[0].id))).size).toBe(12);
});

test('written and returned results are redacted', async () => {
  const out = temporaryDirectory();
  const agent = ({ input }) =>
    input === 'hello a' ? 'Write to ada@example.com' : Promise.reject(new Error('ada@example.com is unknown'));
  const { cases, files } = await evaluate(agent, {
    data: EXAMPLES,
    out,
    config: { processors: { no_errors: {}, redact: {} } },
  });
  expect(cases.map(({ row, error }) => error ?? row.output)).toEqual(['Write to [email]', 'Error: [email] is unknown']);
  expect([files.length, files.filter((file) => readFileSync(file, 'utf8').includes('ada@'))]).toEqual([6, []]);
});

test("a suite's tests each get a fresh database, which is gone afterwards", async () => {
  const agent = `import Sqlite from 'libsql';
    export default ({ input }, { database }) => {
      new Sqlite(database).exec("INSERT INTO tags VALUES (1, 'urgent')");
      return 'Done: ' + input;
    };`;
  const cwd = projectWith({ ...SHOP_SUITE, 'agent.js': agent }, { processors: { no_errors: {} } });
  const TMPDIR = temporaryDirectory();
  const args = [
    'suite.json',
    '--suite',
    '--tables',
    'tables.yaml',
    '--module',
    'agent.js',
    '--repetitions',
    '2',
    '--concurrency',
    '2',
    '--gate',
  ];
  const { code, scores } = await experimentIn(cwd, args, { TMPDIR });
  expect([
    code,
    scores.filter(({ name }) => name === 'state_diff').map(({ row_id, passed }) => `${row_id} ${passed}`),
  ]).toEqual([1, ['tag#1 true', 'tag#2 true', 'pay#1 false', 'pay#2 false']]);
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith('evalcol'))).toEqual([]);
});

test("the config's snapshots are taken around each run", async () => {
  const database = sqliteWith('CREATE TABLE refunds (id INTEGER PRIMARY KEY)');
  const config = {
    processors: {
      state_diff: {
        snapshots: { database },
        assertions: [{ diff_type: 'added', entity: 'refunds', expected_count: 1 }],
      },
    },
  };
  const agent = ({ input }) =>
    (input === 'hello a' && writeTo(database, 'INSERT INTO refunds VALUES (NULL)')) || 'Refunded';
  const { cases } = await evaluate(agent, { data: EXAMPLES, config });
  expect(cases.map(({ scores }) => scores[0].passed)).toEqual([true, false]);
  await expect(evaluate(agent, { data: EXAMPLES, config, maxConcurrency: 2 })).rejects.toThrow(/concurrency of 1/);
});

test.each([
  [['data.jsonl'], /Name the agent in one way/],
  [['data.jsonl', '--module', 'nowhere.js'], /nowhere.js: there is no such file/],
  [['data.jsonl', '--module', 'agent.js#other'], /no agent named "other"/],
  [['data.jsonl', '--', 'no-such-program'], /Cannot start no-such-program/],
  [['bad.jsonl', '--module', 'agent.js'], /bad.jsonl:2: the row has no input/],
  [['data.jsonl', '--module', 'agent.js', '--timeout', '30'], /--timeout: expected a duration/],
  [['data.jsonl', '--module', 'agent.js', '--out', 'agent.js'], /Cannot write/],
  [['data.jsonl', '--module', 'agent.js', '--publish', 'langsmith'], /LANGSMITH_API_KEY/],
  [['suite.json', '--suite', '--module', 'agent.js'], /table tags has no "id"/],
])('%j cannot run, and the agent is never called', async (args, message) => {
  const agent = "import { writeFileSync } from 'node:fs'; export default () => writeFileSync('called', '');";
  const cwd = projectWith({ ...SHOP_SUITE, 'agent.js': agent, 'bad.jsonl': [{ input: 'a' }, { output: 'b' }] });
  const { code, stderr } = await experimentIn(cwd, args);
  expect([code, stderr, existsSync(join(cwd, 'called'))]).toEqual([2, expect.stringMatching(message), false]);
});

test("spans from an agent's own copy of the OpenTelemetry API are captured too", async () => {
  const cwd = projectWith({
    'own/agent.js': TRACED_WORK.replace(/(export function work.*\n)(.*const tracer.*\n)/, '$2$1').concat(
      '\nexport default ({ input }) => work(input);',
    ),
  });
  cpSync(join(ROOT, 'node_modules/@opentelemetry/api'), join(cwd, 'own/node_modules/@opentelemetry/api'), {
    recursive: true,
  });
  expect((await experimentIn(cwd, ['data.jsonl', '--module', 'own/agent.js'])).rows).toMatchObject(TRACED_ROWS);
});

test.each([
  [
    'says nothing',
    ({ input }) => (input === 'hello a' ? 'HELLO A' : undefined),
    { config: { processors: { text_match: {} } } },
    /50% passed/,
  ],
  [
    'shows no calls to set against its reference',
    () => 'x',
    {
      data: [{ input: 'a', expected: { messages: [{ role: 'assistant', content: 'x' }] } }],
      config: { processors: { no_errors: {}, trajectory_match: {} } },
    },
    /trajectory_match: nothing was scored/,
  ],
  [
    'has a threshold for a misspelt score',
    () => 'x',
    { evaluators: { fine: () => true }, thresholds: { fien: 1 } },
    /fien: .*no score has that name/,
  ],
  [
    'traces a tool, and returns its cost',
    () => {
      trace
        .getTracer('test')
        .startSpan('look', { attributes: { 'openinference.span.kind': 'TOOL' } })
        .end();
      return { answer: 'x', cost_usd: 5 };
    },
    { config: { processors: { cost: { max_usd: 1 } } } },
    /cost: 0% passed/,
  ],
])('the gate fails for an agent that %s', async (_, agent, options, reason) => {
  const { scorecard } = await evaluate(agent, { data: EXAMPLES, ...options });
  expect(scorecard.gate).toMatchObject({ passed: false, reasons: [expect.stringMatching(reason)] });
});

test('values keep their types both ways, and a ground truth is not context', async () => {
  const data = [
    { input: 'a', context: { k: 1 }, expected_output: 42 },
    { inputs: { input: 'b' }, outputs: { label: 'Toxic', severity: 2 } },
    { question: 'c', ground_truth: 'Paris' },
  ];
  const [given, seen] = [[], []];
  const agent = (inputs) => [42, data[1].outputs, 'Paris'][given.push(inputs) - 1];
  await evaluate(agent, {
    data,
    evaluators: {
      bridge: (_example, result) => seen.push(result.output),
      smith: ({ outputs }) => outputs.label === undefined || seen.push(outputs),
    },
  });
  expect(given).toEqual([{ input: 'a', context: { k: 1 } }, { input: 'b' }, { question: 'c' }]);
  expect(seen.map((each) => JSON.stringify(each)).sort()).toEqual([
    '"Paris"',
    '42',
    ...Array(2).fill(JSON.stringify(data[1].outputs)),
  ]);
});

test('an aborted experiment keeps its finished runs, and never passes the gate', async () => {
  const script = `${READ_STDIN} if (text === 'hello a') console.log('done'); else { console.error('waiting'); setInterval(() => {}, 99); }`;
  const cwd = projectWith({ 'agent.js': script }, { processors: { no_errors: {} } });
  const child = spawn(process.execPath, [MAIN, 'experiment', 'data.jsonl', '--', process.execPath, 'agent.js'], {
    cwd,
    env: {},
  });
  await once(child.stderr, 'data');
  child.kill('SIGTERM');
  const [code] = await once(child, 'close');
  const { rows, gate } = JSON.parse(readFileSync(join(cwd, 'results/scorecard.json'), 'utf8'));
  expect([code, rows, gate.reasons]).toEqual([2, 1, ['the experiment was stopped after 1 of 2 runs']]);
});

test('columns that are lists are rows, and two candidates for the output are refused', async () => {
  const cwd = projectWith({
    'lists.json': { question: ['a', 'b'], answer: ['c', 'd'] },
    'both.csv': 'question,answer,prediction\na,b,c',
  });
  const { cases } = await evaluate(() => 'x', { data: join(cwd, 'lists.json') });
  expect(cases.map(({ row }) => [row.input, row.expected.output])).toEqual([
    ['a', 'c'],
    ['b', 'd'],
  ]);
  await expect(evaluate(() => 'x', { data: join(cwd, 'both.csv') })).rejects.toThrow(/both.csv:2: .*--output-field/);
});
