import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Metrics } from '../../src/admin/metrics.js';
import { CAPTURES, readCapture } from '../support/captures.js';
import { configured, eventually, start as startProcess } from '../support/faults/child.js';
import { evaluateFiles } from '../support/process.js';
import { BASE_CONFIG, MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, PRICES, sdkCall, traceId } from '../support/spans.js';

const CAPTURE = 'js2-anthropic-twin-no-parent';
const BUDGETS = {
  budget: { limit_usd: 0.004 },
  'budget/tokens': { limit_tokens: 1e9 },
  'budget/calls': { limit_calls: 1e9 },
  'budget/user': { key: 'user_id', limit_usd: 100 },
  'budget/trace': { key: 'trace_id', limit_usd: 100 },
};
const SESSION_TOTALS = {
  'expression/cost': { level: 'session', expression: 'cost_usd' },
  'expression/input': { level: 'session', expression: 'usage.input_tokens' },
  'expression/calls': { level: 'session', expression: 'llm_calls' },
};

/** Two records of one call that costs $0.003. */
const first = (options) => sdkCall(1, { scope: 'instrumentation', at: [1, 900], ...options });
const second = (options) => sdkCall(2, { scope: 'sdk', at: [0, 901], id: 'r1', ...options });

const start = (processors = BUDGETS, service = {}) => startTestService({ processors, service });
const spent = async (service, name, key = 'all') => (await service.allowance(name, key)).spent_usd;
const round = (usd) => Number(usd.toFixed(9));

async function expectTotals(service, usd, tokens, calls) {
  expect({
    budget: await service.allowance('budget', 'all'),
    tokens: (await service.allowance('tokens', 'all')).spent_tokens,
    calls: (await service.allowance('calls', 'all')).spent_calls,
    spend: round(service.count('model_spend_usd')),
    counted: [service.count('model_calls'), service.count('model_calls', { outcome: 'unpriced' })],
  }).toMatchObject({ budget: { spent_usd: usd, unpriced_calls: 0 }, tokens, calls, spend: usd, counted: [calls, 0] });
}

const ARRIVALS = [
  ['together', (items) => [items]],
  ['in order', (items) => items.map((each) => [each])],
  ['in reverse', (items) => items.toReversed().map((each) => [each])],
];

describe.each(ARRIVALS)('arriving %s', (_, split) => {
  const play = async (items, processors) => {
    const service = await start(processors);
    for (const request of split(items)) await service.play(request);
    return service;
  };

  test('the recorded call keeps its cost in both rows, and is in each total once', async () => {
    const service = await play(readCapture(CAPTURE).items());
    const [row, other] = service.rows();
    expect([row.cost_usd, other.cost_usd]).toEqual([0.00041, 0.00041]);
    await expectTotals(service, 0.00041, 2232, 1);
    for (const { trace_id } of [row, other]) expect(await spent(service, 'trace', trace_id)).toBe(0.00041);
  });

  test.each([
    ['a shared response id', { id: 'r1' }, {}, 0.003],
    ['one response id', {}, {}, 0.003],
    ['no response id', {}, { id: undefined }, 0.003],
    ['no usage on one', { tokens: [] }, {}, 0.003],
    ['no output count on one', { tokens: [1000] }, {}, 0.003],
    ['a cache count on one', {}, { cached: 500 }, 0.0021],
    ['cached tokens left out of one', { tokens: [500, 100] }, { cached: 500 }, 0.0021],
    ['only the name of a deployment on one', { model: 'prod' }, { requested: 'prod' }, 0.003],
    ['ends on both sides of a slot', { at: [1, 3999] }, { at: [0, 4001] }, 0.003],
  ])('records with %s count once, at the fuller figure', async (_, one, other, usd) => {
    await expectTotals(await play([first(one), second(other)]), usd, 1100, 1);
  });

  test.each([
    ['identical parallel requests', { scope: 'sdk', id: 'r1' }, {}],
    ['different response ids', { id: 'r2' }, {}],
    ['different services', { id: 'r1', service: 'other' }, {}],
    ['different processes', { id: 'r1', resource: { 'process.pid': 1 } }, { resource: { 'process.pid': 2 } }],
    ['one response id, one after the other', { id: 'r1', at: [902, 1500] }, {}],
    ['one response id, barely overlapping', { id: 'r1', at: [700, 1600] }, {}],
    ['a hit in a response cache', { id: 'r1', at: [901, 902] }, {}],
    ['different users', { user: 'ann' }, { user: 'bob' }],
    ['different replies', { reply: 'Yes.' }, { reply: 'No.' }],
  ])('two real calls count twice: %s', async (_, one, other) => {
    await expectTotals(await play([first(one), second(other)]), 0.006, 2200, 2);
  });

  test('calls with one response id and different token counts count twice', async () => {
    await expectTotals(await play([first({ id: 'r1', tokens: [1000, 200] }), second()]), 0.007, 2300, 2);
  });

  test('the user that only one trace names is charged once, at the figure that only the other has', async () => {
    const service = await play([first({ user: 'ann', tokens: [] }), second()]);
    expect(await service.allowance('user', 'ann')).toMatchObject({ spent_usd: 0.003, unpriced_calls: 0 });
  });

  test('a duplicate does not take a budget over its limit', async () => {
    const service = await play([first(), second()], { budget: BUDGETS.budget });
    expect([service.count('alerts'), service.scores()]).toMatchObject([0, [{ passed: true }, { passed: true }]]);
  });

  test('a call that ends at the edge of a window is charged to one window', async () => {
    const service = await play([first({ at: [1, MINUTE - 1] }), second({ at: [0, MINUTE + 1] })], {
      budget: { limit_usd: 1, window: '1m' },
    });
    const [one, other] = service.scores();
    expect([one.value, other.value, one.metadata]).toEqual([0.003, 0.003, other.metadata]);
  });

  test('a config with no budget counts the spend once', async () => {
    const service = await play([first(), second()], BASE_CONFIG.processors);
    expect([service.count('model_spend_usd'), service.count('call_records')]).toEqual([0.003, 1]);
  });

  test('a session counts the call once', async () => {
    const service = await play([first({ session: 's', tokens: [] }), second({ session: 's' })], SESSION_TOTALS);
    await service.wait(60 * MINUTE);
    expect(service.scores().map(({ value }) => value)).toEqual([0.003, 1000, 1]);
  });
});

test('parallel calls that are each recorded twice count once each, in any order and across restarts', async () => {
  const records = [0, 1, 2].flatMap((call) => [
    sdkCall(2 * call + 1, { scope: 'instrumentation', at: [call, 900 + call], user: 'ann' }),
    sdkCall(2 * call + 2, { scope: 'sdk', at: [call, 901 + call], id: 'same' }),
  ]);
  const orders = fc.shuffledSubarray([...records, 'restart', 'restart', 'close'], { minLength: 9 });
  await fc.assert(
    fc.asyncProperty(orders, async (order) => {
      let service = await start();
      let spend = 0;
      for (const step of order) {
        if (step === 'restart') {
          const old = service;
          service = await old.restart();
          spend += old.count('model_spend_usd');
        } else if (step !== 'close') await service.send([step]);
        await service.wait(step === 'close' ? 6 * SECOND : 100);
      }
      await service.wait(6 * SECOND);
      spend += service.count('model_spend_usd');
      expect([await spent(service, 'budget'), await spent(service, 'user', 'ann'), round(spend)]).toEqual([
        0.009, 0.009, 0.009,
      ]);
      await service.stop();
    }),
    { numRuns: 10 },
  );
});

test('a call that was counted before a crash is not counted again after it', async () => {
  const directory = configured({ processors: BUDGETS, service: { assembly: { quiet: '100ms' } } });
  const before = await startProcess(directory);
  await before.send([first()]);
  await before.idle();
  await before.end('SIGKILL');
  const after = await startProcess(directory);
  await after.send([second()]);
  await eventually(async () => expect((await after.metrics())('call_records_total')).toBe(1));
  expect((await after.metrics())('model_spend_usd_total')).toBe(0);
  expect(await after.get('/budgets/budget?key=all')).toMatchObject({ spent_usd: 0.003 });
});

test('a late span that duplicates a call in another trace adds nothing', async () => {
  const service = await start();
  await service.play(agent(1), second());
  await service.play(first({ span: 2 }));
  expect(await spent(service, 'budget')).toBe(0.003);
});

test('a trace that stays open after its call is forgotten keeps its share', async () => {
  const service = await start(BUDGETS, { assembly: { quiet: '2h', max_age: '3h', root_when: 'name == "span 1"' } });
  await service.send([second()]);
  await service.wait(SECOND);
  await service.send([first({ span: 2 })]);
  for (let hour = 0; hour < 4; hour++) await service.wait(61 * MINUTE);
  expect([service.rows().length, await spent(service, 'budget')]).toEqual([2, 0.003]);
  expect(await spent(service, 'trace', traceId(1))).toBe(0.003);
});

test('a call is forgotten after an hour, and a restart does not bring it back', async () => {
  let service = await start();
  await service.play(first());
  await service.wait(61 * MINUTE);
  service = await service.restart();
  await service.play(second());
  expect(await spent(service, 'budget')).toBe(0.006);
});

test('a scraped counter does not go down when the spend is corrected', async () => {
  const metrics = new Metrics();
  const scrapeAfter = async (usd) => {
    metrics.add('model_spend_usd', { model: 'm' }, usd);
    return /model_spend_usd_total\{model="m"\} (.*)/.exec((await metrics.render(undefined)).text)[1];
  };
  expect([await scrapeAfter(3), await scrapeAfter(-1), await scrapeAfter(2)]).toEqual(['3', '3', '4']);
});

test('offline, the scorecard and the budget have the call once, and each row has it', async () => {
  const files = { 'traces.pb': readFileSync(join(CAPTURES, CAPTURE, '001.traces.pb')) };
  const config = { processors: { budget: { limit_usd: 0.0005 } }, prices: PRICES };
  const { cwd, scores } = await evaluateFiles(config, files);
  const scorecard = JSON.parse(readFileSync(join(cwd, 'out/scorecard.json'), 'utf8'));
  expect(scorecard.cost_usd).toMatchObject({ rows: 2, total: 0.00041, max: 0.00041 });
  expect(scores).toMatchObject([
    { value: 0.00041, passed: true },
    { value: 0.00041, passed: true },
  ]);
});
