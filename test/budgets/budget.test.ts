import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { captureNames, readCapture } from '../support/captures.js';
import { readLines, temporaryDirectory } from '../support/files.js';
import { evaluateFiles, startProcess, writeConfig } from '../support/process.js';
import { BASE_CONFIG, MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, chain, EPOCH, llm, PRICES, refundRun, span, traceId } from '../support/spans.js';

const HOUR = 60 * MINUTE;
const exporters = { ...BASE_CONFIG.exporters, 'jsonl/alerts': { path: 'alerts.jsonl', records: 'alerts' } };
const alertsOf = ({ directory }) => readLines(join(directory, 'alerts.jsonl'));
const start = (budget, others) => startTestService({ processors: { ...others, budget }, exporters });
const spent = async (service, key = 'all') => (await service.allowance('budget', key)).spent_usd;
/** Builds a model call that costs $0.003 at the test prices. */
const call = (id, options) => llm(id, { tokens: [1000, 100], ...options });
const usage = (input, output) => ({ 'llm.token_count.prompt': input, 'llm.token_count.completion': output });

async function arrive(service, ...requests) {
  for (const items of requests) {
    await service.send(items);
    await service.wait(100);
  }
}

test('a looping agent raises each alert once while its trace is still open, and then fails its score', async () => {
  const service = await start({ key: 'trace_id', limit_usd: 0.006, warn_at: [0.5] }, { no_errors: { sample: 0 } });
  const levels = [];
  for (const id of [2, 3, 4, 5]) {
    await arrive(service, [call(id)]);
    levels.push(alertsOf(service).map(({ level }) => level));
  }
  expect([levels, service.status().openTraces]).toEqual([[[0.5], [0.5], [0.5, 1], [0.5, 1]], 1]);
  expect(alertsOf(service)[1]).toMatchObject({
    name: 'budget',
    kind: 'budget',
    key: traceId(1),
    limit_usd: 0.006,
    spent_usd: 0.009,
    trace_id: traceId(1),
    timestamp: '2026-06-01T00:00:00.490Z',
  });

  await arrive(
    service,
    [agent(1)],
    refundRun(2)
      .slice(0, 1)
      .concat(agent(1, { trace: 2 })),
  );
  await service.wait(6 * SECOND);
  expect(service.scores()).toMatchObject([
    { value: 0.012, passed: false, comment: '$0.012 is over the budget of $0.006' },
    { value: 0.003, passed: true },
  ]);
});

test('resends, restarts, duplicate spans and parents never charge twice, in any order and any split', async () => {
  const items = [
    agent(1, { attributes: usage(3000, 300) }),
    chain(2, { at: [100, 900] }),
    llm(3, { parent: 2, tokens: [1000, 100], scope: 'framework' }),
    llm(5, { parent: 3, at: [301, 389], tokens: [1000, 100], scope: 'sdk' }),
    llm(4, { parent: 2, tokens: [2000, 200], scope: 'framework' }),
    llm(6, { at: [401, 489], tokens: [2000, 200], scope: 'sdk' }),
  ];
  const orders = fc.shuffledSubarray([...items, ...items, 'restart'], { minLength: 13 });
  await fc.assert(
    fc.asyncProperty(orders, async (order) => {
      let service = await startTestService({
        processors: { budget: { limit_usd: 0.009 } },
        exporters,
        service: { assembly: { root_when: 'false' } },
      });
      for (const step of order) {
        if (step === 'restart') service = await service.restart();
        else await arrive(service, [step]);
      }
      expect(await spent(service)).toBe(0.009);
      await service.wait(6 * MINUTE);
      expect([await spent(service), alertsOf(service), service.scores()[0].passed]).toEqual([0.009, [], true]);
      await service.stop();
    }),
    { numRuns: 8 },
  );
});

test('on every capture, sent a span at a time, the budget equals the sum of the rows that repeat no call', async () => {
  const processors = {
    budget: { limit_usd: 100 },
    'budget/tokens': { limit_tokens: 1e9 },
    'budget/calls': { limit_calls: 1e9 },
  };
  const service = await startTestService({ processors, service: { assembly: { quiet: '5m' } } });
  for (const name of captureNames()) {
    for (const item of readCapture(name).items()) {
      await service.send([item]);
      await service.wait(10);
    }
  }
  for (const minutes of [6, 30]) await service.wait(minutes * MINUTE);
  // In these captures, the Anthropic SDK has started traces of its own for calls that another trace has too.
  const twice = ['js-oi-langchain-anthropic-ends-in-error', 'js2-anthropic-twin-no-parent', 'js3-oi-langchain'];
  const traceIds = twice.flatMap((name) =>
    readCapture(name)
      .items()
      .map((item) => item.traceId),
  );
  const repeats = captureNames().flatMap((name) => readCapture(name).duplicates);
  const isRepeat = ({ id, name }) =>
    repeats.includes(id) || (traceIds.includes(id) && name === 'anthropic.messages.create');
  const rows = service.rows().filter((row) => !isRepeat(row));
  const sum = (read) => rows.reduce((total, row) => total + (read(row) ?? 0), 0);
  expect(sum((row) => row.cost_usd)).toBeGreaterThan(0.1);
  expect(await spent(service)).toBeCloseTo(
    sum((row) => row.cost_usd),
    9,
  );
  expect((await service.allowance('tokens', 'all')).spent_tokens).toBe(
    sum(({ usage }) => usage && usage.input_tokens + usage.output_tokens),
  );
  expect((await service.allowance('calls', 'all')).spent_calls).toBe(sum((row) => row.llm_calls));
}, 240_000);

test("a parent's total counts only at close, and then its late children add nothing", async () => {
  const service = await start({ limit_usd: 1 });
  await arrive(service, [agent(1, { attributes: { ...usage(1000, 100), 'llm.model_name': 'test-model' } })]);
  expect(await spent(service)).toBe(0);
  await service.wait(6 * SECOND);
  await arrive(service, [call(2)]);
  expect(await spent(service)).toBe(0.003);
});

test("a late call is charged once, to its trace's key, and a late duplicate span is not", async () => {
  const service = await start({ key: 'user_id', limit_usd: 1 });
  await arrive(service, [call(2), agent(1, { attributes: { 'user.id': 'ann' } })]);
  await service.wait(6 * SECOND);
  await arrive(service, [call(2)], [call(3)], [call(3), call(9, { at: [201, 289], scope: 'sdk' })]);
  const again = await service.restart();
  await arrive(again, [call(3)]);
  expect([await spent(again, 'ann'), again.rows().at(-1).cost_usd]).toEqual([0.006, 0.006]);
});

test('a key that only the root has is charged when that arrives, even late, and a call with none is counted', async () => {
  const service = await start({ key: 'attributes["tenant.id"]', limit_usd: 1 });
  const root = (trace) => span(1, { trace }, { 'tenant.id': 7 });
  await arrive(service, [call(2), call(2, { trace: 2 })]);
  expect(await spent(service, '7')).toBe(0);
  await arrive(service, [root(1)]);
  expect(await spent(service, '7')).toBe(0.003);
  await service.wait(6 * MINUTE);
  expect([service.scores().map(({ status }) => status), service.count('budget_calls', { outcome: 'no_key' })]).toEqual([
    ['scored', 'skipped'],
    1,
  ]);
  await arrive(service, [root(2)]);
  expect(await spent(service, '7')).toBe(0.006);
});

test('spend falls in the window where its span ended, with an alert for each, and by model each call has its own key', async () => {
  const service = await start({ key: 'model', when: 'service == "agent"', limit_calls: 1, window: '1h' });
  const at = (hour) => ({ at: [hour * HOUR - 500, hour * HOUR + 1] });
  await arrive(service, [
    call(2, at(1)),
    call(3, { ...at(1), model: 'other' }),
    call(4, at(2)),
    call(5, at(2)),
    call(6, { ...at(1), service: 'batch' }),
  ]);
  expect(await service.allowance('budget', 'test-model')).toMatchObject({
    spent_calls: 1,
    remaining_calls: 0,
    over: false,
    window_start: new Date(EPOCH + HOUR).toISOString(),
  });
  await arrive(service, [call(7, at(1))]);
  expect(
    alertsOf(service).map(({ key, window_start, spent_calls }) => [key, window_start.slice(11, 13), spent_calls]),
  ).toEqual([
    ['test-model', '02', 2],
    ['test-model', '01', 2],
  ]);
});

test('an unpriced call is shown, and keeps the budget from passing', async () => {
  const service = await start({ limit_usd: 1 });
  await arrive(service, [call(2), call(3, { model: 'arn:opaque' }), agent(1)]);
  await service.wait(6 * SECOND);
  expect(await service.allowance('budget', 'all')).toMatchObject({ spent_usd: 0.003, unpriced_calls: 1 });
  expect(service.scores()).toMatchObject([{ status: 'skipped', comment: expect.stringContaining('lower bound') }]);
});

test('a key lasts while it is charged, and then expires', async () => {
  const service = await start({ key: 'service', limit_usd: 1, expire_after: '10m' });
  const totals = [];
  for (const [trace, minutes] of [
    [1, 8],
    [2, 8],
    [3, 11],
    [4, 1],
  ]) {
    await arrive(service, [call(2, { trace }), agent(1, { trace })]);
    await service.wait(minutes * MINUTE);
    totals.push(await spent(service, 'agent'));
  }
  expect(totals).toEqual([0.003, 0.006, 0, 0.003]);
});

test('redact masks the key in alerts and scores, without merging two keys, and a filter does not stop the charging', async () => {
  const service = await start(
    { key: 'user_id', limit_usd: 0.005 },
    { redact: {}, filter: { drop: `trace_id == "${traceId(1)}"` } },
  );
  const by = (trace, name) => [
    call(2, { trace }),
    agent(1, { trace, attributes: { 'user.id': `${name}@example.com` } }),
  ];
  await arrive(service, by(1, 'jo'), by(2, 'al'), by(3, 'jo'));
  await service.wait(6 * SECOND);
  expect(alertsOf(service)).toMatchObject([{ key: '[email]', trace_id: traceId(3) }]);
  expect(service.scores().map(({ passed, metadata }) => [passed, metadata.key])).toEqual([
    [true, '[email]'],
    [false, '[email]'],
  ]);
});

test('a killed process keeps its totals, and the admin port says what is left', async () => {
  const directory = temporaryDirectory();
  writeConfig(directory, { processors: { 'budget/per user': { key: 'user_id', limit_usd: 0.01 } }, exporters });
  const ask = ({ admin }, query = 'per%20user?key=a%2Fb') => fetch(`${admin}/budgets/${query}`);
  const reaches = (process, amount) =>
    vi.waitUntil(async () => (await (await ask(process)).json()).spent_usd === amount, 10_000);
  const own = (id) => call(id, { attributes: { 'user.id': 'a/b' } });
  const first = await startProcess(directory);
  await first.send([own(2)]);
  await reaches(first, 0.003);
  await first.send([own(3)]);
  await first.end('SIGKILL');

  const second = await startProcess(directory);
  await second.send([own(2), own(4)]);
  await reaches(second, 0.009);
  expect(await (await ask(second)).json()).toMatchObject({ key: 'a/b', remaining_usd: 0.001, over: false });
  expect([(await ask(second, 'other?key=a')).status, (await ask(second, 'per%20user')).status]).toEqual([404, 400]);
});

test('eval charges the rows of a dataset, and writes the alerts', async () => {
  const rows = [0.4, 0.7].map((cost_usd) => ({ user_id: 'ann', cost_usd, start_time: '2026-06-01' }));
  const { cwd, scores } = await evaluateFiles(
    { processors: { budget: { key: 'user_id', limit_usd: 1 } }, prices: PRICES },
    { 'a.jsonl': rows },
  );
  expect([scores.map(({ passed }) => passed), readLines(join(cwd, 'out/alerts.jsonl'))]).toMatchObject([
    [true, false],
    [{ key: 'ann', spent_usd: 1.1 }],
  ]);
});

test('in a trace that works for several tenants, each call is charged to the tenant of its parent span', async () => {
  const service = await start({ key: 'user_id', limit_usd: 0.004 });
  const job = (id, name) => chain(id, { attributes: { 'user.id': name } });
  await arrive(service, [call(3, { parent: 2 }), job(2, 'ann')], [call(5, { parent: 4 })], [job(4, 'bob'), agent(1)]);
  await service.wait(6 * SECOND);
  expect([await spent(service, 'ann'), await spent(service, 'bob'), alertsOf(service)]).toEqual([0.003, 0.003, []]);
});

test.each([
  ['attributes["api_key"]', '[api_key]'],
  ['user_id + "_" + model', '[email]_test-model'],
])('redact masks what the key %s is made of', async (key, shown) => {
  const service = await start({ key, limit_calls: 0 }, { redact: {} });
  await arrive(service, [call(2, { attributes: { api_key: 'opaque', 'user.id': 'jo@example.com' } })]);
  expect(alertsOf(service)).toMatchObject([{ key: shown }]);
});

test.each([
  ['a child of the same scope', call(9, { parent: 2, at: [201, 289] }), 0.003],
  [
    'a call of another model and prompt',
    llm(9, { at: [201, 289], scope: 'b', model: 'b', tokens: [500, 100] }),
    0.0036,
  ],
  ['a parallel call of the same scope', call(9, { at: [201, 289] }), 0.006],
])('a late span that is %s is charged as the row would count it', async (_, late, total) => {
  const prices = { ...PRICES, b: { input_per_mtok: 1, output_per_mtok: 1 } };
  const service = await startTestService({ processors: { 'budget/constructor': { limit_usd: 1 } }, prices });
  await arrive(service, [call(2), agent(1)]);
  await service.wait(6 * SECOND);
  await arrive(service, [late]);
  expect((await service.allowance('constructor', 'all')).spent_usd).toBe(total);
});

test("late calls take the place of a parent's unpriced total, and a `when` on the root still covers them", async () => {
  const service = await start({ when: 'attributes["plan"] == "free"', limit_usd: 1 });
  await arrive(service, [agent(1, { attributes: { ...usage(2000, 200), plan: 'free' } })]);
  await service.wait(6 * SECOND);
  await arrive(service, [call(2)], [call(3)]);
  expect(await service.allowance('budget', 'all')).toMatchObject({ spent_usd: 0.006, unpriced_calls: 0 });
});

test('a run is over its budget even if its account expired while it was open', async () => {
  const service = await start({ key: 'trace_id', limit_usd: 0.001, expire_after: '1m' });
  await arrive(service, [call(2)]);
  await service.wait(6 * MINUTE);
  expect(service.scores()).toMatchObject([{ value: 0.003, passed: false }]);
});

test('a call with no times is charged to the present window', async () => {
  const service = await start({ limit_usd: 1, window: '1h' });
  await arrive(service, [{ ...call(2), startTimeUnixNano: '0', endTimeUnixNano: '0' }]);
  expect(await spent(service)).toBe(0.003);
});
