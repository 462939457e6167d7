import { expect, test } from 'vitest';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { runIdOf, startLangSmith } from '../support/platforms/langsmith.js';
import { badSpans, goodRun } from '../support/revisions.js';
import { startServer } from '../support/servers.js';
import { SECOND, startTestService } from '../support/service.js';
import { spanId, traceId } from '../support/spans.js';

/** The late spans fail the first, leave the second, and take the row out of the third. */
const processors = { cost: { max_usd: 2 }, no_errors: {}, 'no_errors/short': { when: 'llm_calls < 2' } };

async function revise(exporters) {
  const service = await startTestService({ processors, exporters });
  await service.play(goodRun());
  await service.play(badSpans());
  return service;
}

test.each(['ingestion', 'scores'])(
  'Langfuse shows the latest scores by the %s route, and no withdrawn one',
  async (route) => {
    const langfuse = await startLangfuse();
    await (await revise({ langfuse: { ...langfuse.settings, route, forward_spans: true } })).delivered();
    expect(langfuse.scores()).toMatchObject([
      { name: 'cost', traceId: traceId(1), value: 3.003, metadata: { passed: false, revision: 2 } },
      { name: 'no_errors', value: 1 },
    ]);
    expect(langfuse.spans.map((span) => span.spanId).sort()).toEqual([1, 2, 5, 6].map(spanId));
  },
);

test('Langfuse has a label in place of a withdrawn pass that it will not delete', async () => {
  const langfuse = await startLangfuse();
  langfuse.deletionsLeft = 0;
  const service = await revise({ langfuse: langfuse.settings });
  await service.delivered();
  expect(langfuse.scores()[2]).toMatchObject({ name: 'short', value: 'withdrawn', metadata: { passed: null } });
  expect(service.logged(/cannot delete them/)).toHaveLength(1);
});

test('Langfuse never gets a postponed pass after its withdrawal', async () => {
  const langfuse = await startLangfuse();
  langfuse.failing = ({ metadata }) => (metadata.revision ? undefined : 500);
  const service = await revise({ langfuse: langfuse.settings });
  await service.wait(SECOND);
  langfuse.failing = () => undefined;
  await service.delivered();
  expect(
    langfuse
      .scores()
      .map(({ name, value }) => [name, value])
      .sort(),
  ).toEqual([
    ['cost', 3.003],
    ['no_errors', 1],
  ]);
});

test.each(['conflict', 'upsert'])(
  'LangSmith, where a repeat is a %s, shows the latest feedback and no withdrawn one',
  async (repeats) => {
    const langSmith = await startLangSmith({ repeats });
    await (await revise({ langsmith: { ...langSmith.settings, project: 'support' } })).delivered();
    expect(langSmith.feedback).toMatchObject([
      { key: 'no_errors', score: true },
      { key: 'cost', score: 3.003, run_id: runIdOf(spanId(1)), feedback_source: { metadata: { passed: false } } },
    ]);
  },
);

test('an OTLP backend gets an event for each change, a withdrawal included', async () => {
  const server = await startServer(() => ({ body: {} }));
  await (await revise({ otlp: { endpoint: server.url, encoding: 'json' } })).delivered();
  const events = server.requests
    .flatMap(({ body }) => body.resourceLogs.flatMap(({ scopeLogs }) => scopeLogs[0].logRecords))
    .map(({ attributes }) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]])));
  expect(events.slice(3)).toMatchObject([
    { 'evalcol.score.id': events[0]['evalcol.score.id'], 'gen_ai.evaluation.score.label': 'fail' },
    { 'evalcol.score.id': events[2]['evalcol.score.id'], 'evalcol.score.withdrawn': true },
  ]);
  expect(events.slice(3).map((event) => Number(event['evalcol.score.revision']))).toEqual([2, 2]);
});
