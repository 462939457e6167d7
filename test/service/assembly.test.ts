import { describe, expect, test } from 'vitest';
import { payload, request } from '../support/otlp.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, asks, llm, logRecord, refundRun, says, span, spanId, traceId, user } from '../support/spans.js';

const withAssembly = (assembly, limits) => startTestService({ service: { assembly, limits } });

/** Checks that one new row appears after `ms` and none a second earlier, and returns that row. */
async function expectRowAfter(service, ms) {
  const before = service.rows().length;
  await service.wait(ms - SECOND);
  expect(service.rows()).toHaveLength(before);
  await service.wait(SECOND);
  expect(service.rows()).toHaveLength(before + 1);
  return service.rows().at(-1);
}

describe('a trace closes', () => {
  test('6 s after its last span, once the root is in', async () => {
    const service = await startTestService();
    const [first, second, third, root] = refundRun();
    await service.send([first, second]);
    await service.wait(20 * SECOND);
    await service.send([root]);
    await service.wait(5 * SECOND);
    await service.send([third], 'json');
    expect(await expectRowAfter(service, 6 * SECOND)).toMatchObject({ llm_calls: 2, cost_usd: 0.009, flags: [] });
    expect(service.scores()).toHaveLength(1);
  });

  test('up to 200 ms later, when another has just closed, so that several share a commit', async () => {
    const service = await startTestService();
    await service.send(refundRun(1));
    await service.wait(100);
    await service.send(refundRun(2));
    await service.wait(5900);
    const openAfter = async (ms) => {
      service.clock.advance(ms);
      await new Promise(setImmediate);
      return service.status().openTraces;
    };
    expect([service.rows().length, await openAfter(150), await openAfter(50)]).toEqual([1, 1, 0]);
    await expect.poll(service.rows, { timeout: 10_000 }).toHaveLength(2);
  });

  test('after 5 min with no root, and is flagged', async () => {
    const service = await startTestService();
    await service.send(refundRun().slice(0, 3));
    expect(await expectRowAfter(service, 5 * MINUTE)).toMatchObject({
      input: 'Refund A-1.',
      output: 'Refunded.',
      flags: ['missing_root', 'incomplete'],
    });
  });

  test('after 30 min with no root, when its last model call asked for a tool', async () => {
    const service = await startTestService();
    await service.send([llm(2, { prompt: [user('Go')], reply: asks(['c1', 'slow']) })]);
    expect(await expectRowAfter(service, 30 * MINUTE)).toMatchObject({ tool_calls: [{ name: 'slow' }] });
  });

  test('at max_age however busy it is, and is flagged', async () => {
    const service = await withAssembly({ max_age: '1m' });
    for (let step = 2; step < 7; step++) {
      await service.send([llm(step)]);
      await service.wait(10 * SECOND);
    }
    expect((await expectRowAfter(service, 10 * SECOND)).flags).toContain('max_age');
  });

  test("by our own clock, so a long run stays whole beside a short one whose sender's clock is ahead", async () => {
    const service = await startTestService();
    const [call, toolRun, ...rest] = refundRun(1);
    await service.send([call, agent(1, { trace: 2, input: 'Hi', at: [3_600_000, 3_602_000] })]);
    expect(await expectRowAfter(service, 6 * SECOND)).toMatchObject({ id: traceId(2), latency_ms: 2000 });
    await service.wait(16 * MINUTE);
    await service.send([toolRun]);
    await service.wait(4 * MINUTE);
    await service.send(rest);
    expect(await expectRowAfter(service, 6 * SECOND)).toMatchObject({ id: traceId(1), llm_calls: 2, flags: [] });
  });

  test('not because the process was frozen', async () => {
    const service = await startTestService();
    await service.send(refundRun());
    service.clock.stall(10 * MINUTE);
    await expectRowAfter(service, 6 * SECOND);
  });

  test('no later when its spans are sent again', async () => {
    const service = await startTestService();
    await service.send(refundRun());
    await service.wait(3 * SECOND);
    await service.send(refundRun(), 'json');
    expect(await expectRowAfter(service, 3 * SECOND)).toMatchObject({ llm_calls: 2, cost_usd: 0.009 });
    expect(service.count('dropped', { reason: 'duplicate' })).toBe(4);
  });
});

describe('the root', () => {
  const entry = agent(1, { parent: 99, remoteParent: true, input: 'Hi', output: 'Hello' });

  test('is a span with a remote parent, when no other span lacks its parent', async () => {
    const service = await startTestService();
    await service.send([llm(2, { tokens: [1, 1] }), entry]);
    expect(await expectRowAfter(service, 6 * SECOND)).toMatchObject({ span_id: spanId(1), flags: [] });
  });

  test('is not such a span while another lacks its parent', async () => {
    const service = await startTestService();
    await service.send([llm(2, { parent: 50 }), entry]);
    expect((await expectRowAfter(service, 5 * MINUTE)).flags).toContain('missing_root');
  });

  test('is whatever root_when says, so a background job outlives the request that began it', async () => {
    const service = await withAssembly({ root_when: 'name == "job" && service == "worker"' });
    await service.send([span(1, { name: 'POST /jobs', at: [0, 20] })]);
    await service.wait(MINUTE);
    await service.send([agent(2, { name: 'job', service: 'worker', input: 'Hi', output: 'Hello', at: [50, 60_050] })]);
    expect(await expectRowAfter(service, 6 * SECOND)).toMatchObject({
      span_id: spanId(2),
      service: 'worker',
      output: 'Hello',
      latency_ms: 60_000,
    });
  });
});

describe('log records', () => {
  const chat = span(1, {}, { 'gen_ai.operation.name': 'chat' });
  const question = logRecord(1, 'gen_ai.user.message', { content: 'Hi' });
  const answer = logRecord(1, 'gen_ai.choice', { index: 0, message: { content: 'Hello' } }, { at: 5 });

  test('join their span from before and after it, each once', async () => {
    const service = await startTestService();
    for (const items of [[question], [chat], [question, answer]]) await service.send(items);
    expect((await expectRowAfter(service, 6 * SECOND)).messages).toEqual([user('Hi'), says('Hello')]);
  });

  test('that no span claims, or that are not about GenAI, are counted and make no row', async () => {
    const service = await startTestService();
    await service.send([question, logRecord(1, '', 'GET /health 200', { trace: 2 })]);
    await service.wait(5 * MINUTE);
    expect([service.rows(), service.status().openTraces]).toEqual([[], 0]);
    expect(['no_span', 'not_gen_ai'].map((reason) => service.count('dropped', { reason }))).toEqual([1, 1]);
  });
});

describe('limits', () => {
  test('spans beyond the limit of a trace are reported as rejected, and the root still gets in', async () => {
    const service = await withAssembly({}, { max_spans_per_trace: 2 });
    const response = await service.post(payload(request(refundRun()), 'json'));
    expect((await response.json()).partialSuccess).toEqual({
      rejectedSpans: '1',
      errorMessage: expect.stringContaining('max_spans_per_trace'),
    });
    expect(await expectRowAfter(service, 6 * SECOND)).toMatchObject({
      output: 'Refunded.',
      flags: ['span_limit', 'incomplete'],
    });
  });

  test('with too many traces open, a new one gets 503 but an open one can finish', async () => {
    const service = await withAssembly({}, { max_open_traces: 1 });
    await service.send(refundRun().slice(0, 2));
    await expect(service.send(refundRun(2))).rejects.toThrow(/^503.*max_open_traces/s);
    await service.send(refundRun().slice(2));
    await service.wait(6 * SECOND);
    await service.send(refundRun(2));
  });

  test('with no memory for spans, they are read back from disk and the rows are the same', async () => {
    const rowsWith = async (limits) => {
      const service = await withAssembly({}, limits);
      for (let index = 0; index < 4; index++) await service.send([1, 2, 3].map((trace) => refundRun(trace)[index]));
      await service.wait(6 * SECOND);
      return service.rows();
    };
    const rows = await rowsWith({ span_memory: '0' });
    expect(rows).toHaveLength(3);
    expect(rows).toEqual(await rowsWith({}));
  });
});

describe('the first trace is logged at once, with what it is waiting for', () => {
  test.each([
    [refundRun(), /First trace received: 0+1, 4 span.*root span is in: waiting 6s/],
    [refundRun().slice(0, 2), /First trace received: 0+1, 2 span.*Waiting for its root span.*5m/],
  ])('%#', async (spans, message) => {
    const service = await startTestService();
    await service.send(spans);
    await service.send(refundRun(2));
    expect(service.logged()).toEqual([expect.stringMatching(message)]);
  });
});
