import { cpSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { CONFIGS, startShipped } from '../deploy/shipped.js';
import { ROOT, readLines, temporaryDirectory } from '../support/files.js';
import { execute } from '../support/process.js';
import { chatReply, startServer } from '../support/servers.js';

function copyOf(example) {
  const directory = temporaryDirectory();
  const filter = (path) => !['node_modules', '.venv'].includes(basename(path));
  cpSync(join(ROOT, 'examples', example), directory, { recursive: true, filter });
  return directory;
}

const expectSuccess = ({ code, stderr }) => expect(code, stderr).toBe(0);

/** Runs an agent against the starter config: with its scripted model, and then with a key, against a local server. */
async function expectScores(runAgent) {
  const config = parse(CONFIGS['config/local.yaml']);
  config.exporters['jsonl/rows'] = { path: 'rows.jsonl', records: 'rows' };
  const service = await startShipped(JSON.stringify(config));
  const model = await startServer(() => ({
    headers: { 'content-type': 'application/json' },
    body: { ...chatReply('Hello.', { role: 'assistant' }).body, model: 'gpt-4o-mini' },
  }));
  const endpoints = { OTEL_EXPORTER_OTLP_ENDPOINT: service.urls.http, OPENAI_BASE_URL: `${model.url}/v1` };
  expectSuccess(await runAgent([], { ...endpoints, OPENAI_API_KEY: '' }));
  expectSuccess(await runAgent(['Hi'], { ...endpoints, OPENAI_API_KEY: 'test-key' }));
  expect(model.requests).toMatchObject([
    { url: '/v1/chat/completions', headers: { authorization: 'Bearer test-key' } },
  ]);

  const written = (name) => readLines(join(service.directory, `${name}.jsonl`));
  await vi.waitFor(() => expect([written('rows').length, written('scores').length]).toEqual([3, 12]), 30_000);
  const rowFor = (question) => written('rows').find(({ input }) => input === question);
  expect(rowFor('Where is order A-100?')).toMatchObject({
    service: 'support-agent',
    output: 'Your order was shipped on Monday.',
    tool_calls: [{ name: 'lookup_order', arguments: { order_id: 'A-100' }, result: 'shipped on Monday' }],
    llm_calls: 2,
    usage: { input_tokens: 300, output_tokens: 40 },
    cost_usd: expect.any(Number),
    flags: [],
  });
  expect(rowFor('Hi')).toMatchObject({ output: 'Hello.', llm_calls: 1 });
  expect(written('scores').filter(({ passed }) => passed === false)).toMatchObject([
    { name: 'pii', trace_id: rowFor('How did I pay for A-101?').trace_id },
  ]);
}

test('the TypeScript agent is scored', async () => {
  const cwd = copyOf('typescript-agent');
  expectSuccess(await execute('npm', ['install', '--no-audit', '--no-fund', '--prefer-offline'], { cwd }));
  await expectScores((questions, env) => execute('npm', ['start', '--', ...questions], { cwd, env }));
});

test('the Python agent is scored', async () => {
  const cwd = copyOf('python-agent');
  const python = join(cwd, '.venv/bin/python');
  expectSuccess(await execute('python3', ['-m', 'venv', '.venv'], { cwd }));
  expectSuccess(await execute(python, ['-m', 'pip', 'install', '--quiet', '-r', 'requirements.txt'], { cwd }));
  await expectScores((questions, env) => execute(python, ['agent.py', ...questions], { cwd, env }));
});
