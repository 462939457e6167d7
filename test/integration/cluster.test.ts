import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { fleetOf } from '../support/cluster.js';
import { configured, eventually, launch, start } from '../support/faults/child.js';
import { directoryWith, temporaryDirectory } from '../support/files.js';
import { operatorMode, startNats } from '../support/nats.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { evalcol } from '../support/process.js';
import { badSpans, CHECKS, goodRun, latest } from '../support/revisions.js';
import { judgeAt, startServer, verdict } from '../support/servers.js';
import { agent, llm, logRecord, refundRun, says, sdkCall, span, traceId, user } from '../support/spans.js';
import { sqliteWith, writeTo } from '../support/sqlite.js';
import { writeCertificate } from '../support/tls.js';

const QUICK = { assembly: { quiet: '200ms' } };
const numbers = (count, from = 1) => Array.from({ length: count }, (_, index) => from + index);

async function twoReplicas(sections, cluster) {
  const server = await startNats();
  const fleet = fleetOf(server, { service: QUICK, ...sections }, cluster);
  const replicas = [await fleet.add(), await fleet.add()];
  if (cluster?.share !== 'budgets') await fleet.balanced();
  /** Sends each item to the next replica in turn. */
  const sendRoundRobin = async (items) => {
    for (const [index, each] of items.entries()) await replicas[index % 2].send([each].flat());
  };
  const written = (count, file) =>
    eventually(() => {
      expect(fleet.lines(file)).toHaveLength(count);
      return fleet.lines(file);
    });
  return { server, fleet, replicas, sendRoundRobin, written };
}

describe('any replica accepts', () => {
  test('the spans and the log records of any trace', async () => {
    const { replicas, written } = await twoReplicas();
    const all = (make) => numbers(8).map(make);
    await replicas[0].send(all((trace) => logRecord(2, 'gen_ai.user.message', { content: `Hi ${trace}` }, { trace })));
    await replicas[1].send(
      all((trace) => span(2, { trace }, { 'gen_ai.operation.name': 'chat' })),
      'json',
    );
    await replicas[0].send(all((trace) => span(1, { trace })));
    const rows = await written(8, 'rows.jsonl');
    expect(rows.map(({ id, input, llm_calls }) => [id, input, llm_calls]).sort()).toEqual(
      all((trace) => [traceId(trace), `Hi ${trace}`, 1]),
    );
  });

  test('a late span, which revises its trace although the owner has died since', async () => {
    const { fleet, replicas, written } = await twoReplicas({ processors: CHECKS });
    await replicas[0].send(numbers(8).flatMap((trace) => goodRun(trace)));
    await written(32);
    await fleet.idle();
    await replicas[0].end('SIGKILL');
    await fleet.balanced();
    await replicas[1].send(numbers(8).flatMap((trace) => badSpans(trace)));
    const failed = latest(await written(56)).filter(({ passed }) => passed === false);
    expect(failed).toHaveLength(24);
    expect(latest(await written(16, 'rows.jsonl'))).toMatchObject(
      numbers(8).map(() => ({ cost_usd: 3.003, flags: [] })),
    );
  });

  test("a payload above the server's limit, whose row is above it too", async () => {
    const { replicas, written } = await twoReplicas();
    const answer = randomBytes(2e6).toString('hex');
    await replicas[0].send([...refundRun(1, answer), ...numbers(4, 2).flatMap((trace) => refundRun(trace))]);
    const rows = await written(5, 'rows.jsonl');
    expect(rows.find(({ id }) => id === traceId(1)).output === answer).toBe(true);
  });
});

describe.each(['all', 'budgets'])('with share: %s', (share) => {
  test('a call that is in two traces is charged once, wherever each trace is scored', async () => {
    const processors = { budget: { limit_usd: 0.025 }, 'budget/user': { key: 'user_id', limit_usd: 1 } };
    const { replicas, sendRoundRobin, written } = await twoReplicas({ processors }, { share });
    await sendRoundRobin(
      numbers(8).flatMap((call) => [
        sdkCall(call, { scope: 'instrumentation', at: [1, 1500 * call], user: 'ann' }),
        sdkCall(100 + 3 * call, { scope: 'sdk', at: [0, 1500 * call + 1], id: `r${call}` }),
      ]),
    );
    expect((await written(32)).filter(({ passed }) => passed === false)).toEqual([]);
    for (const path of ['/budgets/budget?key=all', '/budgets/user?key=ann'])
      await eventually(async () => expect(await replicas[0].get(path)).toMatchObject({ spent_usd: 0.024 }));
    // Processes that share only budgets keep their own metrics.
    if (share === 'budgets') return;
    await eventually(async () => {
      const scrapes = await Promise.all(replicas.map(({ metrics }) => metrics()));
      const total = (name) => scrapes.reduce((sum, read) => sum + read(name), 0);
      expect([total('call_records_total'), total('model_calls_total')]).toEqual([8, 8]);
      expect(total('model_spend_usd_total')).toBeCloseTo(0.024, 9);
    });
  });

  test('a budget is one total, which alerts once', async () => {
    const { replicas, sendRoundRobin, written, fleet } = await twoReplicas(
      {
        processors: { budget: { limit_usd: 0.1 } },
        exporters: { jsonl: { path: 'scores.jsonl' }, 'jsonl/alerts': { path: 'alerts.jsonl', records: 'alerts' } },
        service: { assembly: { quiet: '200ms', rootless_quiet: '1h' } },
      },
      { share },
    );
    const runs = numbers(12).map((trace) => refundRun(trace));
    await sendRoundRobin(runs.map((spans) => spans.slice(0, 3)));
    for (const { get } of replicas)
      await eventually(async () =>
        expect(await get('/budgets/budget?key=all')).toMatchObject({ spent_usd: 0.108, over: true }),
      );
    await sendRoundRobin(runs.map((spans) => spans.slice(3)));
    expect(await written(12)).toMatchObject(Array(12).fill({ value: 0.108, passed: false }));
    expect(fleet.lines('alerts.jsonl')).toMatchObject([{ kind: 'budget', limit_usd: 0.1 }]);
  });

  test("a judge's cap worth five calls allows five", async () => {
    const usage = { prompt_tokens: 9, completion_tokens: 1000 };
    const judge = await startServer(() => sleep(100, { body: { ...verdict(true).body, usage } }));
    const { sendRoundRobin, written } = await twoReplicas(
      {
        prices: { 'test-model': { input_per_mtok: 0, output_per_mtok: 10 } },
        judges: { main: judgeAt(judge, { max_tokens: 1000, concurrency: 20, cap: { limit_usd: 0.05 } }) },
        processors: { llm_judge: { criteria: 'Is good.' } },
      },
      { share },
    );
    await sendRoundRobin(numbers(30).map((trace) => refundRun(trace, `Answer ${trace}`)));
    const scored = (await written(30)).filter(({ status }) => status === 'scored');
    expect([scored.length, judge.requests.length]).toEqual([5, 5]);
  });
});

test('a sidecar goes on scoring while NATS is down, and its charges reach the shared total later', async () => {
  const { server, replicas, written, fleet } = await twoReplicas(
    { processors: { budget: { limit_usd: 1 } } },
    { share: 'budgets' },
  );
  await server.kill();
  await replicas[0].send(refundRun());
  expect(await written(1)).toMatchObject([{ status: 'skipped', comment: expect.stringMatching(/could not be read/) }]);
  expect((await fetch(`${replicas[1].admin}/budgets/budget?key=all`)).status).toBe(503);
  await replicas[0].end('SIGKILL');
  await start(fleet.directories()[0]);
  await server.start();
  await eventually(async () =>
    expect(await replicas[1].get('/budgets/budget?key=all')).toMatchObject({ spent_usd: 0.009 }),
  );
});

test('a verdict is paid for once, whichever replica needs it', async () => {
  const judge = await startServer(() => verdict(true));
  const { replicas, written, fleet } = await twoReplicas({
    judges: { main: judgeAt(judge) },
    processors: { llm_judge: { criteria: 'Is good.' } },
  });
  await replicas[0].send(refundRun(1));
  await written(1);
  await replicas[0].send(numbers(12, 2).flatMap((trace) => refundRun(trace)));
  await written(13);
  expect(judge.requests).toHaveLength(1);
  for (const { metrics } of fleet.living()) expect((await metrics())('judge_calls_total')).toBeGreaterThan(0);
});

test('a session has all of its turns, wherever they were scored, and any replica explains each', async () => {
  const { replicas, sendRoundRobin, written } = await twoReplicas({
    processors: { no_errors: {}, 'cost/session': { level: 'session', max_usd: 1 } },
    service: { ...QUICK, sessions: { idle: '5s' } },
  });
  const turn = (trace) => [
    llm(2, { trace, prompt: [user(`Question ${trace}`)], reply: says('Answer'), tokens: [1000, 100] }),
    agent(1, {
      trace,
      input: `Question ${trace}`,
      output: 'Answer',
      attributes: { 'session.id': `chat-${trace % 3}` },
    }),
  ];
  await sendRoundRobin([numbers(12).flatMap(turn)]);
  const sessions = (await written(15)).filter(({ name }) => name === 'session');
  expect(sessions).toMatchObject(Array(3).fill({ value: 0.012, revision: 1 }));

  for (const { get } of replicas) {
    for (const trace of numbers(12))
      await eventually(async () =>
        expect(await get(`/api/traces/${traceId(trace)}`)).toMatchObject({
          state: 'finished',
          evaluators: [{ outcome: 'passed' }, { name: 'session', outcome: 'passed' }],
          deliveries: [{ status: 'delivered' }, { status: 'delivered' }],
        }),
      );
    const listed = [];
    for (let cursor = ''; cursor !== null; ) {
      const page = await get(`/api/traces?limit=5&cursor=${cursor}`);
      listed.push(...page.traces.map(({ trace_id }) => trace_id));
      cursor = page.cursor;
    }
    expect(listed.sort()).toEqual(numbers(12).map(traceId));
  }
  expect((await evalcol(['explain', traceId(5)], { cwd: replicas[1].directory })).stdout).toMatch(/finished/);
});

test('any replica lists and retries the dead letters of all, and a stopped one says that it cannot', async () => {
  let status = 400;
  const backend = await startServer(() => ({ status }));
  const { replicas, sendRoundRobin } = await twoReplicas({
    exporters: { otlp: { endpoint: backend.url, encoding: 'json' } },
  });
  await sendRoundRobin(numbers(8).map((trace) => refundRun(trace)));
  const outbox = (...words) => evalcol(['outbox', ...words, '--json'], { cwd: replicas[0].directory });
  const queue = async () => JSON.parse((await outbox('list')).stdout).find(({ exporter }) => exporter === 'otlp');
  await eventually(async () => expect(await queue()).toMatchObject({ rejected: 8 }));
  status = 200;
  expect(JSON.parse((await outbox('retry', 'otlp')).stdout).records).toBeGreaterThanOrEqual(8);
  await eventually(async () => expect(await queue()).toMatchObject({ rejected: 0, waiting: 0 }));
  await replicas[0].end('SIGTERM');
  expect(await outbox('list')).toMatchObject({ code: 2, stderr: expect.stringMatching(/only a running replica/) });
});

test('Langfuse gets the spans and the scores of every partition once', async () => {
  const langfuse = await startLangfuse();
  const { LANGFUSE_PUBLIC_KEY: public_key, LANGFUSE_SECRET_KEY: secret_key } = langfuse.variables;
  const exporters = { langfuse: { endpoint: langfuse.url, public_key, secret_key, forward_spans: true } };
  const { sendRoundRobin, fleet } = await twoReplicas({ exporters });
  await sendRoundRobin(numbers(8).map((trace) => refundRun(trace)));
  await eventually(() => expect(langfuse.scores()).toHaveLength(8));
  await fleet.idle();
  expect(langfuse.spans).toHaveLength(32);
});

test("any replica starts and finishes a run's snapshot, and its owner scores it", async () => {
  const database = sqliteWith('CREATE TABLE refunds (id INTEGER PRIMARY KEY)');
  const assertions = [{ diff_type: 'added', entity: 'refunds', expected_count: 1 }];
  const { replicas, written } = await twoReplicas({
    processors: { state_diff: { snapshots: { database }, assertions } },
  });
  const call = async ({ admin }, trace, action) =>
    (await fetch(`${admin}/snapshots/${traceId(trace)}/${action}`, { method: 'POST' })).status;
  for (const trace of numbers(4)) {
    expect(await call(replicas[0], trace, 'start')).toBe(200);
    writeTo(database, `INSERT INTO refunds VALUES (${trace})`);
    expect([await call(replicas[1], trace, 'finish'), await call(replicas[1], trace, 'start')]).toEqual([200, 409]);
    await replicas[0].send(refundRun(trace));
  }
  expect(await written(4)).toMatchObject(Array(4).fill({ passed: true }));
});

test('a replica that reloads its config keeps its open traces', async () => {
  const { replicas, fleet, written } = await twoReplicas();
  const runs = numbers(8).map((trace) => refundRun(trace));
  await replicas[0].send(runs.flatMap((spans) => spans.slice(0, 2)));
  process.kill(replicas[0].pid, 'SIGHUP');
  await eventually(async () => expect((await replicas[0].metrics())('reloads_total', { outcome: 'applied' })).toBe(1));
  await replicas[0].send(runs.flatMap((spans) => spans.slice(2)));
  expect(await written(8, 'rows.jsonl')).toMatchObject(Array(8).fill({ llm_calls: 2, flags: [] }));
  await fleet.balanced();
});

describe('joining', () => {
  async function refusalOf(cluster) {
    const { ended, log } = launch(configured({ service: { cluster } }));
    expect(await ended).toBe(2);
    return log.join('\n');
  }

  test('works over TLS with a password, and reports a wrong one without printing it', async () => {
    const directory = temporaryDirectory();
    writeCertificate(directory);
    const [cert_file, key_file] = ['cert.pem', 'key.pem'].map((name) => join(directory, name));
    const { url } = await startNats({
      tls: { cert_file, key_file, ca_file: cert_file, verify: true },
      authorization: { user: 'evalcol', password: 'right-horse' },
    });
    const nats = {
      servers: [url],
      user: 'evalcol',
      password: 'right-horse',
      tls: { ca_file: cert_file, cert_file, key_file },
    };
    const fleet = fleetOf([], { service: QUICK }, { nats });
    const replica = await fleet.add();
    await fleet.balanced();
    await replica.send(refundRun());
    await eventually(() => expect(fleet.lines()).toHaveLength(1));

    const refusal = await refusalOf({ nats: { ...nats, password: 'wrong-horse' } });
    expect([/refused the credentials/.test(refusal), /horse/.test(refusal + replica.log)]).toEqual([true, false]);
    expect(await refusalOf({ nats: { ...nats, tls: {} } })).toMatch(/Cannot use TLS.*self.signed/);
  });

  test('works with a token, and never in the clear when TLS is asked for', async () => {
    const { url } = await startNats({ authorization: { token: 'open-sesame' } });
    const fleet = fleetOf([], {}, { nats: { servers: url, token: 'open-sesame' } });
    await fleet.add();
    await fleet.balanced();
    expect(await refusalOf({ nats: { servers: url.replace('nats:', 'tls:'), token: 'open-sesame' } })).toMatch(
      /Cannot use TLS/,
    );
  });

  test('works with a .creds file however it was saved, and reports an invalid one', async () => {
    const { settings, credentials } = operatorMode();
    const { url } = await startNats(settings);
    const files = {
      'windows.creds': `\ufeff${credentials.trim().replaceAll('\n', '\r\n')}`,
      'other.creds': 'SUASECRET',
    };
    const directory = directoryWith(files);
    const natsWith = (file) => ({ servers: [url], credentials_file: join(directory, file) });
    const fleet = fleetOf([], { service: QUICK }, { nats: natsWith('windows.creds') });
    const replica = await fleet.add();
    await fleet.balanced();
    await replica.send(refundRun());
    await eventually(() => expect(fleet.lines()).toHaveLength(1));
    const refusal = await refusalOf({ nats: natsWith('other.creds') });
    expect([/credentials_file/.test(refusal), /SECRET/.test(refusal)]).toEqual([true, false]);
  });

  test('is refused without JetStream, or with another number of partitions', async () => {
    const plain = await startNats({ jetstream: false });
    expect(await refusalOf({ nats: { servers: [plain.url] } })).toMatch(/nats-server -js/);
    const server = await startNats();
    await fleetOf(server).add();
    expect(await refusalOf({ nats: { servers: [server.url] }, partitions: 8 })).toMatch(/has 4 partitions/);
  });
});
