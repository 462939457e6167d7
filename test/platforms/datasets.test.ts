import { describe, expect, test } from 'vitest';
import { mistakesIn } from '../support/config.js';
import { directoryWith } from '../support/files.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { startLangSmith } from '../support/platforms/langsmith.js';
import { evalcol, evaluateFiles } from '../support/process.js';
import { startTestService } from '../support/service.js';
import { agent, asks, says, user } from '../support/spans.js';

const GOLDEN = [
  {
    id: 'refund',
    input: 'Refund A-1.',
    expected: 'Refunded.',
    tags: ['money'],
    metadata: { owner: 'ada' },
    difficulty: 3,
  },
  { case_id: 'capital', inputs: { question: 'Capital?', country: 'FR' }, expected: { answer: 'Paris' } },
  { input: 'Look it up.', expected: { must_include: ['A-1'], messages: [asks(['c', 'look'])] } },
  { messages: [user('Hi'), says('Hello'), user('Bye?'), says('Bye.')] },
  { input: 'Unlabelled' },
];

const PLATFORMS = {
  langfuse: {
    start: startLangfuse,
    pin: 'version',
    stored: (server) => server.items(),
    label: (server, id) => server.putItem({ id, expectedOutput: 'By a person' }),
  },
  langsmith: {
    start: startLangSmith,
    pin: 'as_of',
    stored: (server) => server.examples(),
    label: (server, id) => server.putExample({ id, outputs: { output: 'By a person' } }),
  },
};

describe.each(Object.entries(PLATFORMS))('%s', (type, { start, pin, stored, label }) => {
  const push = (server, rows, ...flags) =>
    evalcol(['datasets', 'push', 'golden.jsonl', '--to', type, ...flags], {
      cwd: directoryWith({ 'golden.jsonl': rows }),
      env: server.variables,
    });
  const having = (server, text) => stored(server).find((each) => JSON.stringify(each).includes(text));

  test("a push stores an answer in the user's own fields as it is, keeps a system prompt, and takes no failure for an answer", async () => {
    const server = await start();
    const rows = [
      { inputs: { a: 2, b: 2 }, reference_outputs: { answer: 4 } },
      { messages: [{ role: 'system', content: 'In French.' }, user('Hi')] },
      { input: 'Crash', output: 'I crashed', error: true },
    ];
    await push(server, rows);
    const { outputs, expectedOutput } = having(server, 'answer');
    expect([outputs ?? expectedOutput, Boolean(having(server, 'In French.')), having(server, 'I crashed')]).toEqual([
      { answer: 4 },
      true,
      undefined,
    ]);
    expect((await push(server, rows.with(0, { ...rows[0], inputs: { b: 2, a: 2 } }))).stdout).toMatch(
      /0 created, 0 updated/,
    );
  });

  test('an export of a dataset reads as that dataset, so pushing it back changes nothing', async () => {
    const server = await start();
    await push(server, GOLDEN);
    const list =
      type === 'langfuse' ? ['export', 'dataset-items', '--dataset-name'] : ['examples', 'list', '--dataset'];
    const { stdout } = await evalcol([type, ...list, 'golden'], { cwd: directoryWith({}), env: server.variables });
    expect((await push(server, stdout)).stdout).toMatch(/0 created, 0 updated, 5 unchanged/);
  });

  test('a push keeps metadata, and another duplicates nothing, updates what changed, and keeps what a person added', async () => {
    const server = await start();
    expect((await push(server, GOLDEN)).stdout).toMatch(/dataset "golden": 5 created, 0 updated, 0 unchanged/);
    expect(having(server, 'Refund A-1').metadata).toMatchObject({
      owner: 'ada',
      difficulty: 3,
      tags: ['money'],
      case_id: 'refund',
    });
    expect(JSON.stringify(having(server, 'Bye?'))).toContain('Hello');

    label(server, having(server, 'Unlabelled').id);
    const again = await push(server, GOLDEN.with(0, { ...GOLDEN[0], input: 'Refund A-2.' }).toReversed(), '--json');
    expect(JSON.parse(again.stdout)).toMatchObject({ created: 0, updated: 1, unchanged: 4 });
    expect([stored(server).length, Boolean(having(server, 'A-2')), Boolean(having(server, 'By a person'))]).toEqual([
      5,
      true,
      true,
    ]);

    await push(server, GOLDEN, '--name', 'a/copy');
    expect([stored(server).length, server.datasets.map(({ name }) => name)]).toEqual([10, ['golden', 'a/copy']]);
  });

  test('a row that is refused is named, and the others go', async () => {
    const server = await start();
    server.next(/POST .(dataset-items|examples)/, () => ({ status: 413 }));
    expect(await push(server, GOLDEN)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^golden.jsonl:\d: .*413/),
      stdout: expect.stringMatching(/4 created.*1 refused/),
    });
  });

  test('references gives the same keys from a pushed dataset as from its file', async () => {
    const server = await start();
    await push(server, GOLDEN);
    const runs = {
      'runs.jsonl': [
        { case_id: 'refund' },
        { input: 'capital?' },
        { input: 'Look it up.' },
        { input: 'Bye?' },
        { input: 'Unlabelled' },
      ],
    };
    const keysBy = async (references) => {
      const { rows } = await evaluateFiles({ processors: { references, no_errors: {} } }, runs, {
        others: { 'golden.jsonl': GOLDEN },
        env: server.variables,
      });
      return rows.map(
        ({ expected }) =>
          expected && [
            expected.output,
            expected.output ? undefined : expected.outputs,
            expected.messages,
            expected.must_include,
            expected.metadata?.owner,
          ],
      );
    };
    const local = await keysBy({ path: 'golden.jsonl' });
    expect(local.map(Boolean)).toEqual([true, true, true, true, false]);
    expect(await keysBy({ [type]: { dataset: 'golden' } })).toEqual(local);
  });

  test("references connects as the file's exporter does, reads a pinned version, and starts from its copy when the platform fails", async () => {
    const server = await start();
    await push(server, GOLDEN);
    server.now = '2026-07-01T00:00:00Z';
    await push(server, [{ ...GOLDEN[0], expected: 'Changed.' }]);
    const sections = (dataset) => ({
      processors: { references: { [type]: { dataset, [pin]: '2026-06-15T02:00:00+02:00' } } },
      exporters: { [`${type}/own`]: server.settings, 'jsonl/rows': { path: 'rows.jsonl', records: 'rows' } },
    });
    // Checked first, since the default endpoint is the real service.
    const elsewhere = { ...sections('golden'), exporters: { [type]: { ...server.settings, endpoint: 'x' } } };
    expect(mistakesIn(elsewhere)).toContainEqual(expect.stringContaining(`references.${type}.endpoint`));
    const service = await startTestService(sections('golden'));
    await service.play(agent(1, { input: 'Refund A-1.' }));

    server.next(/GET/, () => ({ status: 401 }));
    const restarted = await service.restart();
    await restarted.play(agent(1, { trace: 2, input: 'Refund A-1.' }));
    expect(restarted.rows().map(({ expected }) => expected.output)).toEqual(['Refunded.', 'Refunded.']);
    expect(restarted.logged(/cannot read.*401.*earlier start/)).toHaveLength(1);
    await expect(restarted.restart(sections('other'))).rejects.toThrow(/dataset "other": there is none/);
  });
});

test('an archived item of Langfuse is no reference', async () => {
  const server = await startLangfuse();
  server.datasets.push({ id: 'd', name: 'golden' });
  server.putItem({ datasetName: 'golden', input: [user('Hi')], expectedOutput: 'Old', status: 'ARCHIVED' });
  server.putItem({ datasetName: 'golden', input: [user('Hi')], expectedOutput: 'New', metadata: null });
  const service = await startTestService({
    processors: { references: { langfuse: { ...server.settings, dataset: 'golden' } } },
  });
  await service.play(agent(1, { input: 'Hi' }));
  expect(service.rows()).toMatchObject([{ expected: { output: 'New' } }]);
});

test('a file with mistakes is not pushed at all, and each is named', async () => {
  const server = await startLangfuse();
  const cwd = directoryWith({ 'a.jsonl': '{"id":1,"input":"a"}\n{"id":1,"input":"b"}\n{oops}\n{"output":"c"}\n' });
  const { code, stderr } = await evalcol(['datasets', 'push', 'a.jsonl', '--to', 'langfuse'], {
    cwd,
    env: server.variables,
  });
  expect([code, stderr.match(/a.jsonl:\d/g).sort(), server.requests]).toEqual([
    2,
    ['a.jsonl:2', 'a.jsonl:3', 'a.jsonl:4'],
    [],
  ]);
});

test('of many mistakes in a file to push, twenty are named and the rest counted', async () => {
  const server = await startLangfuse();
  const cwd = directoryWith({ 'a.jsonl': '{"output":"c"}\n'.repeat(23) });
  const { stderr } = await evalcol(['datasets', 'push', 'a.jsonl', '--to', 'langfuse'], { cwd, env: server.variables });
  expect(stderr.match(/a.jsonl:\d+/g)).toHaveLength(20);
  expect(stderr).toContain('and 3 more\nNothing was pushed.');
});

test('references needs one source', () => {
  expect(mistakesIn({ processors: { references: {} } })).toEqual([
    expect.stringMatching(/give one of path, langfuse and langsmith/),
  ]);
});
