import { expect, test, vi } from 'vitest';
import { parseConfig } from '../../src/index.js';
import { readCapture } from '../support/captures.js';
import { temporaryDirectory } from '../support/files.js';
import { itemsOf, keyValues, toDocument } from '../support/otlp.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { startLangSmith } from '../support/platforms/langsmith.js';
import { losesReply, tooMany } from '../support/platforms/stand-in.js';
import { startProcess, writeConfig } from '../support/process.js';
import { NEVER } from '../support/servers.js';
import { SECOND, startTestService } from '../support/service.js';
import { agent, refundRun, span, spanId, tool, traceId } from '../support/spans.js';

async function start(settings, sections, startPlatform = startLangfuse) {
  const platform = await startPlatform();
  const type = startPlatform === startLangfuse ? 'langfuse' : 'langsmith';
  const exporters = { [type]: { ...platform.settings, forward_spans: true, ...settings } };
  return { platform, service: await startTestService({ exporters, ...sections }) };
}

const idsIn = ({ spans }) => spans.map((each) => `${Number(each.traceId)}/${Number(each.spanId)}`).sort();
const attributeOf = ({ attributes = [] }, key) =>
  Object.values(attributes.find((each) => each.key === key)?.value ?? {})[0];
const unconfirmed = (service) => service.count('exports', { outcome: 'unconfirmed_sends' });

test('spans are not forwarded unless that is asked for', async () => {
  const { platform, service } = await start({ forward_spans: undefined });
  await service.play(refundRun());
  expect([platform.spans, platform.scores().length]).toEqual([[], 1]);
});

test.each([
  ['Langfuse', startLangfuse],
  ['LangSmith', startLangSmith],
])(
  '%s gets whole traces and their late spans, each once, whatever is sampled, across a restart',
  async (_, startPlatform) => {
    const { platform, service } = await start({}, { processors: { no_errors: { sample: 0 } } }, startPlatform);
    await service.send(refundRun().slice(0, 2));
    await service.play(refundRun(), span(1, { trace: 2, name: 'GET /health' }));
    await service.play(refundRun(), tool(5, 'late'));
    const restarted = await service.restart();
    await restarted.play(tool(5, 'late'), tool(6, 'later'));
    expect(idsIn(platform)).toEqual(['1/1', '1/2', '1/3', '1/4', '1/5', '1/6', '2/1']);
  },
);

test('a span arrives as it was sent', async () => {
  const { platform, service } = await start({}, {}, startLangSmith);
  const sent = {
    ...span(
      1,
      { error: 'It broke', dropped: 2, kind: 2, events: [['exception', { a: 1 }]] },
      { text: '', no: false, zero: 0, half: 0.5, list: [1, 'a'], map: { traceId: 'b' } },
    ),
    traceState: 'a=b',
    links: [{ traceId: traceId(9), spanId: spanId(9), attributes: keyValues({ why: 'retry' }) }],
    scope: { name: 'test', version: '1', attributes: keyValues({ key: 'value' }) },
  };
  await service.play(sent);
  const { parentSpanId: _, ...expected } = JSON.parse(
    JSON.stringify(sent, (key, value) => (key === 'intValue' ? String(value) : value)),
  );
  expect(platform.spans).toMatchObject([expected]);
});

test('a recorded trace arrives whole', async () => {
  const { platform, service } = await start();
  const { payloads } = readCapture('js-langfuse-langchain-two-turns');
  for (const each of payloads) await service.post(each);
  await service.wait(6 * SECOND);
  const shape = ({ spanId: id, name, attributes = [] }) => [id, name, attributes.map(({ key }) => key)];
  expect(platform.spans.map(shape).sort()).toEqual(
    payloads
      .flatMap((each) => itemsOf(toDocument(each)))
      .map(shape)
      .sort(),
  );
});

test('what the pipeline redacts is redacted in forwarded spans, late ones too', async () => {
  const { platform, service } = await start({}, { processors: { redact: {} } });
  const leak = {
    input: 'I am ada@example.com',
    error: 'ada@example.com',
    resource: { owner: 'ada@example.com' },
    events: [['log', { to: 'ada@example.com' }]],
  };
  await service.play(agent(1, leak));
  await service.play(tool(2, 'late', leak));
  expect(platform.spans.map((each) => attributeOf(each, 'input.value'))).toEqual(
    Array(2).fill(expect.stringMatching(/^I am \W/)),
  );
  expect(JSON.stringify(platform.spans)).not.toContain('ada@');
});

test('with a when on a slow score, a chosen trace goes with the spans that came while it waited, and no other does', async () => {
  const processors = { 'llm_judge/good': { prompt: 'Good? {output}' } };
  const { platform, service } = await start(
    { when: 'scores.good.status == "scored" && output == "Yes"' },
    { processors, judges: { main: { provider: 'mock' } } },
  );
  await service.play(refundRun(1, 'Yes'), refundRun(2, 'No'));
  await service.play(tool(5, 'late'), tool(5, 'late', { trace: 2 }));
  await service.drained();
  expect(idsIn(platform)).toEqual(['1/1', '1/2', '1/3', '1/4', '1/5']);
});

test('a trace larger than a request goes in parts, and one span that is too large fails no other', async () => {
  const { platform, service } = await start();
  const large = (id, length) => tool(id, 'read', { output: 'a'.repeat(length) });
  await service.play(
    agent(1),
    [2, 3, 4, 5, 6, 7, 8].map((id) => large(id, 900_000)),
    large(9, 5_100_000),
  );
  expect(platform.spans).toHaveLength(8);
  expect(await service.outbox.list('langfuse#spans')).toMatchObject([
    { rejected: 1, letters: [{ ids: [traceId(1)] }] },
  ]);
});

test('a send whose reply was lost is counted, and one that was turned away is not', async () => {
  const { platform, service } = await start();
  platform.next(/otel/, tooMany(1), losesReply);
  await service.play(agent(1));
  await service.delivered();
  expect([idsIn(platform), unconfirmed(service), service.logged(/may show those spans.*twice/).length]).toEqual([
    ['1/1', '1/1'],
    1,
    1,
  ]);
});

test('a send that a kill cut off is counted as unconfirmed', async () => {
  const langfuse = await startLangfuse();
  const directory = temporaryDirectory();
  writeConfig(directory, {
    exporters: { langfuse: { ...langfuse.settings, forward_spans: true } },
    service: { assembly: { quiet: '50ms' } },
  });
  langfuse.next(/otel/, (carryOut) => carryOut() && NEVER);
  const first = await startProcess(directory);
  await first.send([agent(1)]);
  await vi.waitFor(() => expect(langfuse.spans).toHaveLength(1), 20_000);
  await first.end('SIGKILL');

  const second = await startProcess(directory);
  await vi.waitFor(() => expect(langfuse.spans).toHaveLength(2), 20_000);
  expect(await (await fetch(`${second.admin}/metrics`)).text()).toMatch(
    /langfuse#spans",outcome="unconfirmed_sends"\} 1/,
  );
});

test('spans that Langfuse does not take delay none of its scores', async () => {
  const { platform, service } = await start();
  platform.next(/otel/, ...Array(5).fill(() => ({ status: 500 })));
  await service.play(refundRun());
  expect([platform.spans.length, platform.scores().length]).toEqual([0, 1]);
});

test("the exporter's environment goes on spans that name none, as it does on their scores", async () => {
  const { platform, service } = await start({ environment: 'staging' });
  await service.play(agent(1), agent(1, { trace: 2, resource: { 'deployment.environment.name': 'prod' } }));
  expect(platform.spans.map((each) => attributeOf(each, 'langfuse.environment'))).toEqual(['staging', undefined]);
  expect(platform.scores().map(({ environment }) => environment)).toEqual(['staging', 'prod']);
});

test("LangSmith is told that a span with another service's parent is the root", async () => {
  const { platform, service } = await start({}, {}, startLangSmith);
  await service.play(agent(1, { parent: 9, remoteParent: true }), tool(2, 'look'));
  expect(platform.spans.map((each) => [each.spanId, attributeOf(each, 'langsmith.is_root')]).sort()).toEqual([
    [spanId(1), true],
    [spanId(2), undefined],
  ]);
});

test("redaction leaves a span's session id as its scores have it", async () => {
  const { platform, service } = await start({}, { processors: { redact: {} } });
  await service.play(agent(1, { attributes: { 'session.id': 'bob@example.com', 'user.id': 'bob@example.com' } }));
  expect(['session.id', 'user.id'].map((key) => attributeOf(platform.spans[0], key))).toEqual([
    'bob@example.com',
    '[email]',
  ]);
});

test("a late span goes to its trace's environment, and not to the setting's", async () => {
  const { platform, service } = await start({ environment: 'fallback' });
  await service.play(agent(1, { attributes: { 'langfuse.environment': 'prod' } }), agent(1, { trace: 2 }));
  await service.play(tool(2, 'late'), tool(2, 'late', { trace: 2 }));
  const environments = platform.spans.map(
    (each) => `${Number(each.traceId)} ${attributeOf(each, 'langfuse.environment')}`,
  );
  expect(environments.sort()).toEqual(['1 prod', '1 prod', '2 fallback', '2 fallback']);
});

test('a run that crashed before its root ended is not dropped by LangSmith', async () => {
  const { platform, service } = await start({}, {}, startLangSmith);
  await service.send([tool(2, 'outer'), tool(3, 'inner', { parent: 2 })]);
  await service.wait(3600 * SECOND);
  const roots = platform.spans.filter((each) => attributeOf(each, 'langsmith.is_root'));
  expect([platform.spans.length, idsIn({ spans: roots })]).toEqual([2, ['1/2']]);
});

test('an exporter that only some of its pipelines redact for gets a warning', () => {
  const pipelines = {
    a: { processors: ['no_errors'], exporters: ['console'] },
    b: { processors: ['redact'], exporters: ['console'] },
  };
  const file = {
    receivers: { otlp: {} },
    processors: { no_errors: {}, redact: {} },
    exporters: { console: {} },
    service: { pipelines },
  };
  expect(parseConfig(JSON.stringify(file), 'test.yaml').findings).toMatchObject([
    { severity: 'warning', message: expect.stringMatching(/"a" does not/) },
  ]);
});
