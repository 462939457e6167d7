import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { readLines, temporaryDirectory } from '../support/files.js';
import { startProcess, writeConfig } from '../support/process.js';
import { chatReply, judgeAt, NEVER, promptOf, startServer, verdict } from '../support/servers.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, llm, refundRun, says } from '../support/spans.js';

const HOUR = 60 * MINUTE;
/** Only output is charged, so a call costs $0.002 and could cost $0.01. */
const prices = { 'test-model': { input_per_mtok: 0, output_per_mtok: 10 } };
const llm_judge = { criteria: 'Is good.' };
const runs = (from, count) => Array.from({ length: count }, (_, n) => refundRun(from + n, `Answer ${from + n}`)).flat();
const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 5 });
const untilWritten = (scores, count) => expect.poll(scores, { timeout: 30_000, interval: 5 }).toHaveLength(count);

async function start(answer, judge, processors = { llm_judge }, sections = {}) {
  const server = await startServer(answer);
  const service = await startTestService({
    judges: { main: judgeAt(server, { max_tokens: 1000, ...judge }) },
    processors,
    prices,
    ...sections,
  });
  return { service, requests: server.requests };
}

async function score(service, items) {
  await service.send(items);
  await service.wait(6 * SECOND);
}

/** Lets the clock run, a step at a time, until the lanes are empty. */
async function runClock(service, step = SECOND) {
  await until(async () => {
    await service.wait(step);
    return !Object.values(service.status().lanes).some(Boolean);
  });
  await service.settled();
}

const statuses = (service) => service.scores().map(({ status }) => status);
const countOf = (list, value) => list.filter((each) => each === value).length;

describe('the cap', () => {
  test('worth three calls allows three of fifty at once, and the rest are recorded as skipped', async () => {
    const full = () =>
      sleep(50).then(() => ({ body: { ...verdict(true).body, usage: { prompt_tokens: 9, completion_tokens: 1000 } } }));
    const { service, requests } = await start(full, { concurrency: 50, cap: { limit_usd: 0.03 } });
    await score(service, runs(1, 50));
    await service.drained();
    expect([
      requests.length,
      countOf(statuses(service), 'skipped'),
      service.count('judge_calls', { outcome: 'capped' }),
    ]).toEqual([3, 47, 47]);
    expect(service.scores().find(({ status }) => status === 'skipped').comment).toBe(
      "the judge's cap of $0.03 is reached",
    );
  });

  test('makes a call wait for reservations, so that what they do not use is not wasted', async () => {
    const { service, requests } = await start(() => verdict(true), { concurrency: 50, cap: { limit_usd: 0.03 } });
    await score(service, runs(1, 50));
    await service.drained();
    expect([requests.length, service.count('judge_spend_usd')]).toEqual([11, expect.closeTo(0.022, 9)]);
  });

  test("holds across a restart and a clock set back, and opens again at the window's edge", async () => {
    const { service, requests } = await start(() => verdict(true), { cap: { limit_usd: 0.011, window: '2h' } });
    await score(service, runs(1, 1)).then(service.drained);
    const again = await service.restart();
    again.clock.start -= 5 * HOUR;
    await score(again, runs(2, 1)).then(again.drained);
    again.clock.start += 6 * HOUR;
    await score(again, runs(3, 1)).then(again.drained);
    expect([statuses(again), requests.length]).toEqual([['scored', 'skipped', 'scored'], 2]);
  });

  test.each([
    ['a reply with no usage', () => ({ body: { ...verdict(true).body, usage: undefined } }), 1],
    ['a call that hangs', () => NEVER, 1],
    ['a request that was turned away', () => ({ status: 400 }), 3],
  ])('is charged for %s only if it may have been billed', async (_, answer, calls) => {
    const { service, requests } = await start(answer, { concurrency: 1, cap: { limit_usd: 0.015 } });
    await score(service, runs(1, 3));
    await until(() => requests.length > 0);
    await (answer() === NEVER ? runClock(service, 10 * SECOND) : service.drained());
    expect(requests).toHaveLength(calls);
  });

  test('with pacing is spent as the window passes', async () => {
    const { service, requests } = await start(() => verdict(true), {
      concurrency: 1,
      cap: { limit_usd: 0.12, window: '1d', pace: true },
    });
    await score(service, runs(1, 10)).then(service.drained);
    const inFirstHour = requests.length;
    service.clock.start += 2 * HOUR;
    await score(service, runs(11, 10)).then(service.drained);
    expect([inFirstHour, requests.length]).toEqual([3, 8]);
  });

  test('is never passed by 500 traces at once against a slow judge, with kills in the middle', async () => {
    const server = await startServer(() => sleep(40).then(() => verdict(true)));
    const directory = temporaryDirectory();
    const judges = { main: judgeAt(server, { max_tokens: 200, concurrency: 16, cap: { limit_usd: 0.4 } }) };
    writeConfig(directory, { judges, processors: { llm_judge }, prices, service: { assembly: { quiet: '50ms' } } });
    const scores = () => readLines(join(directory, 'scores.jsonl'));

    let process = await startProcess(directory);
    await process.send(runs(1, 500));
    for (const calls of [50, 120]) {
      await until(() => server.requests.length >= calls);
      await process.end('SIGKILL');
      process = await startProcess(directory);
    }
    await untilWritten(scores, 500);
    await process.end('SIGTERM');
    // Every call costs its worst case, $0.002, so the cap is 200 calls. A kill can strand a reservation that was never sent.
    expect(server.requests.length).toBeLessThanOrEqual(200);
    expect(server.requests.length).toBeGreaterThanOrEqual(200 - 2 * 16);
    expect([scores().length, new Set(scores().map(({ id }) => id)).size]).toEqual([500, 500]);
  });
});

test.each([
  [
    '400 for a long prompt',
    { status: 400, body: { error: { message: 'too long for test-key' } } },
    1,
    'HTTP 400: too long for [secret]',
  ],
  ['401', { status: 401, body: { error: { message: 'Incorrect key te***ey' } } }, 1, 'HTTP 401. Check its api_key'],
  ['429 for a spent quota', { status: 429, body: { error: { code: 'insufficient_quota' } } }, 1, 'HTTP 429'],
  ['500 that says not to retry', { status: 500, headers: { 'x-should-retry': 'false' } }, 1, 'HTTP 500'],
  ['redirect', { status: 307, headers: { location: '/elsewhere' } }, 1, 'HTTP 307'],
  ['529', { status: 529 }, 3, 'HTTP 529 (3 tries)'],
])('a %s is an error after the right number of tries', async (_, reply, tries, comment) => {
  const { service, requests } = await start(() => reply, { max_retries: 2, timeout: '1d' });
  await score(service, runs(1, 1));
  await runClock(service);
  expect([requests.length, service.scores()]).toMatchObject([tries, [{ status: 'error', value: null, comment }]]);
  expect(service.wholeLog()).not.toMatch(/test-key|too long|Answer 1/);
});

test('Retry-After holds back all of the judge, and the rate limit spaces its calls', async () => {
  const times = [];
  const answer = (_, number) => {
    times.push(service.clock.now());
    return number === 1 ? { status: 429, headers: { 'retry-after': '90' } } : verdict(true);
  };
  const { service } = await start(answer, { timeout: '1d', rate_limit: { requests: 3 } });
  await score(service, runs(1, 3));
  await until(() => service.count('judge_calls') === 1);
  for (const [step, calls] of [
    [89, 1],
    [1, 2],
    [19, 2],
    [1, 3],
    [20, 4],
  ]) {
    await service.wait(step * SECOND);
    await until(() => service.count('judge_calls') >= calls);
  }
  expect(times.map((time) => (time - times[0]) / SECOND)).toEqual([0, 90, 110, 130]);
});

test('a hung judge delays no other score, and rows that wait too long for it are skipped', async () => {
  const [hung, fine] = [await startServer(() => NEVER), await startServer(() => verdict(true))];
  const judges = { hung: judgeAt(hung, { concurrency: 1, max_retries: 0, max_age: '30s' }), fine: judgeAt(fine) };
  const processors = {
    'llm_judge/hung': { ...llm_judge, judge: 'hung' },
    'llm_judge/fine': { ...llm_judge, judge: 'fine' },
    no_errors: {},
  };
  const service = await startTestService({ judges, processors });
  await score(service, runs(1, 3));
  await untilWritten(service.scores, 6);
  await until(() => hung.requests.length === 1);
  await service.wait(61 * SECOND).then(service.drained);
  expect(
    service
      .scores()
      .slice(6)
      .map(({ comment }) => comment),
  ).toEqual(['no reply in 1m (timeout)', ...Array(2).fill(expect.stringContaining('max_age'))]);
});

test('identical requests make one call, together or after a restart, until the cache is stale', async () => {
  const { service, requests } = await start(() => verdict(true));
  await score(service, [...refundRun(1), ...refundRun(2)]).then(service.drained);
  const again = await service.restart();
  await score(again, refundRun(3)).then(again.drained);
  again.clock.start += 25 * HOUR;
  await score(again, refundRun(4)).then(again.drained);
  expect([
    requests.length,
    again
      .scores()
      .map(({ metadata }) => metadata.cost_usd)
      .sort(),
  ]).toEqual([2, [0, 0, 0.002, 0.002]]);
});

test("with redact and no kept spans, a secret is in no request, score, log or stored byte, even in the judge's reason", async () => {
  const { service, requests } = await start(
    () => verdict(false, 'It names al@example.com.'),
    {},
    { redact: {}, llm_judge },
    { service: { assembly: { max_kept_size: '0' } } },
  );
  await score(service, refundRun(1, 'Mail jo@example.com')).then(service.drained);
  await service.stop();
  const files = readdirSync(service.directory, { recursive: true }).filter((name) => /\.(mdb|log|jsonl)$/.test(name));
  const everything = [
    requests[0].raw,
    service.wholeLog(),
    ...files.map((name) => readFileSync(join(service.directory, name), 'latin1')),
  ].join();
  expect([everything.includes('It names [email].'), everything.includes('@example.com')]).toEqual([true, false]);
});

test.each([
  ['its traceparent', ({ headers }, span) => ({ ...span(), traceId: headers.traceparent.split('-')[1] }), 1],
  ['its header', ({ headers }, span) => span({ 'http.request.header.x-evalcol-judge': headers['x-evalcol-judge'] }), 1],
  ['its messages', ({ body }) => llm(1, { trace: 99, prompt: body.messages, reply: says('Other') }), 2],
  [
    'only the start of its prompt',
    (each) => agent(1, { trace: 99, input: promptOf(each).slice(0, 200), output: 'Other' }),
    2,
  ],
  ['only its reply', () => agent(1, { trace: 99, output: '{"reasoning": "Echoed.", "score": true}' }), 2],
])("a judge's call that comes back with %s is not judged", async (_, echo, rowsScored) => {
  const { service, requests } = await start(
    () => chatReply({ reasoning: 'Echoed.', score: true }),
    {},
    { no_errors: {}, llm_judge },
  );
  await score(service, refundRun()).then(service.drained);
  await score(service, [
    echo(requests[0], (attributes) => agent(1, { trace: 99, input: 'Q', output: 'A', attributes })),
  ]).then(service.drained);
  expect([requests.length, service.count('evaluations', { evaluator: 'no_errors', outcome: 'passed' })]).toEqual([
    1,
    rowsScored,
  ]);
  expect(service.logged(/judge's own call/)).toHaveLength(rowsScored - 1);
});

test('a long Retry-After holds the judge, and the rows that it holds too long are skipped', async () => {
  const answer = () => ({ status: 429, headers: { 'retry-after': '3000' } });
  const { service, requests } = await start(answer, { concurrency: 1, max_age: '2m', timeout: '1d' });
  await score(service, runs(1, 3));
  await until(() => service.count('judge_calls') === 1);
  await runClock(service, 30 * SECOND);
  expect([requests.length, statuses(service).sort()]).toEqual([1, ['error', 'skipped', 'skipped']]);
});

test('shutdown begins no call that it would cut off, and the rows that are left are judged after the next start', async () => {
  let release = () => {};
  const held = new Promise((resolve) => {
    release = resolve;
  });
  const { service, requests } = await start(() => held.then(() => verdict(true)), { concurrency: 1 });
  await score(service, runs(1, 3));
  await until(() => requests.length === 1);
  const stopping = service.stop();
  await sleep(100);
  service.clock.advance(4 * SECOND);
  release();
  await untilWritten(service.scores, 1);
  await sleep(100);
  service.clock.advance(7 * SECOND);
  await stopping;
  expect(requests).toHaveLength(1);
  const again = await service.restart();
  await again.drained();
  expect([requests.length, statuses(again)]).toEqual([3, ['scored', 'scored', 'scored']]);
});
