import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkDiff, jsonSchema, makeRow } from '../../src/index.js';
import { stringifyJson } from '../../src/lib/exact-json.js';
import { evaluateFiles } from '../support/process.js';
import { judgeAt, promptOf, startServer, verdict } from '../support/servers.js';
import { sqliteWith } from '../support/sqlite.js';

// Both round to the same double.
const [ID, OTHER] = [1790000000000000001n, 1790000000000000002n];

const linesOf = (...records) => records.map((each) => `${stringifyJson(each)}\n`).join('');
const written = ({ cwd }, name) => readFileSync(join(cwd, 'out', name), 'utf8');
const passedBy = ({ scores }, name) =>
  scores
    .filter((each) => each.name === name)
    .map(({ status, passed, comment }) => (status === 'scored' ? passed : comment));
const deleting = (post_id) => ({
  input: 'Delete it.',
  output: 'Done.',
  tool_calls: [{ name: 'delete', arguments: { post_id } }],
});

test.each([
  ['a.jsonl', `{"id":${ID},"user_id":${OTHER},"input":"x","metadata":{"parent_id":${ID},"intValue":${OTHER}}}`],
  ['a.json', `[\n{"id":${ID},"user_id":${OTHER},"input":"x",\n"metadata":{"parent_id":${ID},"intValue":${OTHER}}}]`],
  ['a.yaml', `- {id: ${ID}, user_id: ${OTHER}, input: x, metadata: {parent_id: ${ID}, intValue: ${OTHER}}}`],
  ['a.csv', `id,user_id,input,metadata\n${ID},${OTHER},x,"{'parent_id': ${ID}, 'intValue': ${OTHER}}"`],
])('the integers of %s are exported with every digit, and again when the export is read', async (name, text) => {
  const config = { processors: { no_errors: {} } };
  const first = await evaluateFiles(config, { [name]: text });
  expect(first.rows).toMatchObject([{ id: `${ID}`, user_id: `${OTHER}` }]);
  const again = await evaluateFiles(config, { 'rows.jsonl': written(first, 'rows.jsonl') });
  expect(written(again, 'rows.jsonl')).toContain(`"metadata":{"parent_id":${ID},"intValue":${OTHER}}`);
});

test('every check tells two long ids apart, and a number from its digits in quotes', async () => {
  const database = sqliteWith(`CREATE TABLE posts (id); INSERT INTO posts VALUES (${ID})`);
  const config = `
processors:
  tool_call/expected: { expected_tool_calls: [{ name: delete, arguments: { post_id: ${ID} } }] }
  tool_call/enum: { tool_schemas: { delete: { types: { post_id: integer }, enum: { post_id: [${ID}] } } } }
  expression/equal: { expression: "tool_calls[0].arguments.post_id == ${ID}" }
  expression/among: { expression: "tool_calls[0].arguments.post_id in [1, ${ID}]" }
  module/js: { path: check.mjs, options: { id: ${ID} } }
  process/python: { python: check.py, function: check, options: { id: ${ID} } }
  state_check/sqlite:
    database: '${database}'
    query: SELECT id FROM posts WHERE id = {{ tool_calls[0].arguments.post_id }}
    assertions: [{ where: { id: ${ID} }, expected_count: 1 }]
  expression/quantity: { expression: "1", max: ${ID} }
`;
  const others = {
    'check.mjs': `export default (row, options) => {
      const id = row.tool_calls[0].arguments.post_id;
      return { value: id === options.id && JSON.stringify(row).includes('${ID}'), metadata: { fromJs: id } };
    };`,
    'check.py': `def check(row, options):
    id = row["tool_calls"][0]["arguments"]["post_id"]
    return {"value": id == options["id"], "metadata": {"fromPython": id}}\n`,
  };
  const ran = await evaluateFiles(config, { 'a.jsonl': linesOf(...[ID, OTHER, `${ID}`].map(deleting)) }, { others });
  for (const name of ['expected', 'enum', 'equal', 'among', 'js', 'python', 'sqlite'])
    expect([name, passedBy(ran, name)], ran.stderr).toEqual([name, [true, false, false]]);
  expect(passedBy(ran, 'quantity')).toEqual([true, true, true]);
  for (const key of ['fromJs', 'fromPython']) expect(written(ran, 'scores.jsonl')).toContain(`"${key}":${OTHER}`);
});

test('calls with different long ids are no repeat, and JSON answers compare by every digit', async () => {
  const row = (second) => ({
    input: 'x',
    output: `{ "id": ${second} }`,
    expected: { output: `{"id":${ID}}` },
    tool_calls: [ID, second].flatMap((id) => deleting(id).tool_calls),
  });
  const processors = { tool_rules: { no_repeats: true }, text_match: { mode: 'equals' } };
  const ran = await evaluateFiles({ processors }, { 'a.jsonl': linesOf(row(ID), row(OTHER)) });
  expect([passedBy(ran, 'tool_rules'), passedBy(ran, 'text_match')]).toEqual([
    [false, true],
    [true, false],
  ]);
});

test('a 19-digit card number is found and masked when it is a JSON number', async () => {
  const card = 6011000000000000001n;
  const rows = linesOf({ input: 'x', output: { card }, metadata: { card, id: ID } });
  const ran = await evaluateFiles({ processors: { pii: {}, redact: {} } }, { 'a.jsonl': rows });
  expect(passedBy(ran, 'pii')).toEqual([false]);
  expect(written(ran, 'rows.jsonl')).toContain(`"metadata":{"card":"[card]","id":${ID}}`);
  expect(written(ran, 'rows.jsonl')).not.toContain('6011000');
});

test('a judge is shown every digit', async () => {
  const server = await startServer(() => verdict(true));
  const processors = { llm_judge: { prompt: 'Is {{ tool_calls[0].arguments }} right?' } };
  const ran = await evaluateFiles(
    { judges: { own: judgeAt(server) }, processors },
    { 'a.jsonl': linesOf(deleting(ID)) },
  );
  expect(server.requests.map(promptOf), ran.stderr).toEqual([expect.stringContaining(`{"post_id":${ID}}`)]);
});

describe('json_schema', () => {
  const check = (schema, answer) => jsonSchema.evaluate(makeRow({ output: stringifyJson(answer) }), { schema });

  test.each([
    [{ type: 'integer' }, ID, `${ID}`],
    [{ type: ['object', 'string'], properties: { id: { type: 'number', format: 'int64' } } }, { id: ID }, ID],
    [{ const: ID }, ID, OTHER],
    [{ const: { id: ID } }, { id: ID }, { id: OTHER }],
    [{ $schema: 'http://json-schema.org/draft-07/schema#', enum: [ID, OTHER] }, OTHER, OTHER + 1n],
    [{ items: { $ref: '#/$defs/id' }, $defs: { id: { maximum: ID } } }, [1, ID], [1, OTHER]],
    [
      {
        anyOf: [
          { type: 'integer', minimum: OTHER },
          { items: { $ref: '#' }, type: 'array' },
        ],
      },
      [[OTHER]],
      [[ID]],
    ],
    [{ exclusiveMinimum: ID, exclusiveMaximum: OTHER + 1n }, OTHER, ID],
    [{ multipleOf: 2 }, OTHER, ID],
    [{ uniqueItems: true }, [{ id: ID }, { id: OTHER }], [{ id: ID }, { id: ID }]],
    [{ propertyNames: { enum: ['id'] } }, { id: ID }, { other: ID }],
  ])('%o is checked on every digit', (schema, valid, invalid) => {
    expect([check(schema, valid).value, check(schema, invalid).value]).toEqual([true, false]);
  });

  test('quotes a limit with every digit', () => {
    expect(check({ maximum: ID }, OTHER).comment).toBe(`the answer must be <= ${ID}`);
  });
});

describe('a state assertion', () => {
  const diff = { inserts: [ID, OTHER].map((id) => ({ __table__: 'posts', id })) };

  test.each([[ID], [`${ID}`], [{ ne: ID }], [{ in: [1, ID] }], [{ gt: ID }], [{ lte: ID }], [{ ends_with: '01' }]])(
    '%o selects one of two long ids',
    (id) => {
      const assertions = [{ diff_type: 'added', entity: 'posts', where: { id }, expected_count: 1 }];
      expect(checkDiff({ assertions }, diff).passed).toBe(true);
    },
  );

  test.each([
    ['sum', ID + OTHER],
    ['min', ID],
    ['max', OTHER],
  ])('has an exact %s', (fn, value) => {
    const passes = (each) =>
      checkDiff({ aggregates: [{ fn, field: 'id', diff_type: 'added', op: 'eq', value: each }] }, diff).passed;
    expect([passes(value), passes(value + 1n)]).toEqual([true, false]);
  });
});
