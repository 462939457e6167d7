import { describe, expect, test } from 'vitest';
import { mistakesIn } from '../support/config.js';
import { withoutJitter } from '../support/host.js';
import { PROJECT, runIdOf, startLangSmith } from '../support/platforms/langsmith.js';
import { runWith, startScoring } from '../support/platforms/scores.js';
import { losesReply } from '../support/platforms/stand-in.js';
import { MINUTE, SECOND } from '../support/service.js';
import { EPOCH, refundRun, spanId } from '../support/spans.js';

async function start({ server, settings, ...sections } = {}) {
  const langSmith = await startLangSmith(server);
  const exporters = {
    langsmith: { ...langSmith.settings, project: 'support', ...settings },
    jsonl: { path: 'scores.jsonl' },
  };
  return { langSmith, service: await startScoring({ exporters, ...sections }) };
}

const ROOT_RUN = '00000000-0000-0000-0000-000000000001';

test.each(['old', 'new'])(
  "feedback goes on the root's run, in the project that a server with the %s routes names",
  async (age) => {
    const { langSmith, service } = await start({ server: { age } });
    const root = { ...runWith(7, { value: 0.5, passed: true, comment: 'Half' }), spanId: '00f067aa0ba902b7' };
    await service.play(
      { ...root, startTimeUnixNano: `${EPOCH}123456` },
      runWith(8, { skipped: 'no' }),
      runWith(9, 'not JSON'),
    );
    expect(langSmith.feedback).toEqual([
      {
        id: service.scores()[0].id,
        key: 'told',
        score: 0.5,
        comment: 'Half',
        run_id: '00000000-0000-0000-00f0-67aa0ba902b7',
        session_id: PROJECT.id,
        start_time: '2026-06-01T00:00:00.000123Z',
        feedback_source: { type: 'api', metadata: { passed: true } },
        extend_trace_retention: false,
      },
    ]);
  },
);

test.each([
  [{ value: 0 }, { score: 0 }],
  [{ value: 0.00004 }, { value: 0.00004 }],
  [{ value: 0.123456 }, { score: 0.1235, value: 0.123456 }],
  [{ value: 99_999.9999 }, { score: 99_999.9999 }],
  [{ value: 99_999.99996 }, { value: 99_999.99996 }],
  [{ value: -250_000 }, { value: -250_000 }],
  [{ value: false }, { score: false }],
  [{ isCategory: true, value: 'calm' }, { value: 'calm' }],
])('%j arrives as %j', async (verdict, fields) => {
  const { langSmith, service } = await start();
  await service.play(runWith(1, verdict));
  expect(langSmith.feedback.map(({ score, value }) => ({ score, value }))).toEqual([fields]);
});

test("a span's score goes on that span's run, even when it comes from a slow evaluator", async () => {
  const processors = { 'llm_judge/tool': { level: 'span', when: 'kind == "tool"', prompt: 'Good? {output}' } };
  const { langSmith, service } = await start({ processors, judges: { main: { provider: 'mock' } } });
  await service.play(refundRun());
  await service.drained();
  expect(langSmith.feedback).toMatchObject([
    { run_id: runIdOf(spanId(3)), start_time: new Date(EPOCH + 300).toISOString(), feedback_source: { type: 'model' } },
  ]);
});

test("a span's own run id and project are followed", async () => {
  const { langSmith, service } = await start();
  const [run, byId, byName] = ['a', 'b', 'c'].map((digit) => PROJECT.id.replace(/\d/g, digit));
  langSmith.projects.push({ id: byName, name: 'other' });
  await service.play(
    runWith(1, { value: 1 }, { attributes: { 'langsmith.span.id': run, 'langsmith.trace.session_id': byId } }),
    runWith(
      2,
      { value: 2 },
      { attributes: { 'langsmith.span.id': 'abcdef0123456789', 'langsmith.trace.session_name': 'other' } },
    ),
  );
  expect(langSmith.feedback.map(({ score, run_id, session_id }) => [score, run_id, session_id]).sort()).toEqual([
    [1, run, byId],
    [2, ROOT_RUN, byName],
  ]);
});

describe.each(['conflict', 'upsert'])('where a repeated id is a %s', (repeats) => {
  test('feedback whose reply was lost is stored once', async () => {
    const { langSmith, service } = await start({ server: { repeats } });
    langSmith.next(/POST .feedback/, losesReply);
    await service.play(runWith(1, { value: 1 }));
    await service.delivered();
    expect([
      langSmith.feedback.length,
      langSmith.calls(/POST/).length,
      service.count('exports', { outcome: 'rejected' }),
    ]).toEqual([1, 2, 0]);
  });

  test("a session's score is on its thread, and a revision patches it and clears what no longer holds", async () => {
    const { langSmith, service } = await start({ server: { repeats }, processors: { told: { level: 'session' } } });
    for (const [trace, verdict] of [
      [1, { value: 5, comment: 'Few' }],
      [2, { value: 500_000 }],
    ]) {
      await service.play(runWith(trace, verdict, { at: [trace, 100], attributes: { 'session.id': 's' } }));
      await service.wait(60 * MINUTE);
    }
    expect(langSmith.feedback).toMatchObject([
      { feedback_thread_id: 's', session_id: PROJECT.id, score: null, value: 500_000, comment: null },
    ]);
    expect(langSmith.calls(/feedback/).map(({ method }) => method)).toEqual(['POST', 'PATCH']);
  });
});

test('of revisions that waited together, the newest stands', async () => {
  const { langSmith, service } = await start({
    server: { repeats: 'upsert' },
    processors: { told: { level: 'session' } },
  });
  langSmith.goDown();
  for (const trace of [1, 2, 3]) {
    await service.play(runWith(trace, { value: trace }, { at: [trace, 100], attributes: { 'session.id': 's' } }));
    await service.wait(60 * MINUTE);
  }
  await langSmith.comeBack();
  await service.delivered();
  expect(langSmith.feedback).toMatchObject([{ score: 3 }]);
});

test('feedback waits for its run without holding up others, and gives up after wait_for_run', async () => {
  withoutJitter();
  const { langSmith, service } = await start({ server: { checksRuns: true }, settings: { wait_for_run: '2m' } });
  langSmith.runs.set(runIdOf(spanId(3)), PROJECT.id);
  await service.play([1, 2, 3].map((value) => ({ ...runWith(value, { value }), spanId: spanId(value) })));
  expect(langSmith.feedback).toMatchObject([{ score: 3 }]);

  await service.wait(10 * SECOND);
  langSmith.runs.set(runIdOf(spanId(2)), PROJECT.id);
  await service.delivered();
  expect(langSmith.feedback).toMatchObject([{ score: 3 }, { score: 2 }]);
  expect(langSmith.calls(/feedback/).filter(({ body }) => body.score === 1).length).toBeLessThan(12);
  expect(await service.outbox.list('langsmith')).toMatchObject([
    { rejected: 1, letters: [{ reason: expect.stringMatching(/run was still not.*2m/) }] },
  ]);
});

test('a project that does not exist yet is waited for, and never created', async () => {
  const { langSmith, service } = await start();
  langSmith.projects = [];
  await service.play(runWith(1, { value: 1 }));
  expect(langSmith.calls(/POST/)).toEqual([]);
  langSmith.projects = [PROJECT];
  await service.delivered();
  expect(langSmith.feedback).toHaveLength(1);
});

test('forwarded spans go first, so feedback finds its run and project at the first try', async () => {
  const { langSmith, service } = await start({
    server: { checksRuns: true },
    settings: { forward_spans: true, project: 'Süd 支援' },
  });
  langSmith.next(/otel/, () => ({ status: 503 }));
  await service.play(runWith(1, { value: 1 }));
  await service.delivered();
  expect(langSmith.calls().map(({ route }) => route)).toEqual([
    'POST /otel/v1/traces',
    'POST /otel/v1/traces',
    'GET /sessions',
    'POST /feedback',
  ]);
  expect(langSmith.feedback).toMatchObject([
    { session_id: langSmith.projects.find(({ name }) => name === 'Süd 支援').id },
  ]);
});

test('an agent-based workspace gets its address', async () => {
  const settings = {
    project: null,
    agent_id: 'refunds',
    agent_environment: 'staging',
    forward_spans: true,
    annotation_queue: { name: 'All' },
  };
  const { langSmith, service } = await start({ server: { checksRuns: true }, settings });
  await service.play(runWith(1, { value: 1 }));
  expect([langSmith.feedback, langSmith.queueItems]).toMatchObject([
    [{ address: 'lrn:agents/refunds/environments/staging' }],
    [{ project_id: langSmith.projects[1].id }],
  ]);
});

test('retention is extended when asked', async () => {
  const { langSmith, service } = await start({ settings: { extend_trace_retention: true } });
  await service.play(runWith(1, { value: 1 }));
  expect(langSmith.extendsRetention).toBe(true);
});

test('a key that needs a workspace pauses the exporter with one message', async () => {
  const { langSmith, service } = await start({ server: { workspace: PROJECT.id } });
  await service.play([1, 2, 3].map((trace) => runWith(trace, { value: 1 })));
  await service.wait(MINUTE);
  expect(service.logged(/Exporter/)).toEqual([expect.stringMatching(/is paused.*403.*workspace_id/)]);

  const mended = await service.restart({
    exporters: { langsmith: { ...langSmith.settings, project: 'support', workspace_id: PROJECT.id } },
  });
  await mended.delivered();
  expect(langSmith.feedback).toHaveLength(3);
});

test.each(['LANGSMITH', 'LANGCHAIN'])(
  'the %s_ variables stand in for settings, with a self-hosted endpoint',
  async (prefix) => {
    const langSmith = await startLangSmith({ age: 'new' });
    const variables = { ENDPOINT: `${langSmith.url}/api/v1/`, API_KEY: langSmith.key, PROJECT: 'support' };
    const environment = Object.fromEntries(
      Object.entries(variables).map(([name, value]) => [`${prefix}_${name}`, value]),
    );
    // Checked first, since the default endpoint is the real service.
    expect(
      mistakesIn({ exporters: { langsmith: null } }, { environment: { ...environment, [`${prefix}_ENDPOINT`]: 'x' } }),
    ).toHaveLength(1);
    await (await startScoring({ exporters: { langsmith: null } }, { environment })).play(runWith(1, { value: 1 }));
    expect(langSmith.calls().map(({ url }) => url.split('?')[0])).toEqual([
      '/api/v1/sessions',
      '/api/v2/sessions',
      '/api/v1/feedback',
    ]);
  },
);

test.each([
  [{ agent_id: 'a' }, /go together/],
  [{ agent_id: 'a', agent_environment: 'local', project: 'p' }, /not both/],
  [{ project: 'a\nb' }, /one line/],
  [{ dataset: { name: 'a', when: 'scores.nope.passed' } }, /dataset.when: no evaluator makes/],
])('%j is a mistake', (settings, message) => {
  expect(mistakesIn({ exporters: { langsmith: { api_key: 'k', ...settings } } })).toEqual([
    expect.stringMatching(message),
  ]);
});

test('a rejected revision that is retried after a restart does not undo a newer one', async () => {
  const { langSmith, service } = await start({ processors: { told: { level: 'session' } } });
  for (const trace of [1, 2, 3]) {
    if (trace === 2) langSmith.next(/PATCH/, () => ({ status: 422 }));
    await service.play(runWith(trace, { value: trace }, { at: [trace, 100], attributes: { 'session.id': 's' } }));
    await service.wait(60 * MINUTE);
  }
  expect(await service.outbox.list('langsmith')).toMatchObject([{ rejected: 1 }]);
  const restarted = await service.restart();
  await restarted.outbox.clear('retry', 'langsmith');
  await restarted.delivered();
  expect(langSmith.feedback).toMatchObject([{ score: 3 }]);
});
