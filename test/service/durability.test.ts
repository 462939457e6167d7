import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { openStorage } from '../../src/store/storage.js';
import { crash } from '../support/crash.js';
import { temporaryDirectory } from '../support/files.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { logRecord, refundRun, span, traceId } from '../support/spans.js';

const WHOLE = { llm_calls: 2, cost_usd: 0.009, output: 'Refunded.', flags: [] };
const KEEP_NOTHING = { service: { assembly: { max_kept_size: '0' } } };
const segments = ({ directory }) =>
  readdirSync(join(directory, '.evalcol/intake')).map((name) => join(directory, '.evalcol/intake', name));

/** Starts a service and exposes its storage, so that a test can make it fail or wait. */
async function startWithStore() {
  const directory = temporaryDirectory();
  const storage = await openStorage(join(directory, '.evalcol'));
  return { ...(await startTestService({}, { directory, open: async () => storage })), storage };
}

describe('at shutdown', () => {
  test('traces with a root are scored, and the rest stay open across the restart', async () => {
    const first = await startTestService();
    await first.send([...refundRun(1), ...refundRun(2).slice(0, 2)]);
    const second = await first.restart();
    expect(second.rows()).toMatchObject([{ id: traceId(1), ...WHOLE }]);
    await second.send(refundRun(2).slice(2));
    await second.wait(6 * SECOND);
    expect(second.rows()).toMatchObject([{ id: traceId(1) }, { id: traceId(2), ...WHOLE }]);
  });

  test('finish_on_shutdown: all scores the traces without a root too', async () => {
    const service = await startTestService({ service: { assembly: { finish_on_shutdown: 'all' } } });
    await service.send(refundRun().slice(0, 2));
    await service.stop();
    expect(service.rows()).toMatchObject([{ llm_calls: 1, flags: ['missing_root', 'incomplete'] }]);
  });
});

describe('after a crash', () => {
  test('every wait starts afresh', async () => {
    const first = await startTestService();
    await first.send(refundRun().slice(0, 2));
    await first.wait(4.9 * MINUTE);
    const second = await crash(first);
    await second.wait(4.9 * MINUTE);
    await second.send(refundRun().slice(2));
    await second.wait(6 * SECOND);
    expect(second.rows()).toMatchObject([WHOLE]);
  });

  test('a scored trace is not scored again, though its request is still in the write-ahead log', async () => {
    const first = await startTestService();
    await first.send([...refundRun(1), ...refundRun(2).slice(0, 2)]);
    await first.wait(6 * SECOND);
    const second = await crash(first);
    await second.send(refundRun(1));
    await second.wait(31 * MINUTE);
    expect(second.rows().map(({ id }) => id)).toEqual([traceId(1), traceId(2)]);
  });

  test('each trace produces one whole row, wherever the crashes and pauses fall', () => {
    const step = fc.record({
      trace: fc.integer({ min: 1, max: 3 }),
      next: fc.constantFrom('nothing', 'resend', 'pause', 'long pause', 'crash', 'restart'),
    });
    return fc.assert(
      fc.asyncProperty(fc.array(step, { minLength: 6, maxLength: 14 }), fc.boolean(), async (steps, hasMemory) => {
        const sections = {
          service: { limits: { span_memory: hasMemory ? '1MiB' : '0' }, assembly: { rootless_quiet: '30m' } },
        };
        const unsent = new Map([1, 2, 3].map((trace) => [trace, refundRun(trace)]));
        let service = await startTestService(sections);
        for (const { trace, next } of steps) {
          const items = unsent.get(trace).splice(0, 2);
          await service.send(items);
          if (next === 'resend') await service.send(items, 'json');
          if (next.endsWith('pause')) await service.wait(next === 'pause' ? 7 * SECOND : 45 * SECOND);
          if (next === 'crash') service = await crash(service, sections);
          if (next === 'restart') service = await service.restart();
        }
        await service.send([...unsent.values()].flat());
        await service.stop();
        expect(service.rows()).toMatchObject([WHOLE, WHOLE, WHOLE]);
        expect(new Set(service.scores().map(({ trace_id }) => trace_id)).size).toBe(3);
      }),
      { numRuns: 25 },
    );
  });

  test('damage to the write-ahead log is counted, and the rest is recovered', async () => {
    const first = await startTestService();
    for (const trace of [1, 2]) await first.send(refundRun(trace));
    const [segment] = segments(first);
    writeFileSync(segment, readFileSync(segment).fill(0, 300, 310));
    const second = await crash(first);
    await second.wait(6 * SECOND);
    expect(second.rows()).toMatchObject([{ id: traceId(2), ...WHOLE }]);
    expect(second.count('dropped', { reason: 'damaged' })).toBeGreaterThan(300);
    expect(second.logged(/unreadable bytes/)).toHaveLength(1);
  });
});

describe('the write-ahead log', () => {
  test('keeps a raw body only while its trace is remembered', async () => {
    const service = await startTestService({ service: { assembly: { remember: '1m' } } });
    await service.send(refundRun());
    expect(segments(service)).toHaveLength(1);
    await service.wait(6 * SECOND);
    expect([segments(service).length, service.status().storedBytes]).toEqual([1, 0]);
    await service.wait(MINUTE + 2 * SECOND);
    expect(segments(service)).toEqual([]);
  });

  test('keeps no raw body once it is scored, with no room for kept spans', async () => {
    const service = await startTestService(KEEP_NOTHING);
    await service.play(refundRun());
    expect([segments(service), service.status().storedBytes]).toEqual([[], 0]);
  });

  test('is not pinned by a long run, whose spans and log records are spilled', async () => {
    const first = await startTestService(KEEP_NOTHING);
    await first.send([span(2, {}, { 'gen_ai.operation.name': 'chat' }), ...refundRun(2)]);
    await first.send([logRecord(2, 'gen_ai.user.message', { content: 'Hi' })]);
    await first.wait(MINUTE);
    expect([segments(first), first.status().openTraces]).toEqual([[], 1]);

    const second = await crash(first);
    await second.send([span(1)]);
    await second.wait(6 * SECOND);
    expect(second.rows()[1]).toMatchObject({ id: traceId(1), input: 'Hi', llm_calls: 1 });
    expect(second.status().storedBytes).toBe(0);
  });

  test('has the request before the sender gets its 200, and a slow disk does not count towards the quiet period', async () => {
    const service = await startWithStore();
    const [late, ...rest] = refundRun();
    await service.send(rest);
    const { wal } = service.storage;
    const append = wal.append.bind(wal);
    let finishWrite = null;
    wal.append = (record) => new Promise((resolve) => (finishWrite = () => resolve(append(record))));

    const answered = vi.fn();
    const sending = service.send([late]).then(answered);
    await vi.waitFor(() => expect(finishWrite).not.toBeNull());
    service.clock.advance(20 * SECOND);
    await fetch(`${service.url}/v1/traces`);
    expect([answered.mock.calls, service.status().openTraces]).toEqual([[], 1]);
    finishWrite();
    await sending;
    await service.wait(6 * SECOND);
    expect(service.rows()).toMatchObject([WHOLE]);
  });
});

describe('when the disk fails, senders get 503 and nothing is lost', () => {
  test('on a write to the write-ahead log', async () => {
    const service = await startWithStore();
    vi.spyOn(service.storage.wal, 'append').mockRejectedValueOnce(new Error('ENOSPC'));
    await expect(service.send(refundRun())).rejects.toThrow(/^503.*ENOSPC/s);
    await service.send(refundRun());
    await service.wait(6 * SECOND);
    expect(service.rows()).toMatchObject([WHOLE]);
  });

  test('on the commit of its results', async () => {
    const service = await startWithStore();
    await service.send(refundRun(1));
    await service.wait(5 * SECOND);
    const commit = vi.spyOn(service.storage.state, 'commit').mockRejectedValue(new Error('EIO'));
    service.clock.advance(SECOND);
    await vi.waitFor(() => expect(commit).toHaveBeenCalled());
    await expect(service.send(refundRun(2))).rejects.toThrow(/^503.*EIO/s);
    commit.mockRestore();
    await service.wait(SECOND);
    await service.send(refundRun(2));
    await service.wait(6 * SECOND);
    expect(service.rows()).toMatchObject([WHOLE, WHOLE]);
    expect(service.logged(/^Storage/)).toHaveLength(2);
  });

  test('when it is nearly full', async () => {
    const service = await startWithStore();
    const free = vi.spyOn(service.storage, 'freeBytes').mockResolvedValue(2 ** 20);
    await service.wait(SECOND);
    await expect(service.send(refundRun())).rejects.toThrow(/^503.*min_free/s);
    free.mockRestore();
    await service.wait(SECOND);
    await service.send(refundRun());
  });
});
