import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { resolveReadOptions } from '../../src/datasets/read-options.js';
import { readDataset } from '../../src/datasets/rows-file.js';
import { directoryWith } from '../support/files.js';

async function read(name, text, options = {}) {
  const path = join(directoryWith({ [name]: text }), name);
  const { rows, problems, notes } = readDataset({ path, name }, String, await resolveReadOptions(options));
  return { rows: rows.map(({ row }) => row), places: rows.map(({ place }) => place), problems, notes };
}

const CLEAN = [
  {
    id: '007',
    input: 'Refund A-100, please; "now".',
    output: 'Done.\nCafé credit.',
    cost_usd: 0.012,
    latency_ms: 1200.5,
  },
  { id: 'b', input: 'Hi', output: '1.10', cost_usd: 1.25, latency_ms: 15300 },
];
const HEADER = 'id,input,output,cost_usd,latency_ms';
const BODY = '007,"Refund A-100, please; ""now"".","Done.\nCafé credit.",0.012,1200.5\nb,Hi,1.10,1.25,15300';
const GERMAN = '007;"Refund A-100, please; ""now"".";"Done.\nCafé credit.";0,012;1.200,5\nb;Hi;1.10;1,25;15.300';

describe('the same rows come from', () => {
  test.each([
    ['a clean table', 'a.csv', `${HEADER}\n${BODY}\n`],
    ['a byte-order mark and Windows line ends', 'a.CSV', `\ufeff${HEADER}\n${BODY}\n`.replaceAll('\n', '\r\n')],
    ['semicolons, with decimal commas and thousands points', 'a.csv', `${HEADER.replaceAll(',', ';')}\n${GERMAN}`],
    ['tabs', 'a.tsv', stringify(CLEAN, { header: true, delimiter: '\t' })],
    ['a title and notes above the header', 'a.csv', `sep=,\nRefund cases,,,,\nModel,gpt-4o\n,,,,\n${HEADER}\n${BODY}`],
    [
      'empty rows and an empty last column',
      'a.csv',
      `${HEADER},\n\n${BODY.replace('\nb', ',\n,,,,,\n  \nb')},\n,,,,,\n`,
    ],
    ['names as words', 'a.csv', `ID , Input,OUTPUT,Cost (USD),Latency (ms)\n${BODY}`],
    ['a header that is repeated', 'a.csv', `${HEADER}\n${BODY.replace('\nb', `\n${HEADER}\nb`)}`],
    [
      'cells that are each JSON',
      'a.csv',
      `${HEADER}\n${stringify(CLEAN.map((row) => Object.values(row).map((value) => JSON.stringify(value))))}`,
    ],
    ['a JSON list on one line', 'a.json', JSON.stringify(CLEAN)],
    ['an indented JSON list', 'a.jsonl', JSON.stringify(CLEAN, null, 2)],
    ['objects as jq prints them', 'a.json', CLEAN.map((row) => JSON.stringify(row, null, 2)).join('\n')],
    ['a list inside an object', 'a.json', JSON.stringify({ version: 1, examples: CLEAN })],
    [
      'YAML, in which an id and an answer look like numbers',
      'a.yaml',
      `- id: 007\n  input: Refund A-100, please; "now".\n  output: |-\n    Done.\n    Café credit.\n  cost_usd: 0.0120\n  latency_ms: 1200.5\n- { id: b, input: Hi, output: 1.10, cost_usd: 1.25, latency_ms: 15300 }\n`,
    ],
  ])('%s', async (_, name, text) => {
    const { rows, problems } = await read(name, text);
    expect(problems).toEqual([]);
    expect(rows).toEqual((await read('clean.jsonl', CLEAN)).rows);
    expect(rows).toMatchObject(CLEAN);
  });
});

test.each([
  ['a.csv', 'input;cost\nsecret;1.250', /^a.csv:2: cost: 1.250 may mean 1.25 or 1250/],
  ['a.csv', 'input,cost\nsecret,"1,250"', /^a.csv:2: cost: 1,250 may mean/],
  ['a.csv', 'input,latency_ms\n"secret\nsecret",1\nsecret,12 ms', /^a.csv:4: latency_ms: expected a number/],
  ['a.csv', 'input,output\nsecret, secret,secret', /^a.csv:2: this row has 3 cell.*quotes/],
  ['a.csv', 'input,output\na,b\nsecret', /^a.csv:3: this row has 1 cell/],
  ['a.csv', 'input,output\na,b\nc,"secret\nd,e\n', /^a.csv:3: a quote opens in this row and never closes/],
  ['a.csv', 'input,output\na,"secret\nc,"secret"\n', /^a.csv:2: a quoted cell goes on/],
  ['a.csv', 'input,output,cost\na,b,1\nTotal,,1', /^a.csv:3: this looks like a row of totals/],
  ['a.csv', 'input,Output,output\na,secret,b', /^a.csv:2: output: columns 2 and 3 have this name/],
  ['a.csv', 'input,start_time\nsecret,01/02/2026', /^a.csv:2: start_time: expected an ISO 8601 time/],
  ['a.csv', 'input,must_include\na,[“secret”]', /^a.csv:2: must_include: .*straight double quotes/],
  ['a.csv', 'my secret question,my secret answer\na,b', /^a.csv:2: .*A table needs a header/],
  ['a.json', '[\n{"input":"a"},\n{"input":\n"secret" "b"}]', /^a.json:3 \(item 2\): this is not valid JSON at line 4/],
  ['a.json', '[\n{"input":"a"},\n{"input":"secret', /^a.json:3: .*cut off/],
  ['a.jsonl', '{"id":1.2345678901234567e19}', /^a.jsonl:1: id: a number this long loses digits/],
  ['a.yaml', '- input: a\n- input: secret: secret\n', /^a.yaml:2: .*put quotes around/],
  ['a.yaml', '- input: a\n\toutput: secret\n', /^a.yaml:2: .*not tabs/],
])('%s holding %j is refused at its line, with none of its text', async (name, text, message) => {
  const { problems } = await read(name, text);
  expect(problems).toEqual([expect.stringMatching(message)]);
  expect(problems[0]).not.toContain('secret');
});

test('rows above the header are left out with a warning', async () => {
  const { notes, places } = await read('a.csv', 'Cases\n\nquestion,answer\nQ,A\n');
  expect([notes, places]).toEqual([['a.csv:1: this is above the header on line 3, and is left out'], ['a.csv:4']]);
});

test("a cell is read as its column's kind of value", async () => {
  const record = {
    output: '["kept", "as typed"]',
    input: '5" disk',
    forbidden_tools: 'rm, drop_table',
    must_include: 'three days, at most\nrefund',
    should_refuse: 'FALSE',
    contexts: "['one', \"it's two\"]",
    'expected.allowed_tools': '["ls"]',
    'metadata.team': 'eu',
    prompt_tokens: '1 200',
    completion_tokens: '30.0',
    cost: 'n/a',
    error: 'FALSCH',
  };
  expect(
    (await read('a.csv', stringify([record], { header: true }).replace('"5"" disk"', '5" disk'))).rows,
  ).toMatchObject([
    {
      input: '5" disk',
      output: '["kept", "as typed"]',
      context: ['one', "it's two"],
      expected: {
        forbidden_tools: ['rm', 'drop_table'],
        must_include: ['three days, at most', 'refund'],
        should_refuse: false,
        allowed_tools: ['ls'],
      },
      metadata: { team: 'eu' },
      usage: { input_tokens: 1200, output_tokens: 30 },
      cost_usd: null,
      error: false,
    },
  ]);
});

test('text and line numbers survive a table or a JSON list that spans several read chunks', async () => {
  const piece = fc.constantFrom('a', 'é', '😀', ',', ';', '"', '\\', '\n', '[', '}', ' ', 'x'.repeat(9000));
  const text = fc.array(piece, { maxLength: 12 }).map((pieces) => `<${pieces.join('')}>`);
  const records = fc.array(fc.record({ input: text, output: text }), { minLength: 20, maxLength: 60 });
  await fc.assert(
    fc.asyncProperty(records, async (given) => {
      const table = stringify(given, { header: true });
      const { rows, places } = await read('a.csv', table.replaceAll('\n', '\r\n'));
      expect(rows.map(({ input, output }) => ({ input, output }))).toEqual(given);
      expect(places.at(-1)).toBe(`a.csv:${stringify(given.slice(0, -1), { header: true }).split('\n').length}`);
      expect((await read('a.json', JSON.stringify(given))).rows).toEqual(rows);
    }),
    { numRuns: 20 },
  );
});

test("Python's NaN is an unknown number, and only outside text", async () => {
  expect((await read('a.jsonl', '{"output":"NaN \\" NaN","cost":NaN}')).rows).toMatchObject([
    { output: 'NaN " NaN', cost_usd: null },
  ]);
});

describe('field names', () => {
  test.each([
    [
      { user: 'Q', prediction: 'A', duration: 1.5 },
      { input: 'Q', output: 'A', latency_ms: 1500 },
    ],
    [
      { input: '', prompt: 'Q', output: '' },
      { input: 'Q', output: '' },
    ],
    [
      { user: 'u-1', duration: 'long', messages: [{ role: 'user', content: 'Q' }] },
      { input: 'Q', latency_ms: null, metadata: { user: 'u-1', duration: 'long' } },
    ],
    [
      { answer: 'A', reference: 'R' },
      { context: ['R'], expected: { output: 'R' } },
    ],
    [
      { answer: 'A', contexts: ['C'], ground_truth: 'R' },
      { context: ['C'], expected: { output: 'R' } },
    ],
  ])('%j', async (record, row) => {
    expect((await read('a.jsonl', [record])).rows).toMatchObject([row]);
  });

  test('field paths replace the usual names, even where a record lacks them', async () => {
    const options = { inputField: 'data.0.Q', outputField: 'New Answer', contextField: 'docs' };
    const records = [
      { data: [{ q: 'Q' }], new_answer: 'new', answer: 'old', docs: ['D'] },
      { data: [{ q: 'Q' }], answer: 'old', docs: [] },
    ];
    expect(await read('a.jsonl', records, options)).toMatchObject({
      rows: [{ input: 'Q', output: 'new', context: ['D'] }, { output: null }],
      notes: ['--output-field: 1 of 2 rows have no value there'],
    });
  });

  test('field paths find a header under a title, and a path that no record has is an error', async () => {
    const text = 'Cases\nq;a\nQ;A\n';
    expect((await read('a.txt', text, { format: 'csv', inputField: 'q', outputField: 'a' })).rows).toMatchObject([
      { input: 'Q', output: 'A' },
    ]);
    expect((await read('a.csv', text, { inputField: 'q', outputField: 'b' })).problems).toEqual([
      '--output-field: no record has a field of that name',
    ]);
  });
});
