import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { withParseContext } from '../src/component/parse-context.js';
import { builtIn, makeRow } from '../src/index.js';
import { mistakesInExample } from './support/config.js';
import { EXAMPLE_FILES, ROOT } from './support/files.js';

/** A folder may import only from those on earlier lines. */
const LAYERS = [
  ['lib'],
  ['model'],
  ['component'],
  ['otlp', 'store', 'payloads', 'pricing', 'cel', 'http'],
  ['nats', 'datasets', 'user-code', 'judges', 'state-diff', 'normalize', 'delivery'],
  ['platforms', 'databases'],
  ['evaluators'],
  ['receivers', 'processors', 'exporters'],
  ['config'],
  ['pipelines'],
  ['history', 'budgets'],
  ['service'],
  ['offline'],
  ['admin'],
  ['cli', 'index.ts'],
];

test('imports point one way', () => {
  const source = join(ROOT, 'src');
  const folderOf = (path) => relative(source, path).split(sep)[0];
  const layerOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));
  const files = readdirSync(source, { recursive: true }).filter((name) => name.endsWith('.ts'));
  const imports = files.flatMap((name) =>
    [...readFileSync(join(source, name), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g)].map(([, path]) => ({
      name,
      from: folderOf(join(source, name)),
      to: folderOf(join(source, dirname(name), path)),
    })),
  );
  expect(readdirSync(source).sort()).toEqual(LAYERS.flat().sort());
  expect(imports.length).toBeGreaterThan(files.length);
  expect(imports.filter(({ from, to }) => from !== to && layerOf(to) >= layerOf(from))).toEqual([]);
});

/** These paths may call the native JSON functions, because no number from users' data passes through the calls. */
const NATIVE_JSON = {
  'the exact functions themselves': ['lib/exact-json.ts'],
  'OTLP/JSON, which writes long integers as text': [
    ...['otlp/', 'exporters/channels/spans.ts', 'exporters/channels/otlp-post.ts', 'offline/experiment/trial.ts'],
    'service/scoring/trace-batcher.ts',
  ],
  "evalcol's own records": [
    ...[
      'store/state.ts',
      'store/tables.ts',
      'store/migrations/',
      'store/record-format.ts',
      'nats/stream.ts',
      'service/lanes/lane-queue.ts',
    ],
    ...['delivery/outbox.ts', 'delivery/dead-letters.ts', 'admin/admin-file.ts', 'user-code/module.ts'],
    ...['exporters/console.ts', 'judges/providers/mock.ts', 'judges/scale.ts', 'processors/references/sources.ts'],
    ...['budgets/shares.ts', 'cli/prices', 'pricing/catalogue-'],
    ...['cli/demo/', 'cli/host.ts', 'cli/outbox.ts', 'cli/integrate.ts', 'cli/commands/setup.ts'],
  ],
  'only text': [
    ...['history/search.ts', 'receivers/otlp/http.ts', 'lib/json-scanner.ts', 'cel/missing-values.ts'],
    ...['datasets/files/csv.ts', 'cli/init.ts', 'evaluators/judged/prompt.ts', 'normalize/hints.ts'],
    'offline/calibrate/labels.ts',
  ],
};

test("users' data goes through parseExactly and stringifyJson, which keep every digit of an integer", () => {
  const source = join(ROOT, 'src');
  const allowed = Object.values(NATIVE_JSON).flat();
  const callers = readdirSync(source, { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .filter((name) => /JSON\.(parse|stringify)\b(?!`)|\.json\(\)/.test(readFileSync(join(source, name), 'utf8')))
    .map((name) => name.replaceAll(sep, '/'));
  expect(callers.filter((name) => !allowed.some((path) => name.startsWith(path)))).toEqual([]);
  expect(allowed.filter((path) => !callers.some((name) => name.startsWith(path)))).toEqual([]);
});

const components = ['receivers', 'processors', 'exporters'].flatMap((section) =>
  builtIn[section].map((each) => [each.type, section, each]),
);

describe.each(components)('%s', (type, section, definition) => {
  const errorsWith = (settings) => mistakesInExample({ [section]: { [type]: settings } });

  test('has examples, and they are valid', () => {
    expect(definition.examples).not.toEqual([]);
    expect(definition.examples.flatMap(errorsWith)).toEqual([]);
  });

  test('refuses a key that it does not know', () => {
    expect(errorsWith({ ...definition.examples[0], no_such_key: 1 })).toHaveLength(1);
  });
});

test.each(['no_errors', 'pii', 'cost', 'latency', 'tool_call', 'task_completion', 'injection'])(
  '%s leaves the messages of a trace unbuilt',
  (type) => {
    const evaluator = builtIn.processors.find((each) => each.type === type);
    const row = makeRow({ trace_id: 'a', output: 'Hi', cost_usd: 0, latency_ms: 1 });
    const build = vi.fn(() => []);
    Object.defineProperty(row, 'messages', { get: build });
    expect([evaluator.evaluate(row, evaluator.examples[0]), build.mock.calls]).toMatchObject([
      { value: expect.anything() },
      [],
    ]);
  },
);

test.each(builtIn.processors.filter((each) => typeof each === 'function').map((each) => [each.type, each]))(
  '%s does not pass a row of which nothing is known',
  (_, evaluator) => {
    const { level: __, ...settings } = evaluator.examples[0];
    const row = makeRow({ flags: ['missing_root', 'incomplete', 'no_content'] });
    expect(withParseContext({ directory: EXAMPLE_FILES }, () => evaluator.evaluate(row, settings))).toEqual({
      skipped: expect.any(String),
    });
  },
);
