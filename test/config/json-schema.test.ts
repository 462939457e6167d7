import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { configJsonSchema } from '../../src/config/json-schema.js';
import { builtIn } from '../../src/index.js';
import { CONFIGS, read } from '../deploy/shipped.js';
import { mistakesInExample } from '../support/config.js';
import { ROOT } from '../support/files.js';
import { evalcol } from '../support/process.js';

const schema = configJsonSchema();
const check = new Ajv({ strictTypes: false, strictTuples: false, validateFormats: false }).compile(schema);
const errorsIn = (config) => (check(config) ? [] : check.errors);

const pages = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'));
// The shipped schema does not have the types that a plug-in adds.
const snippets = ['README.md', ...pages.map((name) => `docs/${name}`)].flatMap((page) =>
  [...read(page).matchAll(/^```yaml\n(?!plugins:)(.*?)^```/gms)].map(([, text]) => [page, text]),
);
const components = ['receivers', 'processors', 'exporters'].flatMap((section) =>
  builtIn[section].map(({ type, examples }) => [type, section, examples]),
);

const asVariables = (value) => {
  if (value === null || typeof value !== 'object') return '${env:VALUE:-x}';
  if (Array.isArray(value)) return value.map(asVariables);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, asVariables(each)]));
};

test('the shipped schema is current: if not, run `npm run docs`', async () => {
  expect(JSON.parse(read('config/evalcol.schema.json'))).toEqual(schema);
  expect(JSON.parse((await evalcol(['schema'])).stdout)).toEqual(schema);
});

test.each([...Object.entries(CONFIGS).filter(([, text]) => !text.startsWith('plugins:')), ...snippets])(
  'it accepts %s (%#)',
  (_, text) => {
    expect(errorsIn(parse(text))).toEqual([]);
  },
);

test.each(components)('%s: named or not, and with a variable in each scalar', (type, section, examples) => {
  for (const example of examples) {
    expect(errorsIn({ [section]: { [type]: example, [`${type}/other`]: asVariables(example) } })).toEqual([]);
    expect(errorsIn({ [section]: { [`${type}/other`]: { ...example, no_such_key: 1 } } })).not.toEqual([]);
  }
});

test.each([
  'receivers: { otlp: { protocols: { http: , grpc: } } }',
  'receivers: { otlp: { auth: { bearer_token: 7 } } }',
  'processors: { pii: , tool_call: { allowed_tools: lookup } }',
  'processors: { tool_call: { expected_tool_calls: [lookup, { tool: refund, args: { id: 1 } }] } }',
  `processors: { state_diff: { assertions: [{ diff_type: changed, entity: orders, expected_changes: { status: paid, total: { to: { gt: 0 } } } }] } }`,
  `processors: { state_diff: { aggregates: [{ fn: count, op: between, value: { min: 1, max: 2 } }] } }`,
  'exporters: { langfuse: { public_key: } }',
  'service: { storage: , assembly: { quiet: 0 } }',
  'service: { pipelines: { main: { processors: no_errors, exporters: } } }',
  'service:',
  'prices:',
])('it accepts, as validate does, %s', (text) => {
  expect([mistakesInExample(parse(text)), errorsIn(parse(text))]).toEqual([[], []]);
});

test.each([
  'procesors: {}',
  'processors: { cots: }',
  'processors: { costs/strict: { max_usd: 1 } }',
  'processors: { cost: { max_used: 1 } }',
  'processors: { cost: { max_usd: cheap } }',
  'processors: { cost: { max_usd: "${MAX_USD}" } }',
  'processors: { latency: { max: 30 } }',
  'processors: { pii: { level: run } }',
  'receivers: { otlp: { protocols: { http: { endpont: "localhost:1" } } } }',
  'exporters: { webhook: }',
  'judges: { main: { provider: mock, modle: x } }',
  'prices: { mine: { input_per_mtok: 1, output_per_tok: 1 } }',
  'service: { assembly: { quite: 1s } }',
  'service: { pipelines: { main: { exporter: [] } } }',
])('it refuses, as validate does, %s', (text) => {
  expect(mistakesInExample(parse(text))).not.toEqual([]);
  expect(errorsIn(parse(text))).not.toEqual([]);
});

test('an editor finds each type to offer, and what its settings mean', () => {
  expect(Object.keys(schema.properties.processors.properties)).toEqual(builtIn.processors.map(({ type }) => type));
  expect(schema.definitions['exporters.jsonl'].properties.records).toMatchObject({
    description: expect.stringContaining('What to write'),
    default: 'scores',
  });
});
