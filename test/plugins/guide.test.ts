import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { evaluate } from '../../src/index.js';
import { directoryWith, ROOT, readLines, temporaryDirectory } from '../support/files.js';
import { request } from '../support/otlp.js';
import { evalcol, evaluateFiles, startProcess, writeConfig } from '../support/process.js';
import { startServer } from '../support/servers.js';
import { BASE_CONFIG } from '../support/service.js';
import { PRICES, refundRun, span, traceId } from '../support/spans.js';

// Every code block of docs/plugins.md is a whole plug-in. These tests load all of them, where nothing is installed.

const blocks = [...readFileSync(join(ROOT, 'docs/plugins.md'), 'utf8').matchAll(/^```js\n(.*?)^```/gms)];
const FILES = Object.fromEntries(blocks.map(([, source], index) => [`plugin-${index}.js`, source]));
const plugins = Object.keys(FILES).map((name) => `./${name}`);

const acmeCall = (trace, tokens_in) =>
  span(
    1,
    { trace },
    {
      'acme.kind': 'completion',
      'acme.question': 'Why?',
      'acme.answer': 'Because.',
      'acme.model': 'test-model',
      'acme.tokens_in': tokens_in,
      'acme.tokens_out': 100,
    },
  );

test('run uses a receiver, a convention, a transform, evaluators, a judge provider and an exporter', async () => {
  const backend = await startServer((_, count) => ({ status: count === 1 ? 503 : 200 }));
  const answer = { reasoning: 'It explains.', score: true };
  const model = await startServer(() => ({ body: { answer, is_complete: true, tokens_in: 1000, tokens_out: 100 } }));
  const directory = directoryWith({ ...FILES, 'spans.json': request([acmeCall(1, 1000)]) });
  writeConfig(directory, {
    plugins,
    receivers: { ...BASE_CONFIG.receivers, otlp_file: { path: 'spans.json' } },
    judges: {
      main: { provider: 'acme', model: 'test-model', endpoint: model.url, api_key: 'key', cap: { limit_usd: 1 } },
    },
    processors: { add_tag: { tag: 'seen' }, max_calls: { max: 1 }, llm_judge: { criteria: 'It explains.' } },
    exporters: {
      ...BASE_CONFIG.exporters,
      score_api: { endpoint: backend.url, token: 'hush', retry: { initial_interval: '10ms' } },
    },
    service: { assembly: { quiet: '50ms' } },
  });
  const running = await startProcess(directory);
  await running.send(refundRun(2));

  const delivered = () => backend.requests.slice(1).flatMap(({ body }) => body);
  await expect.poll(delivered, { timeout: 30_000 }).toHaveLength(4);
  expect(
    delivered()
      .map(({ name, trace_id, passed }) => `${name} ${Number(trace_id)} ${passed}`)
      .sort(),
  ).toEqual(['llm_judge 1 true', 'llm_judge 2 true', 'max_calls 1 true', 'max_calls 2 false']);
  expect(delivered().find(({ name }) => name === 'llm_judge').metadata.cost_usd).toBe(0.003);
  expect([backend.requests[1].headers.authorization, model.requests[0].headers['x-api-key']]).toEqual([
    'Bearer hush',
    'key',
  ]);
  expect(await running.end('SIGTERM')).toBe(0);
  expect(readLines(join(directory, 'rows.jsonl'))[0]).toMatchObject({
    ...{ id: traceId(1), input: 'Why?', output: 'Because.', cost_usd: 0.003, tags: ['seen'], flags: [] },
  });
});

test('a convention that returns text for a token count gives no cost, and the warning names its reader', async () => {
  const spans = request([acmeCall(1, '1000'), acmeCall(2, 1000)]);
  const { rows, stderr } = await evaluateFiles({ plugins, prices: PRICES }, { 'spans.json': spans }, { others: FILES });
  expect(rows).toMatchObject([{ flags: ['unreadable'], cost_usd: null }, { cost_usd: 0.003 }]);
  expect(stderr).toContain('the reader "usage" of the convention acme returned a value of the wrong type');
});

test.each(['tags', 'documents', 'toolName'])(
  'a convention whose reader of %s throws costs only its own row',
  async (fact) => {
    const others = {
      'p.js': `export default { conventions: [{ type: 'odd', detect: /^acme/, read: { ${fact}: () => null.x } }] };`,
    };
    const spans = request([acmeCall(1, 1000), ...refundRun(2)]);
    const { rows } = await evaluateFiles({ plugins: ['./p.js'], prices: PRICES }, { 'spans.json': spans }, { others });
    expect(rows.map(({ flags }) => flags)).toEqual([['unreadable'], []]);
  },
);

test.each([
  ['its extension', { 'day.CHATLOG': 'Hi => Hello\r\n' }, []],
  ['--format', { 'day.txt': 'Hi => Hello\n' }, ['--format', 'chat_log']],
  ['its records', { 'day.jsonl': [{ chat: ['Hi', 'Hello'] }] }, []],
  ['its records inside a wrapper', { 'day.json': { data: [{ chat: ['Hi', 'Hello'] }] } }, []],
])('eval reads a format that is chosen by %s', async (_, files, flags) => {
  const { rows } = await evaluateFiles({ plugins }, files, { others: FILES, flags });
  expect(rows).toMatchObject([{ input: 'Hi', output: 'Hello' }]);
});

test('a slow evaluator scores, and references read their file in a format of a plug-in', async () => {
  const tickets = await startServer(({ url }) => ({ body: { status: url === '/T%201' ? 'closed' : 'open' } }));
  const processors = { references: { path: 'keys.chatlog' }, ticket_closed: { endpoint: tickets.url } };
  const runs = [{ case_id: 'T 1', input: 'Hi' }, { case_id: 'T2', input: 'Bye' }, { input: 'Hm' }];
  const others = { ...FILES, 'keys.chatlog': 'Hi => Hello' };
  const { rows, scores } = await evaluateFiles({ plugins, processors }, { 'runs.jsonl': runs }, { others });
  expect(scores.sort((a, b) => a.row_id.localeCompare(b.row_id)).map(({ passed }) => passed)).toEqual([
    true,
    false,
    null,
  ]);
  expect(rows[0].expected).toMatchObject({ output: 'Hello' });
});

const project = (max) =>
  directoryWith({
    ...FILES,
    'evalcol.yaml': { plugins, processors: { max_calls: { max, threshold: 1 } } },
    'golden.chatlog': 'Hi => Hello',
    'agent.js': "export default () => 'Hello';",
  });

test('validate checks the settings of a plug-in, and reads files in its format', async () => {
  expect(await evalcol(['validate', 'golden.chatlog'], { cwd: project(1) })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('0 invalid'),
  });
  expect(await evalcol(['validate'], { cwd: project(-1) })).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('processors.max_calls.max: expected more than 0'),
  });
});

test("schema has the types of the config's plug-ins", async () => {
  const { properties, definitions } = JSON.parse((await evalcol(['schema'], { cwd: project(1) })).stdout);
  expect(Object.keys(definitions['processors.max_calls'].properties)).toEqual(expect.arrayContaining(['max', 'when']));
  expect(Object.keys(definitions['exporters.score_api'].properties)).toEqual(
    expect.arrayContaining(['token', 'retry']),
  );
  expect(JSON.stringify(properties.judges)).toContain('"acme"');
});

test('experiment and evaluate() read examples in a format of a plug-in, and score with its evaluator', async () => {
  const cwd = project(1);
  await evalcol(['experiment', 'golden.chatlog', '--module', 'agent.js', '--out', 'out'], { cwd });
  expect(readLines(join(cwd, 'out/scores.jsonl'))).toMatchObject([{ name: 'max_calls' }]);

  const inline = { plugins: plugins.map((each) => join(cwd, each)), processors: { max_calls: {} } };
  for (const config of [join(cwd, 'evalcol.yaml'), inline]) {
    const { cases } = await evaluate(() => 'Hello', { data: join(cwd, 'golden.chatlog'), config });
    expect(cases.map(({ row, scores }) => [row.input, scores.map(({ name }) => name)])).toEqual([
      ['Hi', ['max_calls']],
    ]);
  }
});

test('the shipped example logs the one answer that is too long without its signature', async () => {
  const cwd = temporaryDirectory();
  cpSync(join(ROOT, 'examples/plugin'), cwd, { recursive: true });
  expect(await evalcol(['eval', 'runs.jsonl', '--export'], { cwd })).toMatchObject({ code: 0 });
  expect(readFileSync(join(cwd, 'failures.log'), 'utf8')).toBe('run-2 max_words: 14 words is over 12\n');
});
