import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fleetOf, withoutRepeats } from '../support/cluster.js';
import { audit, outcomeOf } from '../support/faults/audit.js';
import { configured, eventually, start } from '../support/faults/child.js';
import { JUDGE_CONCURRENCY, startMocks } from '../support/faults/mocks.js';
import { startSenders } from '../support/faults/workload.js';
import { startNats, startNatsCluster, streamsOf } from '../support/nats.js';
import { judgeAt, startServer, verdict } from '../support/servers.js';
import { refundRun, traceId } from '../support/spans.js';

/** A shared budget's score is the total at the moment when its run closes, which differs even between two single runs. */
const valuesOf = ({ scores }) =>
  scores
    .map(({ id, name, value, passed }) => (['tenant', 'all'].includes(name) ? id : `${id} ${value} ${passed}`))
    .sort();

async function inOneProcess(runs) {
  const mocks = await startMocks();
  const directory = configured(mocks.sections);
  const running = await start(directory);
  await startSenders(() => running.urls.http, { runs }).done;
  await running.idle();
  return mocks.observed(directory, running);
}

async function startFleet(servers, cluster) {
  const mocks = await startMocks({ cap: { limit_usd: 1e6 } });
  const fleet = fleetOf(servers, { ...mocks.sections, service: { assembly: { quiet: '500ms' } } }, cluster);
  return {
    fleet,
    /** Sends each request to the next replica in turn, so a trace's spans arrive at different replicas. */
    sendRoundRobin(among = fleet.living) {
      let turn = 0;
      const senders = startSenders(() => among()[turn++ % among().length].urls.http, { senders: 2, pause: 300 });
      const more = (requests, goal = senders.replies.accepted + requests) =>
        eventually(() => expect(senders.replies.accepted).toBeGreaterThanOrEqual(goal));
      return { ...senders, more };
    },
    async expectSameAsOneProcess(runs, inFlight) {
      await fleet.idle();
      const observed = await eventually(async () => {
        const found = await mocks.observed(fleet.directories(), fleet.living().at(-1));
        for (const kind of ['rows', 'scores', 'alerts']) found[kind] = withoutRepeats(found[kind]);
        expect(audit(runs, found, { inFlight })).toEqual([]);
        return found;
      });
      const alone = await inOneProcess(runs.length);
      await eventually(() => expect(withoutRepeats(fleet.lines('alerts.jsonl'))).toHaveLength(alone.alerts.length));
      expect(outcomeOf({ ...observed, alerts: withoutRepeats(fleet.lines('alerts.jsonl')) })).toEqual(outcomeOf(alone));
      expect(valuesOf(observed)).toEqual(valuesOf(alone));
    },
  };
}

test('three replicas on three servers produce the same results as one process, though a replica and a server die for good', async () => {
  const servers = await startNatsCluster();
  const { fleet, sendRoundRobin, expectSameAsOneProcess } = await startFleet(servers, { partitions: 6, lease: '5s' });
  const [doomed] = [await fleet.add(), await fleet.add(), await fleet.add()];
  await fleet.balanced();
  const senders = sendRoundRobin();
  await senders.more(16);

  await doomed.end('SIGKILL');
  rmSync(join(doomed.directory, '.evalcol'), { recursive: true });
  await senders.more(10);
  const streams = await streamsOf(servers);
  expect(new Set(streams.map(({ config }) => config.num_replicas))).toEqual(new Set([3]));
  const leading = ({ name }) => streams.filter(({ cluster }) => cluster.leader === name).length;
  await servers.toSorted((a, b) => leading(b) - leading(a))[0].kill();
  await senders.more(10);

  await fleet.add();
  await fleet.balanced();
  await senders.more(10);
  await expectSameAsOneProcess(await senders.finish(), JUDGE_CONCURRENCY);
});

test('replicas that join and shut down gracefully repeat nothing', async () => {
  const { fleet, sendRoundRobin, expectSameAsOneProcess } = await startFleet(await startNats(), { lease: '10s' });
  let current = await fleet.add();
  const senders = sendRoundRobin(() => [current]);
  for (let round = 0; round < 2; round++) {
    await senders.more(10);
    const former = current;
    current = await fleet.add();
    await fleet.balanced();
    await senders.more(10);
    expect([await former.end('SIGTERM'), former.log.filter((line) => /"error"/.test(line))]).toEqual([0, []]);
  }
  await expectSameAsOneProcess(await senders.finish(), 0);
  expect(fleet.lines()).toHaveLength(withoutRepeats(fleet.lines()).length);
});

test('a replica that stalls past its lease does no harm when it wakes, and gets partitions again', async () => {
  const { fleet, sendRoundRobin, expectSameAsOneProcess } = await startFleet(await startNats());
  const [stalled, other] = [await fleet.add(), await fleet.add()];
  await fleet.balanced();
  const senders = sendRoundRobin(() => [other]);
  await senders.more(12);
  process.kill(stalled.pid, 'SIGSTOP');
  await fleet.balanced([other]);
  await senders.more(12);
  process.kill(stalled.pid, 'SIGCONT');
  await eventually(() => expect(stalled.log.join()).toMatch(/Stopped work on partition/));
  await fleet.balanced();
  await senders.more(10);
  await expectSameAsOneProcess(await senders.finish(), JUDGE_CONCURRENCY);
});

test('a replica that wakes from a stall makes none of the judge calls that it had queued', async () => {
  const judge = await startServer(() => verdict(true));
  const fleet = fleetOf(await startNats(), {
    judges: {
      main: judgeAt(judge, {
        api_key: '${env:PROCESS_NUMBER}',
        rate_limit: { requests: 1, per: '2s' },
        concurrency: 4,
      }),
    },
    processors: { llm_judge: { criteria: 'Is good.' } },
    service: { assembly: { quiet: '100ms' } },
  });
  const stalled = await fleet.add();
  await fleet.balanced();
  await stalled.send([1, 2, 3, 4].flatMap((trace) => refundRun(trace, `Answer ${trace}`)));
  await eventually(() => expect(fleet.lines()).not.toEqual([]));
  process.kill(stalled.pid, 'SIGSTOP');
  await fleet.add();
  await eventually(() => expect(withoutRepeats(fleet.lines())).toHaveLength(4));
  const calls = judge.requests.length;
  process.kill(stalled.pid, 'SIGCONT');
  await eventually(() => expect(stalled.log.join()).toMatch(/Stopped work on partition/));
  await fleet.balanced();
  expect(judge.requests).toHaveLength(calls);
});

test('a replica with a full disk accepts spans, and leaves the scoring to the others', async () => {
  const fleet = fleetOf(await startNats(), { service: { assembly: { quiet: '100ms' } } });
  const [full, healthy] = [await fleet.add({ storage: { min_free: '1000000GiB' } }), await fleet.add()];
  await fleet.balanced([healthy]);
  await full.send([1, 2, 3, 4, 5, 6].flatMap((trace) => refundRun(trace)));
  await eventually(() => expect(fleet.lines()).toHaveLength(6));
  expect(await full.get('/readyz')).toMatchObject({ partitions: [], refusing: expect.stringMatching(/min_free/) });
});

test("a backend's Retry-After holds for every partition of a replica", async () => {
  const backend = await startServer(() => ({ status: 429, headers: { 'retry-after': '600' } }));
  const exporters = { otlp: { endpoint: backend.url, forward_spans: false } };
  const fleet = fleetOf(await startNats(), { exporters, service: { assembly: { quiet: '100ms' } } });
  const replica = await fleet.add();
  await fleet.balanced();
  await replica.send([1, 2, 3, 4, 5, 6, 7, 8].flatMap((trace) => refundRun(trace)));
  await eventually(async () =>
    expect(
      (await replica.metrics())('exports_total', { exporter: 'otlp', outcome: 'failed_attempts' }),
    ).toBeGreaterThan(2),
  );
  expect(backend.requests).toHaveLength(1);
});

test('while NATS is down senders get 503, no open trace is cut short, and the replica recovers by itself', async () => {
  const server = await startNats();
  await server.kill();
  const fleet = fleetOf(server, { service: { assembly: { quiet: '100ms', rootless_quiet: '8s', tool_quiet: '8s' } } });
  const replica = await fleet.add();
  const [first, ...rest] = refundRun();
  await expect(replica.send([first])).rejects.toThrow(/^503.*NATS/s);
  await server.start();
  await fleet.balanced();
  await replica.send([first]);
  await eventually(async () => expect((await replica.metrics())('open_traces')).toBe(1));

  await server.kill();
  const refuseUntil = Date.now() + 9000;
  await eventually(async () => {
    await expect(replica.send(rest)).rejects.toThrow(/^503.*NATS/s);
    expect(Date.now()).toBeGreaterThan(refuseUntil);
  });
  await server.start();
  await eventually(() => replica.send(rest));
  await eventually(() =>
    expect(fleet.lines('rows.jsonl')).toMatchObject([{ id: traceId(1), llm_calls: 2, flags: [] }]),
  );
});

test('a server that comes back empty is set up again', async () => {
  const server = await startNats();
  const fleet = fleetOf(server, { service: { assembly: { quiet: '100ms' } } });
  const replica = await fleet.add();
  for (const trace of [1, 2]) {
    await eventually(() => replica.send(refundRun(trace)));
    await eventually(() => expect(fleet.lines()).toHaveLength(trace));
    await replica.idle();
    await server.kill();
    server.wipe();
    await server.start();
  }
  await server.kill();
  expect(await replica.end('SIGTERM')).toBe(0);
});
