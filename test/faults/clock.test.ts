import { join } from 'node:path';
import { expect, test } from 'vitest';
import { audit } from '../support/faults/audit.js';
import { configured, eventually, start } from '../support/faults/child.js';
import { startMocks } from '../support/faults/mocks.js';
import { dice, scaled } from '../support/faults/scale.js';
import { runsFrom, startSenders } from '../support/faults/workload.js';
import { readLines } from '../support/files.js';
import { judgeAt, startServer, verdict } from '../support/servers.js';
import { agent, EPOCH, llm, traceId } from '../support/spans.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const NOON = EPOCH + 12 * HOUR;
const YEAR = 365 * DAY;

test('clock jumps in both directions under load close no trace early, and lose or repeat nothing', async () => {
  const { below } = dice('jumps');
  // A jump counts against max_age and expire_after, which are measured by the date.
  const mocks = await startMocks({ max_age: '30d' });
  const directory = configured(mocks.sections);
  const running = await start(directory, { date: NOON });
  const senders = startSenders(() => running.urls.http, { pause: 40 });
  for (let jumps = 0; jumps < scaled(6, 200); jumps++) {
    await running.setDate(NOON + (jumps % 2 ? -1 : 1) * below(11 * HOUR));
    const goal = senders.replies.accepted + 4;
    await eventually(() => expect(senders.replies.accepted).toBeGreaterThan(goal));
  }
  const runs = await senders.finish();
  await running.idle();
  expect(audit(runs, await mocks.observed(directory, running))).toEqual([]);
});

test('queues keep their order, open traces stay open and history is kept, across clock jumps of years and a restart', async () => {
  let status = 503;
  const backend = await startServer(() => ({ status }));
  const otlp = { endpoint: backend.url, encoding: 'json', retry: { initial_interval: '100ms', max_interval: '100ms' } };
  const directory = configured({
    exporters: { otlp, jsonl: { path: 'rows.jsonl', records: 'rows' } },
    service: { assembly: { quiet: '50ms' } },
  });
  const [open, ...runs] = runsFrom(1, 5);
  let running = await start(directory, { date: NOON });
  await running.send(open.spans.slice(0, 2));
  for (const [index, date] of [NOON + 10 * YEAR, NOON - 10 * YEAR, 1000, NOON].entries()) {
    if (index === 2) {
      await running.end('SIGKILL');
      running = await start(directory, { date });
    }
    await running.setDate(date);
    await running.send(runs[index].spans);
    await eventually(() => expect(readLines(join(directory, 'rows.jsonl'))).toHaveLength(index + 1));
    expect(await running.get(`/api/traces/${runs[index].id}`)).toMatchObject({ trace_id: runs[index].id });
    expect((await running.metrics())('queue_age_seconds')).toBeGreaterThanOrEqual(0);
  }
  await running.send([...open.spans.slice(2), ...runs[0].spans]);
  await running.idle(['open_traces']);
  status = 200;
  await running.idle();

  const inOrder = [...runs, open].map(({ id }) => id);
  expect(readLines(join(directory, 'rows.jsonl'))).toMatchObject(
    inOrder.map((id) => ({ id, llm_calls: 2, flags: [] })),
  );
  expect([...new Set(backend.requests.flatMap(({ raw }) => raw.match(/(?<="traceId":")\w+/g)))]).toEqual(inOrder);
});

test("a budget's window follows its spans, and a cap resets only on a day later than any that it has seen", async () => {
  const judge = await startServer(() => verdict(true));
  // A call costs $0.002 and could cost $0.01, so each day has room for one.
  const directory = configured({
    prices: { 'test-model': { input_per_mtok: 0, output_per_mtok: 10 } },
    judges: { main: judgeAt(judge, { max_tokens: 1000, cap: { limit_usd: 0.011, window: '1d' } }) },
    processors: { llm_judge: { criteria: 'Is good.' }, budget: { limit_usd: 1, window: '1d', expire_after: '30d' } },
    service: { assembly: { quiet: '50ms' } },
  });
  const running = await start(directory, { date: NOON });
  const days = [0, 0, -1, 1, 0, 1, 9, 2];
  for (const [index, day] of days.entries()) {
    const trace = index + 1;
    await running.setDate(NOON + day * DAY);
    await running.send([
      llm(2, { trace, tokens: [1, 1000] }),
      agent(1, { trace, input: 'Hi', output: traceId(trace) }),
    ]);
    await running.idle();
  }
  const scoresOf = (name) => readLines(join(directory, 'scores.jsonl')).filter((score) => score.name === name);
  expect(scoresOf('llm_judge').map(({ status }) => status === 'scored')).toEqual([1, 0, 0, 1, 0, 0, 1, 0].map(Boolean));
  expect(scoresOf('budget').map(({ value }) => value)).toEqual(days.map((_, index) => (index + 1) / 100));
});
