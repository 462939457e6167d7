import { afterAll, expect, test } from 'vitest';
import { eventually, launchBrowser, openPage, textOf } from '../support/browser.js';
import { temporaryDirectory } from '../support/files.js';
import { startProcess, writeConfig } from '../support/process.js';
import { HANG_UP, judgeAt, startServer, verdict } from '../support/servers.js';
import { ANY_PORT } from '../support/service.js';
import { agent, chain, llm, refundRun, says, tool, traceId, user } from '../support/spans.js';

const browser = await launchBrowser();
afterAll(() => browser.close());

async function start({ service, ...sections } = {}) {
  const directory = temporaryDirectory();
  writeConfig(directory, {
    processors: { no_errors: {}, pii: {} },
    ...sections,
    service: { assembly: { quiet: '100ms' }, ...service },
  });
  const running = await startProcess(directory);
  return { ...running, open: (hash, options) => openPage(browser, running.admin, hash, options) };
}

/** Builds a trace of one question and its answer, which costs $0.003. */
function chat(trace, question, { answer = 'Done.', session, service, ...call } = {}) {
  return [
    llm(2, { trace, service, prompt: [user(question)], reply: says(answer), tokens: [1000, 100], ...call }),
    agent(1, { trace, service, input: question, output: answer, attributes: { 'session.id': session } }),
  ];
}

const LEAK = { answer: 'Write to jane.doe@gmail.com.' };
const pageOf = (trace) => `#/traces/${traceId(trace)}`;
const region = (page, name) => page.getByRole('region', { name, exact: true });
const questions = (page) => eventually(async () => (await page.locator('.question').allInnerTexts()).sort());

test('the empty page says where to send a trace, and fills in when one comes', async () => {
  const { open, send, urls } = await start();
  const page = await open();
  await textOf(page.getByRole('main')).toContain(`OTEL_EXPORTER_OTLP_ENDPOINT=${urls.http}`);

  await send(refundRun());
  await questions(page).toEqual(['Refund A-1.']);
  await textOf(region(page, 'Traces finished')).toMatch(/^Traces finished 1 0 open/);
  expect(await page.getByText('Send your first trace').count()).toBe(0);
});

test('the overview shows pass rates with their intervals, spend, budgets, judge caps and backlogs', async () => {
  const judge = await startServer(() => verdict(true));
  const backend = await startServer(() => ({ status: 503 }));
  const { open, send } = await start({
    processors: {
      pii: {},
      'llm_judge/helpful': { judge: 'main', criteria: 'It helps.' },
      'budget/total': { key: 'service', limit_usd: 0.01 },
    },
    judges: { main: judgeAt(judge, { cap: { limit_usd: 10 } }) },
    exporters: { webhook: { endpoint: backend.url } },
  });
  await send([chat(1, 'One'), chat(2, 'Two'), chat(3, 'Three'), chat(4, 'Four', LEAK)].flat());
  const page = await open();

  const pii = page.getByRole('article', { name: 'pii' });
  await textOf(pii).toBe('pii 75% 30.1% to 95.4% 3 passed 1 failed');
  await textOf(region(page, 'Spend by model')).toContain('test-model 4 calls $0.012');
  const limits = region(page, 'Budgets and judge caps');
  await textOf(limits).toContain('total budget limit $0.01 agent $0.012, over');
  await textOf(limits).toContain('main judge, test-model cap $10.00 never resets $0.012');
  await textOf(region(page, 'Exporters')).toMatch(/webhook 0 delivered 1 waiting .*503/);

  const plot = pii.locator('.u-over');
  const { width } = await plot.boundingBox();
  await plot.hover({ position: { x: width / 2, y: 10 } });
  await textOf(pii.locator('.readout')).toContain('no verdicts');

  await pii.getByRole('link', { name: '1 failed' }).click();
  await questions(page).toEqual(['Four']);
});

test('a cost that is unknown is not shown as zero, and one that lacks a call says "at least"', async () => {
  const { open, send } = await start();
  const unpriced = { model: 'home-made', tokens: [10, 10] };
  await send(chat(1, 'Unpriced', unpriced));
  const page = await open();
  await textOf(region(page, 'Agent spend')).toBe('Agent spend unknown 1 model call · 1 unpriced');
  await textOf(page.getByRole('row', { name: 'Unpriced' })).toContain('unknown');

  await send([llm(3, { trace: 2, ...unpriced }), ...chat(2, 'Partly')]);
  await textOf(region(page, 'Agent spend')).toContain('at least $0.003');
  await textOf(page.getByRole('row', { name: 'Partly' })).toContain('at least $0.003');
  await page.getByRole('link', { name: 'Partly' }).click();
  await textOf(region(page, 'Cost')).toContain('at least $0.003');
});

test('filters and the window are in the URL, so that a view can be shared', async () => {
  const { open, send } = await start();
  const session = 'a&b #1/?';
  await send([
    ...chat(1, 'Billing, leaks', { service: 'billing', session, ...LEAK }),
    ...chat(2, 'Billing, clean', { service: 'billing' }),
    ...chat(3, 'Search, leaks', { service: 'search', ...LEAK }),
  ]);
  const page = await open('#/traces');
  await page.getByLabel('Failing evaluator').selectOption('pii');
  await questions(page).toEqual(['Billing, leaks', 'Search, leaks']);
  await page.getByLabel('Service').selectOption('search');
  await questions(page).toEqual(['Search, leaks']);

  const shared = await open(new URL(page.url()).hash);
  await questions(shared).toEqual(['Search, leaks']);
  expect(await shared.getByLabel('Failing evaluator').inputValue()).toBe('pii');

  await page.getByLabel('Session').fill(session);
  await page.keyboard.press('Enter');
  await textOf(page.getByRole('main')).toContain('No recent trace matches');
  await page.getByLabel('Service').selectOption('');
  await questions(page).toEqual(['Billing, leaks']);

  await page.getByRole('link', { name: 'Overview' }).click();
  await page.getByRole('link', { name: '24h' }).click();
  await Promise.all([page.waitForResponse(/overview\?window=24h/), page.reload()]);
  await textOf(page.getByRole('navigation', { name: 'Window' }).locator('[aria-current=true]')).toBe('24h');
});

test('older traces are on the next page', async () => {
  const { open, send } = await start();
  await send(Array.from({ length: 60 }, (_, index) => chat(index + 1, `Question ${index}`)).flat());
  const page = await open();
  await textOf(region(page, 'Traces finished')).toContain('finished 60 ');
  await page.getByRole('link', { name: 'All traces' }).click();
  await questions(page).toHaveLength(50);
  await page.getByRole('link', { name: 'Older' }).click();
  await questions(page).toHaveLength(10);
});

test('the list does not refresh while the pointer is over it', async () => {
  const { open, send } = await start();
  await send(chat(1, 'First'));
  const page = await open();
  await page.getByRole('link', { name: 'First' }).hover();
  await send(chat(2, 'Second'));
  await page.waitForResponse(async (response) => (await response.text()).includes('Second'));
  await page.waitForResponse(/api\/traces/);
  await questions(page).toEqual(['First']);
  await page.mouse.move(0, 0);
  await questions(page).toEqual(['First', 'Second']);
});

test('the keyboard reaches a trace, with its conversation, spans and explanation', async () => {
  const { open, send } = await start({
    processors: { pii: {}, 'no_errors/eu': { when: 'service == "eu"' }, redact: {} },
  });
  await send(refundRun(1, LEAK.answer));
  const page = await open();
  await questions(page).toHaveLength(1);
  await page.keyboard.press('/');
  await page.keyboard.type(`traceparent: 00-${traceId(1)}-00f067aa0ba902b7-01\n`);

  await textOf(region(page, 'Conversation')).toMatch(
    /User Refund A-1\. Assistant calls issue_refund {"order_id":"A-1"} Tool issue_refund returned {"ok":true} Assistant Write to/,
  );
  await textOf(region(page, 'Cost')).toContain('$0.009 2 model calls');
  await textOf(region(page, 'Evaluators')).toMatch(/pii failed .* eu left out .*service == "eu"/);
  await textOf(region(page, 'Deliveries')).toContain('jsonl delivered');

  // The tool ran from 300 ms to 390 ms of 10 s.
  const toolSpan = region(page, 'Spans').locator('details', { hasText: 'issue_refund' });
  const [track, bar] = [await toolSpan.locator('.track').boundingBox(), await toolSpan.locator('i').boundingBox()];
  expect((bar.x - track.x) / track.width).toBeCloseTo(0.03, 3);
  expect(bar.width / track.width).toBeCloseTo(0.009, 3);
  await toolSpan.locator('summary').press('Enter');
  await textOf(toolSpan).toContain('starts at 300 ms');

  await page.getByText('The row, as JSON').click();
  await textOf(region(page, 'Assembly')).toContain('"trace_id"');
  expect(await page.content()).not.toContain('jane.doe');
});

test('text from a trace is never rendered as HTML or Markdown', async () => {
  const text = '<img src=x onerror=alert(1)> **bold** [link](https://example.com)';
  const { open, send } = await start();
  await send([
    tool(3, text, { service: text, error: text }),
    ...chat(1, text, { answer: text, service: text, session: text, model: text }),
  ]);
  const page = await open();
  const madeOfText = page.getByRole('main').locator('img, script, a:not([href^="#/"])');
  await questions(page).toEqual([text]);
  await textOf(region(page, 'Spend by model')).toContain(text);
  expect(await madeOfText.count()).toBe(0);

  await page.locator('.question').click();
  await textOf(region(page, 'Conversation')).toContain(`User ${text}`);
  await region(page, 'Spans').locator('summary', { hasText: 'failed' }).click();
  await textOf(region(page, 'Spans')).toContain(`error ${text}`);
  expect(await madeOfText.count()).toBe(0);
  expect(await page.locator('.text *').count()).toBe(0);
});

test("a trace's page follows it from unknown, through open, to scored", async () => {
  const { open, send } = await start();
  const [call, root] = chat(1, 'Hello');
  const page = await open(pageOf(1));
  await textOf(page.getByRole('heading', { level: 1 })).toBe('Not found');
  await send([call]);
  await textOf(page.getByRole('status')).toMatch(/^Not scored yet\. .*root/);
  await send([root]);
  await textOf(region(page, 'Evaluators')).toContain('pii passed');
  expect(await page.getByRole('status').count()).toBe(0);
});

test('a trace without text says why', async () => {
  const { open, send } = await start();
  await send([llm(2, { tokens: [10, 10] }), agent(1)]);
  await textOf(region(await open(pageOf(1)), 'Conversation')).toContain('sent no prompts or answers');
});

test('a trace whose text was not kept says so, and still has its cost and verdicts', async () => {
  const { open, send } = await start({ service: { history: { content_per_second: 0 } } });
  await send(chat(1, 'Private'));
  const page = await open(pageOf(1));
  await textOf(region(page, 'Conversation')).toContain('was not kept');
  await textOf(region(page, 'Cost')).toBe('Cost $0.003');
  await textOf(region(page, 'Evaluators')).toContain('pii passed');
  expect(await page.content()).not.toContain('Private');
});

test('a huge trace is laid out a part at a time', async () => {
  const { open, send } = await start();
  const steps = Array.from({ length: 2000 }, (_, index) => tool(index + 3, 'step', { at: [index, index + 1] }));
  await send([...steps, ...chat(1, 'Go on', { answer: 'word '.repeat(600) })]);
  const page = await open(pageOf(1));
  await textOf(region(page, 'Latency')).toContain('2,002 spans');
  const spans = region(page, 'Spans');
  expect(await spans.locator('summary').count()).toBe(100);
  await spans.getByRole('button', { name: 'Show more' }).click();
  await eventually(() => spans.locator('summary').count()).toBe(200);

  expect(await page.locator('.call').count()).toBeLessThanOrEqual(50);
  const answer = page.locator('.assistant .text', { hasText: 'word word' });
  expect(await answer.innerText()).toMatch(/…$/);
  await region(page, 'Conversation').getByRole('button', { name: 'Show all' }).last().click();
  await textOf(answer).toMatch(/^(word ?){600}$/);
});

test('the token is asked for, kept for the tab, and never put in a URL', async () => {
  const token = 'a-token-for-this-test';
  const { open, send } = await start({ service: { admin: { ...ANY_PORT, token } } });
  await send(refundRun());
  const page = await open();
  const urls = [];
  page.on('request', (request) => urls.push(request.url()));
  async function enter(text) {
    await page.getByLabel('Token').fill(text);
    await page.keyboard.press('Enter');
  }
  await enter('wrong');
  await textOf(page.getByRole('alert')).toContain('That token was refused');
  await enter(token);
  await questions(page).toEqual(['Refund A-1.']);
  await page.reload();
  await questions(page).toEqual(['Refund A-1.']);
  expect([page.url(), ...urls].join()).not.toContain(token);
  expect(await page.evaluate(() => [localStorage.length, document.cookie])).toEqual([0, '']);
});

test('behind a path prefix, it works, says when the connection is lost, and recovers', async () => {
  const { admin, send } = await start();
  let isCut = false;
  const proxy = await startServer(async ({ url }) => {
    if (isCut) return HANG_UP;
    const answer = await fetch(admin + url.replace('/tools/evalcol', ''));
    return {
      status: answer.status,
      headers: { 'content-type': answer.headers.get('content-type') },
      body: await answer.text(),
    };
  });
  await send(chat(1, 'Before'));
  const page = await openPage(browser, `${proxy.url}/tools/evalcol`);
  await questions(page).toEqual(['Before']);

  isCut = true;
  await textOf(page.getByRole('alert')).toContain('Cannot reach evalcol. This is how things stood at');
  expect(await page.getByText('Healthy').count()).toBe(0);
  await questions(page).toEqual(['Before']);

  await send(chat(2, 'Meanwhile'));
  isCut = false;
  await questions(page).toEqual(['Before', 'Meanwhile']);
  await eventually(() => page.getByRole('alert').count()).toBe(0);
});

test('every page fits a phone, and follows the colour scheme', async () => {
  const { open, send } = await start();
  const long = 'x'.repeat(300);
  await send(chat(1, long, { answer: long, service: long, session: long, model: long }));
  const page = await open('', { viewport: { width: 360, height: 740 }, colorScheme: 'dark' });
  for (const [link, shown] of [
    [page.getByRole('link', { name: 'Overview' }), page.locator('.question')],
    [page.getByRole('link', { name: 'All traces' }), page.getByLabel('Session')],
    [page.locator('.question'), page.locator('.conversation')],
  ]) {
    await link.click();
    await shown.waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  }
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(await background()).toBe('rgb(15, 18, 23)');
  await page.emulateMedia({ colorScheme: 'light' });
  expect(await background()).toBe('rgb(246, 247, 249)');
});

test("a trace's page says where each field came from, and what to add for an unknown producer", async () => {
  const { open, send } = await start();
  const question = 'Where is the parcel that I ordered <b>last week</b>?';
  const attributes = { 'acme.asked': question, 'acme.said': 'It left our warehouse on Monday, and arrives tomorrow.' };
  await send([...chat(1, 'Hello?'), llm(2, { trace: 2, tokens: [10, 5] }), chain(1, { trace: 2, attributes })]);
  const known = await open(pageOf(1));
  await known.getByText('Where each field came from').click();
  await textOf(region(known, 'Sources')).toMatch(/output .*output\.value/);
  const unknown = await open(pageOf(2));
  await textOf(region(unknown, 'Sources')).toMatch(/normalize: fields:.*acme\.said/);
});
