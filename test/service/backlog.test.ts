import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { adminOf } from '../support/admin.js';
import { temporaryDirectory } from '../support/files.js';
import { scoringGate } from '../support/gate.js';
import { BASE_CONFIG, MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, llm, refundRun, traceId } from '../support/spans.js';

const ballast = { attributes: { ballast: 'x'.repeat(100_000) } };
const cheapRun = (trace) => [llm(2, { trace, tokens: [1000, 100] }), agent(1, { trace, output: 'Done.', ...ballast })];
const dearCall = (trace) => llm(3, { trace, tokens: [150_000, 100] });
const range = (first, count) => Array.from({ length: count }, (_, index) => first + index);
const costVerdicts = (service) => service.scores().flatMap(({ name, passed }) => (name === 'cost' ? passed : []));

/** Starts a service whose scoring is stuck on trace 1, with trace 2 overdue. What is sent from now on is a backlog. */
async function startBehind({ limits, processors, ...service } = {}) {
  const gate = scoringGate();
  const sections = {
    processors: { gate: {}, cost: { max_usd: 0.25 }, ...processors },
    service: { limits: { span_memory: '256KiB', ...limits }, ...service },
  };
  const started = await startTestService(sections, { registry: gate.registry, open: gate.openStorage });
  gate.shut();
  for (const trace of [1, 2]) {
    await started.send([dearCall(trace), ...cheapRun(trace)]);
    started.clock.advance(8 * SECOND);
    await vi.waitFor(() => expect(started.status().openTraces).toBe(trace - 1));
  }
  /** Sends one trace a second. The call that breaks the cost limit comes four seconds after its root. */
  const burst = async (count) => {
    for (const step of range(0, count + 4)) {
      if (step < count) await started.send(cheapRun(10 + step));
      if (step >= 4) await started.send([dearCall(10 + step - 4)]);
      started.clock.advance(SECOND);
    }
  };
  /** Starts another service on a copy of the storage as it is now, as a crash would leave it. */
  const afterCrash = () => {
    const directory = temporaryDirectory();
    cpSync(started.directory, directory, { recursive: true, filter: (path) => !path.includes('lock') });
    return startTestService(sections, { directory, registry: gate.registry });
  };
  return { ...started, gate, burst, afterCrash };
}

/** Records the most traces that are open at once while a service scores. */
function watchOpenTraces(gate, service) {
  const seen = { most: 0 };
  gate.onRuns = (runs) => (seen.most = Math.max(seen.most, service.status().openTraces + runs.length));
  return seen;
}

describe('while scoring is behind', () => {
  test('requests wait on disk, few traces are in memory at once, and none closes before its spans are read', async () => {
    const service = await startBehind();
    await service.burst(100);
    expect(service.status()).toMatchObject({ refusal: undefined, openTraces: 1 });
    const open = watchOpenTraces(service.gate, service);
    service.gate.open();
    await service.wait(6 * SECOND);
    expect(costVerdicts(service)).toEqual(Array(102).fill(false));
    expect(open.most).toBeLessThan(20);
    expect([service.count('dropped', { item: 'span' }), service.status().lag]).toEqual([0, 0]);
    await service.wait(SECOND);
    expect(service.status().storedBytes).toBe(0);
  });

  test('the lag is a metric and a warning, and requests are refused only once it reaches max_lag', async () => {
    const service = await startBehind();
    service.clock.advance(5 * MINUTE - 3 * SECOND);
    await service.send(cheapRun(3));
    const admin = await adminOf(service);
    expect(await admin.metrics()).toContain('\nevalcol_lag_seconds 299\n');
    expect((await admin.get('/api/overview')).health).toMatchObject({
      lag_ms: 299 * SECOND,
      warnings: [expect.stringMatching(/^Scoring is 299 s behind/)],
    });
    service.clock.advance(SECOND);
    await expect(service.send(cheapRun(4))).rejects.toThrow(/^503.*5m behind \(service.limits.max_lag\)/s);
    service.gate.open();
    await service.wait(0);
    await service.send(cheapRun(4));
  });

  test('the backlog counts against the disk quota', async () => {
    const service = await startBehind({ storage: { max_size: '1MiB' } });
    await expect(service.burst(20)).rejects.toThrow(/^503.*max_size/s);
  });

  test('traces that only wait to be scored do not get new ones refused at max_open_traces', async () => {
    const service = await startBehind({ limits: { max_open_traces: 1, span_memory: '64MiB' } });
    await service.send(cheapRun(3));
    expect(service.status().openTraces).toBe(1);
    service.gate.open();
    await service.wait(6 * SECOND);
    expect(service.rows()).toHaveLength(3);
  });

  test('a budget is charged ahead of scoring', async () => {
    const service = await startBehind({ limits: { span_memory: '4MiB' }, processors: { budget: { limit_usd: 100 } } });
    await service.burst(100);
    const spentWhenScored = new Map();
    service.gate.onRuns = ([{ row }]) => spentWhenScored.set(row.id, service.allowance('budget', 'all'));
    service.gate.open();
    await service.wait(6 * SECOND);
    expect((await spentWhenScored.get(traceId(2))).spent_usd).toBeCloseTo(102 * 0.304);
  });

  test('a part of the backlog that is lost from disk is counted, and the rest of the traffic goes on', async () => {
    const service = await startBehind();
    await service.burst(3);
    const intake = join(service.storage, 'intake');
    for (const name of readdirSync(intake)) rmSync(join(intake, name));
    for (const trace of range(100, 200)) await service.send(cheapRun(trace));
    service.gate.open();
    await service.wait(6 * SECOND);
    expect(service.count('dropped', { item: 'log_byte', reason: 'damaged' })).toBeGreaterThan(0);
    expect([service.rows().at(-1).id, service.status().lag]).toEqual([traceId(299), 0]);
  });
});

describe('a backlog', () => {
  test('stays on disk at a start after a crash, and is then scored whole, a few traces at a time', async () => {
    const first = await startBehind();
    await first.burst(100);
    const second = await first.afterCrash();
    expect(second.status().openTraces).toBeLessThan(20);
    expect(second.status().lag).toBeGreaterThan(MINUTE);
    const open = watchOpenTraces(first.gate, second);
    await second.wait(6 * SECOND);
    expect(costVerdicts(second)).toEqual(Array(102).fill(false));
    expect(open.most).toBeLessThan(40);
  });

  test('leaves a trace that was open at the crash a whole quiet period for its senders to retry', async () => {
    const first = await startBehind();
    await first.burst(30);
    await first.send(cheapRun(99));
    first.clock.advance(5 * SECOND);
    await first.send([dearCall(98), ...cheapRun(98)]);
    const second = await first.afterCrash();
    first.gate.open();
    await second.wait(5 * SECOND);
    await second.send([dearCall(99)]);
    await second.wait(6 * SECOND);
    expect(costVerdicts(second)).toEqual(Array(34).fill(false));
  });

  test('does not hold up a shutdown, which finishes no trace early and loses nothing', async () => {
    const first = await startBehind();
    await first.burst(100);
    const stopping = first.stop();
    // The uptime's tick is the last timer, so the shutdown has then reached the partition.
    await vi.waitFor(() => expect(first.clock.pending()).toBe(0));
    first.gate.open();
    await stopping;
    expect(first.rows().length).toBeLessThan(3);
    const second = await first.restart();
    await second.wait(6 * SECOND);
    expect(costVerdicts(second)).toEqual(Array(102).fill(false));
  });

  test('is scored before the shutdown with finish_on_shutdown: all', async () => {
    const service = await startBehind({ assembly: { finish_on_shutdown: 'all' } });
    await service.burst(40);
    const stopping = service.stop();
    await vi.waitFor(() => expect(service.status().isShuttingDown).toBe(true));
    service.gate.open();
    await stopping;
    expect(costVerdicts(service)).toEqual(Array(42).fill(false));
  });
});

test('large traces are scored one at a time, and other work gets a turn between them', async () => {
  const gate = scoringGate();
  const service = await startTestService(
    { processors: { gate: {}, ...BASE_CONFIG.processors } },
    { registry: gate.registry },
  );
  const events = [];
  gate.onRuns = (runs) => {
    events.push(runs.length);
    setImmediate(() => events.push('turn'));
  };
  await service.play(...range(1, 3).map((trace) => refundRun(trace, 'word '.repeat(250_000))));
  expect(events).toEqual([1, 'turn', 1, 'turn', 1, 'turn']);
});
