import { describe, expect, test, vi } from 'vitest';
import { openStorage } from '../../src/store/storage.js';
import { temporaryDirectory } from '../support/files.js';
import { scoringGate } from '../support/gate.js';
import { payload, request } from '../support/otlp.js';
import { ANY_PORT, MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, llm, logRecord, span, traceId } from '../support/spans.js';

const REFUSED = ['refused', 'incomplete'];
const root = (trace) => agent(1, { trace, input: 'Hi', output: 'Done.' });
const call = (trace, id = 2) => llm(id, { trace, tokens: [1000, 100] });
const tooLarge = [span(9, { trace: 9 }, { text: 'x'.repeat(2 ** 20) })];

async function start(service = {}, open = openStorage) {
  const sections = {
    receivers: { otlp: { protocols: { http: ANY_PORT }, max_request_size: '1MiB' } },
    processors: { cost: { max_usd: 0.25 } },
    service,
  };
  const directory = temporaryDirectory();
  const storage = await open(`${directory}/.evalcol`);
  const started = await startTestService(sections, { directory, open: async () => storage });
  const refuse = async (items, format) => {
    vi.spyOn(storage.wal, 'append').mockRejectedValueOnce(new Error('ENOSPC'));
    await expect(started.send(items, format)).rejects.toThrow(/^503/);
  };
  return { ...started, state: storage.state, refuse };
}

/** By trace number. */
const flagsOf = (service) =>
  Object.fromEntries(service.rows().map(({ id, flags }) => [Number.parseInt(id, 16), flags]));

async function storedRefusals({ state }) {
  const keys = [];
  for await (const { key } of state.scan('refused')) keys.push(key);
  return keys;
}

describe('a refused request', () => {
  test.each(['protobuf', 'json'])(
    'in %s keeps its traces from passing, open or not yet, and no others',
    async (format) => {
      const service = await start();
      await service.send([root(1), root(3)]);
      await service.refuse([call(1), call(2)], format);
      await service.play([root(2), call(3)]);
      expect(flagsOf(service)).toEqual({ 1: REFUSED, 2: REFUSED, 3: [] });
      expect(service.scores().flatMap(({ trace_id, passed }) => (passed ? trace_id : []))).toEqual([traceId(3)]);
    },
  );

  test('has no effect once all of its spans have come, before or after, in any requests', async () => {
    const service = await start();
    await service.send([root(1), root(2), root(3), call(3)]);
    await service.refuse([call(1), call(1, 3), call(2), call(2, 3), call(3)]);
    await service.send([call(1, 3)]);
    await service.play([call(1), call(2)]);
    expect(flagsOf(service)).toEqual({ 1: [], 2: REFUSED, 3: [] });
    await service.wait(SECOND);
    await vi.waitFor(async () => expect(await storedRefusals(service)).toEqual([`refused/${traceId(2)}`]));
  });

  test('of log records counts until the same records come', async () => {
    const service = await start();
    const said = (trace, content) => logRecord(1, 'gen_ai.user.message', { content }, { trace });
    await service.send([root(1), root(2)]);
    await service.refuse([said(1, 'Hi'), said(2, 'Hi')]);
    await service.play([said(1, 'Hi'), said(2, 'Bye')]);
    expect(flagsOf(service)).toEqual({ 1: [], 2: REFUSED });
  });

  test.each([
    ['', {}],
    [', even if its spans are no longer kept', { assembly: { max_kept_size: 0 } }],
  ])('withdraws the pass of a trace that has been scored%s', async (_, settings) => {
    const service = await start(settings);
    await service.play([root(1), call(1), root(2), call(2)]);
    await service.wait(10 * SECOND);
    await service.refuse([call(1, 3), call(2)]);
    await service.wait(10 * SECOND);
    const verdicts = service.scores().map(({ trace_id, passed, revision }) => [trace_id, passed, revision]);
    expect(verdicts).toEqual([
      [traceId(1), true, undefined],
      [traceId(2), true, undefined],
      [traceId(1), null, 2],
    ]);
  });

  test('that comes again, after a restart too, gives a scored trace its pass back', async () => {
    const first = await start();
    await first.play([root(1), call(1)]);
    await first.refuse([call(1, 3)]);
    const second = await first.restart();
    await second.wait(10 * SECOND);
    await second.play([call(1, 3)]);
    await second.wait(10 * SECOND);
    expect(second.scores().map(({ passed }) => passed)).toEqual([true, null, true]);
    expect(second.rows().at(-1)).toMatchObject({ flags: [], llm_calls: 2 });
  });

  test('whose ids are unknown still counts when late spans revise a trace that was open', async () => {
    const service = await start();
    await service.send([root(1), call(1)]);
    await expect(service.send(tooLarge)).rejects.toThrow(/^413/);
    await service.wait(MINUTE);
    await service.play([call(1, 3)]);
    await service.wait(10 * SECOND);
    expect(service.rows().at(-1)).toMatchObject({ flags: REFUSED, llm_calls: 2 });
  });

  test('discards a result that was scored ahead', async () => {
    const service = await start({ limits: { span_memory: '16KiB' } });
    await service.send([root(1), root(2)]);
    await service.wait(SECOND);
    await service.refuse([call(1)]);
    await service.wait(5 * SECOND);
    expect([flagsOf(service), service.count('scored_ahead', { outcome: 'used' })]).toEqual([{ 1: REFUSED, 2: [] }, 1]);
  });

  test('is remembered across a restart, even if it could not be stored at first', async () => {
    const first = await start();
    await first.send([call(2)]);
    await expect(first.send(tooLarge)).rejects.toThrow(/^413/);
    vi.spyOn(first.state, 'commit').mockRejectedValueOnce(new Error('ENOSPC'));
    await first.refuse([call(1)]);
    const second = await first.restart();
    await second.play([root(1), root(2), root(3)]);
    expect(flagsOf(second)).toEqual({ 1: REFUSED, 2: REFUSED, 3: [] });
  });

  test('is forgotten once no trace could still be scored with it', async () => {
    const service = await start({ assembly: { max_age: '1m', remember: '1m' } });
    await service.refuse([call(1)]);
    await expect(service.send(tooLarge)).rejects.toThrow(/^413/);
    await service.wait(2 * MINUTE - SECOND);
    expect(await storedRefusals(service)).toHaveLength(2);
    await service.wait(3 * SECOND);
    await vi.waitFor(async () => expect(await storedRefusals(service)).toEqual([]));
  });

  test('that no longer fits the record counts against every open trace', async () => {
    const service = await start({ limits: { span_memory: '1MiB' } });
    await service.refuse([call(1)]);
    for (const first of [1000, 4000])
      await service.refuse(Array.from({ length: 3000 }, (_, index) => span(2, { trace: first + index })));
    expect((await storedRefusals(service)).length).toBeLessThan(5000);
    await service.play([root(1)]);
    await service.wait(SECOND);
    await service.play([root(2)]);
    expect(flagsOf(service)).toEqual({ 1: REFUSED, 2: [] });
  });
});

describe('a request whose ids could not be read', () => {
  test('keeps every trace that was open from passing, and no later one', async () => {
    const service = await start();
    await service.send([root(1), call(2)]);
    await service.wait(SECOND);
    await expect(service.send(tooLarge)).rejects.toThrow(/^413/);
    await service.wait(SECOND);
    await service.play([root(2), root(3)]);
    expect(flagsOf(service)).toEqual({ 1: REFUSED, 2: REFUSED, 3: [] });
  });

  test('counts against a trace in the backlog, but not one that was over and only waited to be scored', async () => {
    const gate = scoringGate();
    const service = await start({ limits: { span_memory: '1KiB' } }, gate.openStorage);
    gate.shut();
    for (const trace of [1, 2, 3]) {
      await service.send([root(trace)]);
      service.clock.advance(8 * SECOND);
      await vi.waitFor(() => expect(service.status().openTraces).toBe(Math.min(1, trace - 1)));
    }
    await service.send([root(4)]);
    await expect(service.send(tooLarge)).rejects.toThrow(/^413/);
    gate.open();
    await service.wait(6 * SECOND);
    expect(flagsOf(service)).toEqual({ 1: [], 2: [], 3: [], 4: REFUSED });
  });

  test('changes nothing if it lacks the token, or holds metrics', async () => {
    const otlp = { protocols: { http: ANY_PORT }, max_request_size: '8KiB', auth: { bearer_token: 'key' } };
    const service = await startTestService({ receivers: { otlp } });
    const authorization = 'Bearer key';
    await service.post(payload(request([root(1)])), { authorization });
    expect((await service.post(payload(request(tooLarge)))).status).toBe(401);
    await service.post(payload(request(tooLarge)), { authorization }, '/v1/metrics');
    await service.wait(6 * SECOND);
    expect(flagsOf(service)).toEqual({ 1: [] });
  });
});
