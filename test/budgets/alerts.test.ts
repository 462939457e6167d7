import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { expect, test, vi } from 'vitest';
import { directoryWith, readLines } from '../support/files.js';
import { startServer } from '../support/servers.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, llm } from '../support/spans.js';

const exporters = { jsonl: { path: 'alerts.jsonl', records: 'alerts' }, console: { only_failures: true } };
const alertsOf = ({ directory }) => readLines(join(directory, 'alerts.jsonl'));

test('a pass rate alerts once a window when it falls, not before its minimum count, and once when it recovers', async () => {
  const alert = { score: 'pii', threshold: 0.6, min_count: 4, window: '10m' };
  let service = await startTestService({ processors: { pii: {}, alert }, exporters });
  let trace = 0;
  const seen = [];
  const outputs = { p: 'Fine', f: 'jo@example.com', s: undefined };
  for (const [minute, results] of [
    [1, 'ffssp'],
    [2, 'p'],
    [3, 'f'],
    [11, 'ffff'],
    [21, 'pppp'],
    [31, 'pppp'],
  ]) {
    await service.send(
      [...results].map((each) =>
        agent(1, { trace: ++trace, at: [minute * MINUTE, minute * MINUTE], input: 'Q', output: outputs[each] }),
      ),
    );
    await service.wait(6 * SECOND);
    seen.push(alertsOf(service).length);
    if (minute === 1) service = await service.restart();
  }
  expect(seen).toEqual([0, 1, 1, 2, 3, 3]);
  expect(alertsOf(service)).toMatchObject([
    { kind: 'quality', status: 'firing', pass_rate: 0.5, count: 4 },
    { status: 'firing' },
    { status: 'resolved', pass_rate: 1 },
  ]);
  expect(service.printed()).toContain('ALERT  alert: pii passes 50% of 4 scores, which is below 60%');
});

test('an alert counts a slow score once, when the score is committed', async () => {
  const directory = directoryWith({ 'no.mjs': 'export default () => false;' });
  const processors = {
    module: { path: 'no.mjs' },
    'module/other': { path: 'no.mjs' },
    alert: { score: 'module', threshold: 1, min_count: 2 },
  };
  const service = await startTestService({ processors, exporters }, { directory });
  for (const trace of [1, 2]) {
    expect(alertsOf(service)).toEqual([]);
    await service.send([agent(1, { trace, input: 'Q' })]);
    await service.wait(6 * SECOND).then(service.drained);
  }
  expect(alertsOf(service)).toMatchObject([{ count: 2 }]);
});

/** Starts a service, and makes it raise an alert for each user. */
async function alerting(server, settings, users, prepare = () => {}) {
  const webhook = { endpoint: `${server.url}/hook/token-in-path`, timeout: '1d', ...settings };
  const service = await startTestService({
    processors: { budget: { key: 'user_id', limit_calls: 0 } },
    exporters: { webhook },
  });
  prepare(service);
  await service.send(users.map((name, index) => llm(2, { trace: index + 1, attributes: { 'user.id': name } })));
  await service.wait(100);
  return service;
}

test("a webhook gets one alert a request, signed so that the standard's own library verifies it", async () => {
  const server = await startServer(() => ({ status: 204 }));
  const secret = `whsec_${Buffer.from('a secret of some length').toString('base64')}`;
  await alerting(server, { secret, headers: { 'X-Team': 'ml' } }, ['ann', 'bob'], ({ clock }) => {
    clock.start = Date.now();
  });
  expect(
    server.requests.map(({ raw, headers }) => [new Webhook(secret).verify(raw, headers).key, headers['x-team']]),
  ).toEqual([
    ['ann', 'ml'],
    ['bob', 'ml'],
  ]);
  expect(server.requests[0].headers['webhook-id']).toBe(server.requests[0].body.id);
});

test("in Slack's format, a key is escaped", async () => {
  const server = await startServer(() => ({ body: 'ok' }));
  await alerting(server, { format: 'slack' }, ['<!channel>\n<http://x|y> &']);
  expect(server.requests[0].body).toMatchObject({
    mrkdwn: false,
    text: expect.stringMatching(
      /^Budget budget is exceeded for &lt;!channel&gt; &lt;http:\/\/x\|y&gt; &amp;: 1 calls of 0 calls/,
    ),
  });
});

test('after a transient error only unsent alerts are retried, a rejected alert affects no other, and the URL is never logged', async () => {
  const server = await startServer((_, number) => ({ status: [200, 400, 503][number - 1] ?? 200 }));
  const service = await alerting(server, {}, ['a', 'b', 'c', 'd']);
  await vi.waitUntil(() => service.wait(SECOND).then(() => service.status().backlogs.webhook === 0), 10_000);
  expect(server.requests.map(({ body }) => body.key)).toEqual(['a', 'b', 'c', 'c', 'd']);
  expect(['delivered', 'rejected'].map((outcome) => service.count('exports', { outcome }))).toEqual([3, 1]);
  expect(service.wholeLog()).not.toContain('token-in-path');
});

test('a rate that falls again after it recovered alerts again, and one that keeps crossing the threshold raises no more in that window', async () => {
  const alert = { score: 'pii', threshold: 0.5, min_count: 1 };
  const service = await startTestService({ processors: { pii: {}, alert }, exporters });
  const outputs = { p: 'Fine', f: 'jo@example.com' };
  await service.send([...'fpfpfpf'].map((each, at) => agent(1, { trace: at + 1, input: 'Q', output: outputs[each] })));
  await service.wait(6 * SECOND);
  expect(alertsOf(service).map(({ status }) => status)).toEqual(['firing', 'resolved', 'firing']);
  expect(new Set(alertsOf(service).map(({ id }) => id)).size).toBe(3);
});
