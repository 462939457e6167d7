import { join } from 'node:path';
import { expect, test } from 'vitest';
import { formatFinding, loadConfig, parseConfig } from '../../src/index.js';
import { directoryWith } from '../support/files.js';
import { evalcol } from '../support/process.js';

const evaluator = (type) => `
  import { defineEvaluator, z } from 'evalcol';
  const check = defineEvaluator({ type: '${type}', config: z.strictObject({}), evaluate: () => ({ value: true }) });
  export default { processors: [check] };`;

/** The plug-in under test is on line 3, after one that works. */
async function load(specifier, files) {
  const config = `plugins:\n  - ./first.js\n  - "${specifier}"\nprocessors:\n  mine:\n`;
  const directory = directoryWith({ 'evalcol.yaml': config, 'first.js': evaluator('first'), ...files });
  const { config: loaded, findings } = await loadConfig(join(directory, 'evalcol.yaml'), { offline: true });
  return { loaded, said: findings.map(formatFinding).map((each) => each.replace(`${directory}/`, '')) };
}

const packaged = (manifest) => ({
  'node_modules/@acme/checks/package.json': { name: '@acme/checks', type: 'module', ...manifest },
  'node_modules/@acme/checks/main.js': evaluator('mine'),
});

test.each([
  ['a JavaScript file', './mine.js', { 'mine.js': evaluator('mine') }],
  ['a path with no ./ and a space in it', 'my checks/mine.mjs', { 'my checks/mine.mjs': evaluator('mine') }],
  [
    'a file with a byte order mark and CRLF',
    './mine.js',
    { 'mine.js': `\ufeff${evaluator('mine').replaceAll('\n', '\r\n')}` },
  ],
  ['a TypeScript file', './mine.ts', { 'mine.ts': `${evaluator('mine')}\nexport type Unused = string;` }],
  [
    'a file that imports another',
    './mine.js',
    { 'mine.js': "export { default } from './inner.js';", 'inner.js': evaluator('mine') },
  ],
  [
    'a CommonJS file',
    './mine.cjs',
    {
      'mine.cjs': `const { z } = require('zod');
        module.exports = { processors: [{ type: 'mine', config: z.strictObject({}), create: () => (runs) => runs }] };`,
    },
  ],
  ['a package', '@acme/checks', packaged({ main: 'main.js' })],
  ['a package that can only be imported', '@acme/checks', packaged({ exports: { import: './main.js' } })],
])('a plug-in loads from %s', async (_, specifier, files) => {
  const { loaded, said } = await load(specifier, files);
  expect(said).toEqual([]);
  expect(loaded.pipelines[0].processors).toEqual(['mine']);
});

const convention = (fields) => `{ type: 'acme', detect: /^acme/, read: {}, ${fields} }`;

test.each([
  ['is missing', undefined, 'there is no such file or installed package'],
  ['throws', "throw new RangeError('no licence');", 'it failed to load. RangeError: no licence at '],
  ['has an async evaluator', evaluator('mine').replace('evaluate: ', 'evaluate: async '), 'use defineSlowEvaluator'],
  ['has a setting that evalcol adds', evaluator('mine').replace('({})', '({ threshold: z.int() })'), '"threshold"'],
  [
    'has an exporter with a setting that evalcol adds',
    "import { z } from 'zod'; export default { exporters: [{ type: 'x', config: z.object({ retry: z.int() }), create() {} }] };",
    'evalcol adds a setting named "retry" itself',
  ],
  ['has a syntax error', 'export default {', 'it failed to load. '],
  ['imports a package that is missing', "import 'left-pad-9'; export default {};", 'left-pad-9'],
  ['repeats a built-in type', evaluator('pii'), 'already a type "pii" among the processors'],
  ["repeats another plug-in's type", evaluator('first'), 'already a type "first" among the processors'],
  ['repeats a provider', "export default { judges: [{ type: 'openai', request() {}, read() {} }] };", '"openai"'],
  ['repeats a format', "export default { formats: [{ type: 'csv', read() {} }] };", '"csv" among the formats'],
  ['exports nothing', 'export default {};', 'it has no definitions'],
  ['misspells a list', 'export default { evaluators: [] };', 'evaluators'],
  ['has a definition in place of a list', 'export default { processors: {} };', 'processors: expected a list'],
  ['has no schema', "export default { exporters: [{ type: 'x', create() {} }] };", 'exporters.0.config: expected z.'],
  ['has a type that no config can name', evaluator('a/b'), 'processors.0.type: expected a lower-case name'],
  ['has a global pattern', `export default { conventions: [${convention('detect: /a/g')}] };`, 'the g and y flags'],
  ['reads an unknown fact', `export default { conventions: [${convention('read: { tokens() {} }')}] };`, '"tokens"'],
])("a plug-in that %s gets one message, with the config's line", async (_, source, cause) => {
  const { loaded, said } = await load('./mine.js', source ? { 'mine.js': source } : {});
  expect(loaded).toBeUndefined();
  expect(said).toEqual([expect.stringMatching(/^evalcol\.yaml:3:5 plugins\.1: "\.\/mine\.js": /)]);
  expect(said[0]).toContain(cause);
});

test('eval --export stops when an exporter selects no list', async () => {
  const cwd = directoryWith({
    'evalcol.yaml': { plugins: ['./mine.js'], processors: { pii: {} }, exporters: { mine: {} } },
    'mine.js': `import { z } from 'zod';
      export default { exporters: [{ type: 'mine', config: z.object({}), create: () => ({ async select() {}, send() {} }) }] };`,
    'rows.jsonl': [{ id: 'a', output: 'Hi' }],
  });
  expect(await evalcol(['eval', 'rows.jsonl', '--export'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Exporter mine failed on row a: select must return a list'),
  });
});

test('parseConfig, which is synchronous, does not ignore plug-ins', () => {
  const { config, findings } = parseConfig('plugins: [./mine.js]', 'evalcol.yaml', { offline: true });
  expect([config, findings.map(({ message }) => message)]).toEqual([
    undefined,
    [expect.stringContaining('loadConfig')],
  ]);
});

test.each([
  [
    'throws in create',
    "throw new Error('no table')",
    'evalcol.yaml:1:11 plugins.0: processors.mine could not be created. Error: no table',
  ],
  ['creates nothing', '', 'evalcol.yaml:1:11 plugins.0: processors.mine could not be created. create must return'],
  ['throws on a row', "return map(() => JSON.parse('{'))", 'Processor mine failed on row a: SyntaxError'],
])('eval stops, and passes no gate, when a transform %s', async (_, body, said) => {
  const cwd = directoryWith({
    'evalcol.yaml': 'plugins: [./mine.js]\nprocessors:\n  mine:\n  no_errors: { threshold: 1 }\n',
    'mine.js': `import { z } from 'zod'; import { map } from 'rxjs';
      export default { processors: [{ type: 'mine', config: z.strictObject({}), create() { ${body} } }] };`,
    'rows.jsonl': [{ id: 'a', output: 'Hi' }],
  });
  const { code, stderr } = await evalcol(['eval', 'rows.jsonl', '--gate'], { cwd });
  expect([code, stderr.slice(0, said.length)]).toEqual([2, said]);
});
