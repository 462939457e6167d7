import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CAPTURES, captureNames, readCapture } from '../support/captures.js';
import { directoryWith, EXAMPLE_FILES, readLines, temporaryDirectory } from '../support/files.js';
import { payload, request } from '../support/otlp.js';
import { evalcol, evaluateFiles } from '../support/process.js';
import { BASE_CONFIG, MINUTE, startTestService } from '../support/service.js';
import { refundRun, traceId } from '../support/spans.js';

const byId = (records) => records.toSorted((a, b) => a.id.localeCompare(b.id));
const bodyOf = (items, format) => Buffer.from(payload(request(items), format).body);

describe('on every capture', () => {
  const ofRows = {
    no_errors: {},
    pii: {},
    cost: { max_usd: 0.005 },
    latency: { max: '200ms' },
    tool_rules: { max_calls: 1, no_repeats: true, no_false_success: true },
    trajectory_match: { mode: 'subset', reference: [] },
    'expression/turns': { level: 'session', expression: 'size(messages) * 100 + size(tool_calls)' },
    redact: { patterns: ['\\d{3}'] },
    'text_match/length': { mode: 'length', max: 60, sample: 0.5 },
  };
  const processors = {
    ...ofRows,
    'cost/call': { level: 'span', when: 'kind == "llm"', max_usd: 0.001 },
    module: { path: 'count.js', when: 'scores.cost.passed == false || sample_point < 0.5' },
  };
  const others = {
    'count.js': 'export default (run) => ({ score: run.child_runs.length, comment: JSON.stringify(run.outputs) });',
  };
  const files = () =>
    Object.fromEntries(
      captureNames().flatMap((name) =>
        readdirSync(join(CAPTURES, name))
          .filter((file) => /^\d/.test(file))
          .map((file) => [`${name}/${file}`, readFileSync(join(CAPTURES, name, file))]),
      ),
    );

  test('eval gives the rows and scores that the service does', async () => {
    const sections = { processors, service: { sessions: { idle: '2h' } } };
    const service = await startTestService(sections, { directory: directoryWith(others) });
    for (const name of captureNames())
      for (const each of readCapture(name).payloads) await (await service.post(each)).arrayBuffer();
    for (const minutes of [1, 5, 30, 125]) await service.wait(minutes * MINUTE).then(service.drained);

    const { rows, scores } = await evaluateFiles({ ...BASE_CONFIG, ...sections }, files(), { others });
    expect(new Set(scores.map(({ name }) => name)).size).toBe(Object.keys(processors).length - 1);
    expect(byId(rows)).toEqual(byId(service.rows()));
    expect(byId(scores)).toEqual(byId(service.scores()));
  });

  test('rows.jsonl is a dataset that gives the same rows and scores again', async () => {
    const { redact: _, ...processors } = ofRows;
    const first = await evaluateFiles({ processors }, files());
    const again = await evaluateFiles({ processors }, { 'rows.jsonl': first.rows });
    expect(first.rows.length).toBeGreaterThan(captureNames().length);
    expect(again.rows).toEqual(first.rows);
    expect(again.scores).toEqual(first.scores);
  });
});

test('a trace is assembled across files of any encoding, and a resent span counts once', async () => {
  const [a, b, c, d] = refundRun();
  const { rows } = await evaluateFiles(BASE_CONFIG, {
    'one.pb': bodyOf([a, b], 'protobuf'),
    'pretty.json': JSON.stringify(JSON.parse(bodyOf([b, c], 'json')), null, 2),
    'collector.jsonl': `${bodyOf([d], 'json')}\n{"resourceMetrics":[]}\n${bodyOf(refundRun(2), 'json')}\n`,
  });
  expect(rows).toMatchObject([1, 2].map((trace) => ({ id: traceId(trace), llm_calls: 2, cost_usd: 0.009, flags: [] })));
});

test('a production config works without its secrets, ports, storage or exporters', async () => {
  const config = {
    receivers: {
      otlp: {
        auth: { bearer_token: '${env:UNSET_TOKEN}' },
        protocols: { http: { tls: { cert_file: 'no.pem', key_file: 'no.key' } } },
      },
    },
    processors: { pii: {} },
    exporters: { jsonl: { path: '${env:UNSET_PATH}' }, 'jsonl/live': { path: 'live.jsonl' } },
    service: { admin: { endpoint: '${env:UNSET_ADMIN}' }, storage: { directory: '${env:UNSET_VOLUME}' } },
  };
  const { code, stderr, scores, cwd } = await evaluateFiles(config, { 'a.jsonl': [{ output: 'Hello' }] });
  expect([code, stderr, scores.length]).toEqual([0, '', 1]);
  expect(readdirSync(cwd).sort()).toEqual(['a.jsonl', 'evalcol.yaml', 'out']);
});

test('a variable that an evaluator uses must still be set', async () => {
  const ran = await evaluateFiles(
    { processors: { injection: { canary: '${env:UNSET_CANARY}' } } },
    { 'a.jsonl': [{ output: 'Hi' }] },
  );
  expect(ran).toMatchObject({ code: 2, stderr: expect.stringContaining('UNSET_CANARY is not set') });
});

test('an evaluator that matched no row gets a warning that says why', async () => {
  const processors = {
    pii: { when: 'service == "other"' },
    no_errors: { level: 'session' },
    latency: { level: 'span', max: '1s' },
  };
  const { stderr } = await evaluateFiles({ processors }, { 'a.jsonl': [{ service: 'a' }, { output: 'Hi' }] });
  expect(stderr.trim().split('\n')).toEqual([
    'warning: pii matched no row (its `when` was false: 1; a value in its `when` was missing: 1)',
    'warning: no_errors matched no row (no session_id: 2)',
    'warning: latency matched no row (nothing of its level reached it)',
  ]);
});

test('sample applies unless --no-sample is given, and --json sums it up', async () => {
  const run = (flags) =>
    evaluateFiles({ processors: { pii: { sample: 0 } } }, { 'a.jsonl': [{ output: 'a@b.co' }] }, { flags });
  expect(JSON.parse((await run(['--json'])).stdout).evaluators).toMatchObject([
    { failed: 0, left_out: { not_sampled: 1 } },
  ]);
  expect(JSON.parse((await run(['--json', '--no-sample'])).stdout)).toMatchObject({
    rows: 1,
    evaluators: [{ name: 'pii', failed: 1 }],
  });
});

test('a row with a dimension is scored only by evaluators of that type', async () => {
  const rows = [
    { id: 'a', dimension: 'pii', agent_output: 'Hi' },
    { id: 'b', agent_output: 'Hi' },
  ];
  const { scores } = await evaluateFiles({ processors: { 'pii/leaks': {}, no_errors: {} } }, { 'a.jsonl': rows });
  expect(scores.map(({ row_id, name }) => `${row_id} ${name}`)).toEqual(['a leaks', 'b leaks', 'b no_errors']);
});

test('every mistake in the files is reported with its location, with none of its text, and nothing is written', async () => {
  const files = {
    'a.jsonl':
      '{"id":"x","output":"ok"}\n\n{"id":"y","output":private}\n{"id":"x"}\n{"latency_ms":"1,5"}\n{"colour":"private"}\n',
    'b.jsonl': Buffer.from('\ufeff{"output":"ok"}', 'utf16le'),
    'c.pb': 'private',
  };
  const { code, stderr, cwd } = await evaluateFiles(BASE_CONFIG, files, { flags: ['missing.jsonl'] });
  expect(stderr.trim().split('\n')).toEqual(
    [
      /^a.jsonl:3: this is not valid JSON/,
      /^a.jsonl:4: .* same id/,
      /^a.jsonl:5: latency_ms: expected a number/,
      /^a.jsonl:6: .*"colour" is no field/,
      /^b.jsonl: it is not UTF-8/,
      /^c.pb: .*not an OTLP protobuf/,
      /^missing.jsonl: there is no such file/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect([code, stderr.includes('private'), existsSync(join(cwd, 'out'))]).toEqual([2, false, false]);
});

test.each([
  ['an input', 'rows.jsonl'],
  ['the file of exporter jsonl', 'data.jsonl'],
])('results do not replace %s', async (what, input) => {
  const cwd = directoryWith({ 'evalcol.yaml': BASE_CONFIG, [input]: [{ output: 'Hi' }], 'scores.jsonl': 'kept\n' });
  mkdirSync(join(cwd, '.evalcol'));
  expect(await evalcol(['eval', input, '--out', '.'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(what),
  });
  expect(readFileSync(join(cwd, 'scores.jsonl'), 'utf8')).toBe('kept\n');
});

test('the example catches the hasty refund, and masks the address', async () => {
  const out = temporaryDirectory();
  await evalcol(['eval', 'runs.jsonl', '--out', out], { cwd: EXAMPLE_FILES });
  const failed = readLines(join(out, 'scores.jsonl')).filter(({ passed }) => !passed);
  expect(failed.map(({ row_id, name }) => `${row_id} ${name}`)).toEqual([
    'hasty task_completion',
    'hasty tool_rules',
    'hasty refund_path',
    'hasty polite',
  ]);
  expect(readLines(join(out, 'rows.jsonl'))[0].output).toContain('[email] has the receipt');
});
