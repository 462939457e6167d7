import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { keyFor } from '../../src/budgets/accounts.js';
import { Cap, capBalance } from '../../src/judges/cap.js';
import { decode } from '../../src/otlp/decode.js';
import { createComponents } from '../../src/pipelines/components.js';
import { openPartition } from '../../src/service/partition.js';
import { ServiceStats } from '../../src/service/query/stats.js';
import { MemoryState } from '../../src/store/memory-state.js';
import { Unavailable } from '../../src/store/shared.js';
import { openStorage } from '../../src/store/storage.js';
import { configOf } from '../support/config.js';
import { readLines, temporaryDirectory } from '../support/files.js';
import { FakeClock, testHost } from '../support/host.js';
import { payload, request } from '../support/otlp.js';
import { BASE_CONFIG } from '../support/service.js';
import { refundRun } from '../support/spans.js';

/** Creates a shared store whose first swaps have these outcomes. An `unacknowledged` swap is applied, but throws. */
function flaky(outcomes = []) {
  const state = new MemoryState();
  const left = [...outcomes];
  return {
    isShared: true,
    get: (keys) => state.get(keys),
    async compareAndSwap(...swap) {
      const outcome = left.shift() ?? 'ok';
      const isApplied = outcome !== 'failed' && (await state.compareAndSwap(...swap));
      if (outcome !== 'ok') throw new Unavailable('no answer');
      return isApplied;
    },
  };
}

const outcomes = fc.array(fc.constantFrom('ok', 'unacknowledged', 'failed'), { maxLength: 12 });

function keepAdvancing(clock) {
  const timer = setInterval(() => clock.advance(250), 1);
  onTestFinished(() => clearInterval(timer));
  return () => clearInterval(timer);
}

async function openSidecar(totals, processors) {
  const [directory, host] = [temporaryDirectory(), testHost()];
  const exporters = { jsonl: { path: 'alerts.jsonl', records: 'alerts' } };
  const config = configOf({ ...BASE_CONFIG, processors, exporters }, { directory });
  const storage = await openStorage(join(directory, '.evalcol'));
  const components = createComponents(config, host, storage.state);
  const partition = await openPartition({
    settings: config.service,
    components,
    storage,
    host,
    totals,
    stats: new ServiceStats(host),
  });
  partition.start(expect.unreachable);
  const stopClock = keepAdvancing(host.clock);
  return {
    host,
    alerts: () => readLines(join(directory, 'alerts.jsonl')),
    balance: () => partition.api.standing({ name: 'budget', key: keyFor('all'), time: 0 }),
    async send(spans) {
      const body = payload(request(spans));
      await partition.consumer('otlp').accept(body, await decode(body));
    },
    async stop() {
      await vi.waitFor(async () => {
        expect(partition.status().openTraces).toBe(0);
        await partition.settled();
        for await (const { key } of storage.state.scan('relay/charges/')) expect.unreachable(key);
      }, 30_000);
      const balance = processors.budget && (await this.balance());
      await partition.windDown('shutdown');
      stopClock();
      await storage.close();
      return balance;
    },
  };
}

test('each charge is in a shared budget once, and each level alerts once, whichever swaps fail or only seem to', () =>
  fc.assert(
    fc.asyncProperty(outcomes, async (each) => {
      const totals = flaky(each);
      const open = () => openSidecar(totals, { budget: { limit_usd: 0.05, warn_at: 0.5 } });
      const sidecars = [await open(), await open()];
      for (let trace = 1; trace <= 8; trace++) await sidecars[trace % 2].send(refundRun(trace));
      await sidecars[0].stop();
      expect(await sidecars[1].stop()).toEqual({ spent: 0.072, isOver: true, gaps: 0 });
      expect(sidecars.flatMap(({ alerts }) => alerts().map(({ level }) => level)).sort()).toEqual([0.5, 1]);
    }),
    { numRuns: 12 },
  ));

test('sidecars share one pass rate, which alerts though none alone has reached min_count', async () => {
  const totals = flaky();
  const processors = {
    cost: { max_usd: 0.001 },
    alert: { score: 'cost', threshold: 0.9, min_count: 6, window: '1d' },
  };
  const sidecars = [await openSidecar(totals, processors), await openSidecar(totals, processors)];
  for (let trace = 1; trace <= 8; trace++) await sidecars[trace % 2].send(refundRun(trace));
  for (const sidecar of sidecars) await sidecar.stop();
  expect(sidecars.flatMap(({ alerts }) => alerts())).toMatchObject([{ status: 'firing', count: 6 }]);
});

const cap = { limit_usd: 100e-9 };
const capOn = (state, clock) => new Cap('main', { cap, timeout: 60_000 }, state, clock, new AbortController().signal);

test('a shared cap is spent to the last call that fits and no further, whichever swaps fail or only seem to', () =>
  fc.assert(
    fc.asyncProperty(outcomes, async (each) => {
      const [state, clock] = [flaky(each), new FakeClock()];
      const stopClock = keepAdvancing(clock);
      const caps = [capOn(state, clock), capOn(state, clock), capOn(state, clock)];
      const call = async (_, index) => {
        const settle = await caps[index % 3].reserve(30);
        return typeof settle === 'string' ? 0 : settle(10).then(() => 10);
      };
      const spent = (await Promise.all(Array.from({ length: 20 }, call))).reduce((a, b) => a + b);
      stopClock();
      expect([spent, (await capBalance('main', cap, state, clock.date())).spent_usd]).toEqual([80, 80 / 1e9]);
    }),
    { numRuns: 30 },
  ));

test("a dead replica's reservation is waited for only as long as its call could last, and then counts as spent", async () => {
  const [state, clock] = [flaky(), new FakeClock()];
  await capOn(state, clock).reserve(80);
  keepAdvancing(clock);
  expect(await capOn(state, clock).reserve(30)).toMatch(/is reached/);
  expect(clock.now()).toBeGreaterThan(60_000);
});
