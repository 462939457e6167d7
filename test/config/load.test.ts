import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatFinding, loadConfig, parseConfig } from '../../src/index.js';
import { temporaryDirectory } from '../support/files.js';

const ENDS = 'receivers: { otlp: }\nexporters: { console: }\n';
const parse = (text, environment = {}) => parseConfig(text, 'evalcol.yaml', { environment });
const findings = (text, environment) => parse(text, environment).findings.map(formatFinding);
const settingsOf = ({ config }, id) =>
  [...config.receivers, ...config.processors, ...config.exporters].find((each) => each.id === id).config;

test('bare keys take safe defaults', () => {
  const loaded = parse(ENDS);
  expect(loaded.findings).toEqual([]);
  expect(settingsOf(loaded, 'otlp')).toEqual({
    protocols: { http: { endpoint: { host: 'localhost', port: 4318 } } },
    max_request_size: 64 * 2 ** 20,
  });
  expect(loaded.config.service.assembly).toMatchObject({
    quiet: 6000,
    rootless_quiet: 300_000,
    tool_quiet: 1_800_000,
    max_age: 3_600_000,
    remember: 3_600_000,
  });
});

test('every mistake is reported at once, at its line and column, with the fix', () => {
  const text = `receivers:
  otlp:
    protocols:
      http: { endpoint: "http://localhost:4318" }
processors:
  cots: { max_usd: 1 }
  cost: { max_usd: $5, sample: 5 }
  latency: { max: 30, levl: span }
  pii: { when: 'servce == "shop"' }
exporters:
  jsonl: { records: row }
service:
  pipelines:
    main: { processors: [cots, cost, latency, pii], exporters: [jsnol] }
exporter: {}
`;
  expect(parse(text).config).toBeUndefined();
  expect(findings(text)).toEqual([
    'evalcol.yaml:4:25 receivers.otlp.protocols.http.endpoint: expected host:port with no scheme or path, such as "localhost:4318" or "0.0.0.0:4318"',
    'evalcol.yaml:6:3 processors: unknown processor type "cots". Did you mean "cost"?',
    'evalcol.yaml:7:20 processors.cost.max_usd: expected a number, such as 0.25 (no unit, and a point for decimals)',
    'evalcol.yaml:7:32 processors.cost.sample: expected a fraction from 0 to 1, such as 0.05 for 5%',
    'evalcol.yaml:8:19 processors.latency.max: expected a duration with its unit, such as 300ms, 30s, 5m, 1h or 1d',
    'evalcol.yaml:8:23 processors.latency: unknown key "levl". Did you mean "level"?',
    'evalcol.yaml:9:16 processors.pii.when: unknown field "servce". Did you mean "service"?',
    'evalcol.yaml:11:3 warning: exporters.jsonl: no pipeline uses this. Add it to one under service.pipelines, or remove it',
    'evalcol.yaml:11:21 exporters.jsonl.records: unknown value. Did you mean "rows"?',
    'evalcol.yaml:14:65 service.pipelines.main.exporters.0: exporter "jsnol" is not defined. Did you mean "jsonl"?',
    'evalcol.yaml:15:1 unknown key "exporter". Did you mean "exporters"?',
  ]);
});

test.each([
  ['processors:\n\tpii:', /:4:1 a tab is used/],
  ['processors:\n  pii:\n  pii:', /:5:3 this key is already used/],
  ['processors:\n  - pii', /expected a map from type to settings/],
  ['processors:\n  cost: { max_usd:1 }', /write "max_usd: value"/],
  ['processors:\n  cost: { max_usd: ${env:LIMIT} }', /put quotes around "\$\{env:NAME\}"/],
  ['processors:\n  pii:\n    when: “error”', /typographic quotes/],
  ['processors:\n  pii:\n    when: !error', /starts with "!" needs quotes/],
  ['processors:\n  pii: { when: llm_calls }', /gives a int|not true or false/],
  ['processors:\n  pii: { when: "usage.input > 5" }', /unknown field "input". Did you mean "input_tokens"/],
  [`processors:\n  pii: { when: 'input.matches("(?=a)")' }`, /not valid CEL/],
  ['processors:\n  pii/check:\n  cost/check:', /both make scores named "check"/],
  ['processors:\n  normalize/a:\n  normalize/b:', /a pipeline has one normalize/],
  ['prices:\n  mine: { output_per_mtok: 1 }', /prices.mine: .* need input_per_mtok/],
  ['service: { admin: { endpoint: "localhost:4318" } }', /uses the same address/],
  ['service: { assembly: { root_when: "nme == 1" } }', /Did you mean "name"/],
  ['service: { pipelines: { a: { exporters: [console, console] } } }', /listed twice/],
  ['---\nprocessors:', /more than one YAML document/],
])('%j is one mistake that names its cause', (text, cause) => {
  expect(findings(ENDS + text)).toEqual([expect.stringMatching(cause)]);
});

test('two exporters cannot share a file, and a certificate must exist', () => {
  const text = `receivers: { otlp: { protocols: { http: { tls: { cert_file: no.pem, key_file: package.json } } } } }
exporters: { jsonl/a: { path: out.jsonl }, jsonl/b: { path: ./out.jsonl } }`;
  expect(findings(text)).toEqual([
    expect.stringContaining('cert_file: cannot read this file (ENOENT)'),
    expect.stringContaining('exporters.jsonl/a.path uses the same file'),
  ]);
});

describe('the environment', () => {
  const withToken = (value) => `receivers:\n  otlp:\n    auth:\n      bearer_token: ${value}\nexporters: { console: }`;
  const tokenOf = (loaded) => settingsOf(loaded, 'otlp').auth.bearer_token.reveal();

  test('gives a string exactly, whatever it looks like', () => {
    const tricky = fc.constantFrom(
      '007',
      '1e3',
      'true',
      'null',
      '~',
      'a: b',
      '#x',
      ' pad ',
      '${env:HOME}',
      '$&',
      'a\nb',
    );
    fc.assert(
      fc.property(fc.oneof(tricky, fc.string({ minLength: 1, unit: 'grapheme' })), (TOKEN) => {
        expect(tokenOf(parse(withToken('${env:TOKEN}'), { TOKEN }))).toBe(TOKEN);
      }),
    );
  });

  test.each([
    ['007', '007'],
    ['1e3', '1e3'],
    ['a-${env:SET}-b', 'a-x-b'],
    ['${env:UNSET:-fallback}', 'fallback'],
    ['${env:EMPTY:-fallback}', 'fallback'],
    ['$${env:SET}', '${env:SET}'],
    ['pa$$word', 'pa$$word'],
  ])('%s is the text %s', (written, text) => {
    expect(tokenOf(parse(withToken(written), { SET: 'x', EMPTY: '' }))).toBe(text);
  });

  test('gives a number or a boolean where the setting wants one', () => {
    const text = `${ENDS}processors: { cost: { max_usd: "\${env:MAX}" }, no_errors: { strict: "\${env:ON:-true}" } }`;
    const loaded = parse(text, { MAX: '0.5' });
    expect([settingsOf(loaded, 'cost').max_usd, settingsOf(loaded, 'no_errors').strict]).toEqual([0.5, true]);
  });

  test.each([
    ['${env:TOKEN}', {}, /:4:21 .*TOKEN is not set/],
    ['${env:TOKEN}', { TOKEN: '' }, /the secret is empty/],
    ['${TOKEN}', { TOKEN: 'x' }, /is written \$\{env:NAME\}/],
  ])('%s with %j is a mistake', (written, environment, cause) => {
    expect(findings(withToken(written), environment)).toEqual([expect.stringMatching(cause)]);
  });

  test('a secret shows neither in the config nor in a message about a mistake', () => {
    const SECRET = 'hunter2-hunter2';
    const { config } = parse(withToken('${env:SECRET}'), { SECRET });
    const token = config.receivers[0].config.auth.bearer_token;
    const mistakes = [
      withToken(`"${SECRET}`),
      withToken(`${SECRET}: x`),
      withToken(`*${SECRET}`),
      withToken(`[${SECRET}]`),
      `receivers: { otlp: { auth: { bearer_token:${SECRET} } } }`,
      `receivers: { otlp: { auth: "\${env:SECRET}", max_request_size: "\${env:SECRET}" } }`,
    ].map((text) => findings(text, { SECRET }));
    for (const each of mistakes) expect(each).not.toEqual([]);
    expect([inspect(config, { depth: 9 }), JSON.stringify(token), `${token}`, mistakes].join()).not.toContain(
      'hunter2',
    );
  });
});

describe('a file', () => {
  const text = `${ENDS}processors:\n  latency:\n    max: 1m30s # généreux\n`;
  const load = (bytes) => {
    const file = join(temporaryDirectory(), 'evalcol.yaml');
    writeFileSync(file, bytes);
    return loadConfig(file);
  };

  test('saved with a byte-order mark and CRLF reads the same', async () => {
    expect(settingsOf(await load(`\ufeff${text.replaceAll('\n', '\r\n')}`), 'latency').max).toBe(90_000);
  });

  test.each(['utf16le', 'latin1'])('saved as %s is refused by name', async (encoding) => {
    await expect(load(Buffer.from(text, encoding))).rejects.toThrow('Save it as UTF-8');
  });

  test('that is empty or absent is named', async () => {
    expect((await load('# nothing yet\n')).findings).toMatchObject([{ message: expect.stringContaining('is empty') }]);
    await expect(loadConfig('absent.yaml')).rejects.toThrow('Cannot read absent.yaml: there is no such file');
  });

  test('is what its paths are relative to', () => {
    expect(parseConfig(ENDS, 'deploy/evalcol.yaml').config.resolvePath('out.jsonl')).toBe(resolve('deploy/out.jsonl'));
  });
});

test('a file with lone carriage returns reads as one with newlines', () => {
  const { config } = parseConfig('# Checks\rprocessors:\r  pii:\r', 'old.yaml');
  expect(config.pipelines[0].processors).toEqual(['pii']);
});

test('a file pasted with its Markdown fence gets one message that says so', () => {
  const { findings } = parseConfig('```yaml\nprocessors:\n  pii:\n```\n', 'pasted.yaml');
  expect(findings).toMatchObject([{ line: 1, message: expect.stringContaining('Markdown fence') }]);
});
