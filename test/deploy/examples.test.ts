import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { readLines } from '../support/files.js';
import { itemsOf, toDocument } from '../support/otlp.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { startLangSmith } from '../support/platforms/langsmith.js';
import { startServer } from '../support/servers.js';
import { agent, llm, refundRun, traceId } from '../support/spans.js';
import { CONFIGS, read, startShipped } from './shipped.js';

const CARD = '4111 1111 1111 1111';
const CHECKS = ['cost', 'latency', 'no_errors', 'pii'];
const leakingRun = () => refundRun(1, `Refunded to ${CARD}.`).map(pricedAsGpt);
const pricedAsGpt = (span) => JSON.parse(JSON.stringify(span).replace('test-model', 'gpt-4o-mini'));
const eventually = (check) => vi.waitFor(check, { timeout: 30_000 });

test('local: scores are printed and written, with no key', async () => {
  const service = await startShipped(CONFIGS['config/local.yaml']);
  await service.send(leakingRun());
  const verdicts = () => readLines(join(service.directory, 'scores.jsonl')).map(({ name, passed }) => [name, passed]);
  await eventually(() => {
    expect(Object.fromEntries(verdicts())).toEqual({ no_errors: true, pii: false, cost: true, latency: true });
    expect(service.output.stdout).toContain('pii');
  });
});

test('langfuse: Langfuse gets the scores and the redacted spans', async () => {
  const langfuse = await startLangfuse();
  const service = await startShipped(CONFIGS['config/langfuse.yaml'], langfuse.variables);
  await service.send(leakingRun());
  await eventually(() => expect([langfuse.scores().length, langfuse.spans.length]).toEqual([4, 4]));
  expect(langfuse.scores().find(({ name }) => name === 'pii').value).toBe(0);
  expect(JSON.stringify(langfuse.spans)).toContain('Refunded to');
  expect(JSON.stringify(langfuse.spans)).not.toContain(CARD);
});

test('langsmith: LangSmith gets the feedback and the redacted spans, and a failed run is queued', async () => {
  const langSmith = await startLangSmith({ checksRuns: true });
  const service = await startShipped(CONFIGS['config/langsmith.yaml'], langSmith.variables);
  await service.send([...leakingRun().slice(0, -1), agent(1, { input: 'Hi', output: CARD, error: 'Timed out' })]);
  await eventually(() => {
    expect(langSmith.feedback.map(({ key }) => key).sort()).toEqual(CHECKS);
    expect([langSmith.spans.length, langSmith.queueItems.length]).toEqual([4, 1]);
  });
  expect(JSON.stringify(langSmith.spans)).not.toContain(CARD);
});

test('budgets: a run that is still going alerts, though its model is not in the catalogue', async () => {
  const slack = await startServer(() => ({}));
  const service = await startShipped(CONFIGS['config/budgets.yaml'], { SLACK_WEBHOOK_URL: slack.url });
  await service.send([llm(2, { model: 'in-house', tokens: [500_000, 0] })]);
  await eventually(() => {
    expect(slack.requests.map(({ body }) => body.text)).toEqual([expect.stringContaining('per_run')]);
    expect(readLines(join(service.directory, 'alerts.jsonl'))).toMatchObject([{ spent_usd: 2.5 }]);
  });
  const allowance = await fetch(`${service.admin}/budgets/per_run?key=${traceId(1)}`);
  expect(await allowance.json()).toMatchObject({ spent_usd: 2.5, over: true });
});

const behindCollector = CONFIGS['config/behind-collector.yaml'];
const returnAddress = parse(behindCollector).exporters.otlp.endpoint;

test('behind a Collector: scores go back as log events, and no span does', async () => {
  const collector = await startServer(() => ({ headers: { 'content-type': 'application/x-protobuf' }, body: '' }));
  const service = await startShipped(behindCollector.replace(returnAddress, collector.url));
  await service.send(leakingRun());
  const events = () => collector.requests.flatMap(({ bytes }) => itemsOf(toDocument({ signal: 'logs', body: bytes })));
  await eventually(() => expect(events()).toMatchObject(CHECKS.map(() => ({ eventName: 'gen_ai.evaluation.result' }))));
  expect(new Set(collector.requests.map(({ url }) => url))).toEqual(new Set(['/v1/logs']));
});

test("the Collector's config sends spans and logs to evalcol, and its scores only onward", () => {
  const { receivers, exporters, service } = parse(read('config/collector/otelcol.yaml'));
  const urlOf = (receiver) => `http://${receiver.protocols.http.endpoint}`;
  const evalcolUrl = urlOf(parse(behindCollector).receivers.otlp);
  const routes = Object.entries(service.pipelines).map(([name, pipeline]) => ({
    name,
    takesScores: pipeline.receivers.some((id) => urlOf(receivers[id]) === returnAddress),
    feedsEvalcol: pipeline.exporters.some((id) => exporters[id].endpoint === evalcolUrl),
  }));
  expect(routes).toEqual([
    { name: 'traces', takesScores: false, feedsEvalcol: true },
    { name: 'logs', takesScores: false, feedsEvalcol: true },
    { name: 'logs/scores', takesScores: true, feedsEvalcol: false },
  ]);
});
