import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exportedRow, makeRow } from '../../src/model/row.js';
import { deserializeRun } from '../../src/pipelines/serialized-run.js';
import { closeSession, keepTurn } from '../../src/pipelines/session.js';
import { RetryingStore } from '../../src/service/commit/retrying-store.js';
import { Sessions } from '../../src/service/sessions/sessions.js';
import { TurnSender } from '../../src/service/sessions/turn-sender.js';
import { sessionKey } from '../../src/service/sessions/turn-store.js';
import { MemoryState } from '../../src/store/memory-state.js';
import { fromExactJson, putJson, sortable } from '../../src/store/state.js';
import { testHost } from '../support/host.js';
import { evaluateFiles } from '../support/process.js';
import { MINUTE, startTestService } from '../support/service.js';
import { agent, asks, EPOCH, llm, says, toolResult, traceId, user } from '../support/spans.js';

const LIMITS = { idle: MINUTE, remember: 60 * MINUTE, max_size: 2 ** 30, max_session_size: 2 ** 25 };
const range = (length) => Array.from({ length }, (_, index) => index);
const rowOf = (progress) => exportedRow(deserializeRun(progress.resumePoints[0].run).row);
const exchange = (n, answer = `Parcel ${n} has left the depot, and should be with you in ${n % 7} days.`) => [
  user(`Where is parcel ${n}? I ordered it ${n % 11} days ago, and have heard nothing since.`),
  says(answer),
];

/** A turn whose `inputs` and `outputs` repeat the conversation too, as a graph's state does. */
function turnOf(n, history, own = exchange(n), fields = {}) {
  const messages = [...history, ...own];
  const row = makeRow({
    id: traceId(n + 1),
    trace_id: traceId(n + 1),
    session_id: 's',
    start_time: new Date(EPOCH + 1000 * n).toISOString(),
    messages,
    turn_start: history.length,
    inputs: { messages: history },
    outputs: { messages },
    output: own.at(-1).content,
    llm_calls: 1,
    cost_usd: 0.01,
    ...fields,
  });
  return { session: 's', pipeline: 'main', after: [], row: exportedRow(row) };
}

/** The session store over a state in memory. With `senders`, turns reach it as they do from other partitions. */
function keeper({ senders = 0, ...limits } = {}) {
  const [state, host] = [new MemoryState(), testHost()];
  const store = new RetryingStore(state, host);
  const traffic = { sent: 0, written: 0 };
  let sessions: Sessions;
  let partitions: TurnSender[];
  const add = async (turns) => {
    const change = await sessions.add(turns);
    for (const { key, value } of change.writes) traffic.written += key.length + (value?.length ?? 0);
    await store.commit([change]);
  };
  return {
    state,
    host,
    traffic,
    async start() {
      sessions = new Sessions({ ...LIMITS, ...limits }, store, host.clock, host);
      partitions = range(senders).map(
        () => new TurnSender({ add: (items) => ({ writes: [putJson('packet', items)] }) }),
      );
      await sessions.recover();
      return this;
    },
    async add(...turns) {
      if (senders === 0) return add(turns);
      const { writes, apply } = await partitions[Number.parseInt(turns[0].row.id, 16) % senders].add(turns);
      apply();
      traffic.sent += writes[0].value.length;
      await add(fromExactJson(writes[0].value));
    },
    async close() {
      const { closed, changes } = await sessions.close(0, ['main']);
      await store.commit(changes);
      return closed.flatMap(({ resumePoints }) => resumePoints.map(({ run }) => deserializeRun(run)));
    },
    expire: async () => store.commit([await sessions.expire()]),
    async keys(prefix) {
      const keys = [];
      for await (const { key } of state.scan(prefix)) keys.push(key);
      return keys;
    },
  };
}

const HISTORIES = {
  'is resent whole': (all) => all,
  'is a sliding window': (all) => all.slice(-Math.ceil(all.length / 2)),
  'is edited': (all) => all.map((message, at) => (at === all.length >> 1 ? user(`Edit ${all.length}`) : message)),
};

test.each(Object.keys(HISTORIES))('storage and traffic grow with the new text when the history %s', async (kind) => {
  const trafficOf = async (count) => {
    const kept = await keeper({ senders: 3 }).start();
    const all = range(count).flatMap((n) => exchange(n));
    // The stride of 7 sends the turns out of order.
    for (const n of range(count).map((at) => (at * 7) % count))
      await kept.add(turnOf(n, HISTORIES[kind](all.slice(0, 2 * n))));
    return kept.traffic;
  };
  const [short, long] = [await trafficOf(50), await trafficOf(200)];
  // Whole turns would take sixteen times as much.
  expect(long.written / short.written).toBeLessThan(5.5);
  expect(long.sent / short.sent).toBeLessThan(5.5);
});

const text = fc.oneof(
  fc.constantFrom('Yes', 'OK', ' OK\n', ''),
  fc.string({ unit: 'binary' }),
  fc
    .tuple(fc.string({ unit: 'grapheme', minLength: 20 }), fc.nat(200))
    .map(([unit, times]) => `${unit}😀\ud800`.repeat(times)),
);
const plannedTurn = fc.record({
  question: text,
  answer: text,
  hasCall: fc.boolean(),
  window: fc.option(fc.nat(8), { freq: 2 }),
  edit: fc.option(fc.tuple(fc.nat(), text), { freq: 2 }),
  arrivals: fc.array(fc.nat(100), { maxLength: 2 }),
  restarts: fc.boolean(),
});

test('the joined row is what the whole turns give, in any order, through restarts, on a cluster and offline', async () => {
  const property = fc.asyncProperty(
    fc.array(plannedTurn, { minLength: 1, maxLength: 12 }),
    fc.nat(2),
    fc.boolean(),
    async (plan, senders, isDataset) => {
      const all = [];
      const arrivals = plan.flatMap(({ question, answer, hasCall, window, edit, arrivals: times, restarts }, n) => {
        const history = all.slice(window === null ? 0 : all.length - Math.min(window, all.length));
        if (edit && history.length > 0) history[edit[0] % history.length] = user(edit[1]);
        const call = hasCall ? [asks([`c${n}`, 'look', { n }]), toolResult(`c${n}`, question)] : [];
        const own = [user(question), ...call, says(answer)];
        all.push(...own);
        return times.map((time, copy) => {
          const fields = {
            attributes: { [`key ${n % 3}`]: answer, long: 2n ** 63n + BigInt(n) },
            tool_calls: hasCall ? [{ id: `c${n}`, name: 'look', arguments: { n }, result: question, error: null }] : [],
            cost_usd: copy + 1,
            ...(isDataset && { trace_id: null, turn_start: 0, start_time: null }),
          };
          return { time, restarts, turn: turnOf(n, history, own, fields) };
        });
      });
      fc.pre(arrivals.length > 0);
      arrivals.sort((a, b) => a.time - b.time);
      const [kept, offline] = [await keeper({ senders }).start(), new Map()];
      for (const { turn, restarts } of arrivals) {
        await kept.add(turn);
        await keepTurn(offline, turn);
        if (restarts) await kept.start();
      }
      const join = (turns) => rowOf(closeSession(turns, { revision: 1 }, ['main']).progress);
      const whole = join({ turns: arrivals.map(({ turn }) => turn), pieces: new Map() });
      expect(exportedRow((await kept.close())[0].row)).toEqual(whole);
      expect(join(offline.get('s'))).toEqual(whole);
    },
  );
  await fc.assert(property, { numRuns: 150 });
});

test.each([0, 2])(
  'a turn that comes again replaces the earlier one, and revises its idle session (%i senders)',
  async (senders) => {
    const kept = await keeper({ senders }).start();
    const second = (answer, fields) => turnOf(1, exchange(0), exchange(1, answer), fields);
    await kept.add(turnOf(0, []), second('Draft', { cost_usd: 9 }), second('Wait', { flags: ['incomplete'] }));
    expect(await kept.close()).toMatchObject([{ revision: 1, row: { cost_usd: 0.02, flags: ['incomplete'] } }]);
    expect(await kept.close()).toEqual([]);

    await kept.start();
    await kept.add(second('Done', { cost_usd: 3, llm_calls: 2 }));
    const messages = [...exchange(0), ...exchange(1, 'Done')];
    expect(await kept.close()).toMatchObject([
      { revision: 2, row: { cost_usd: 3.01, llm_calls: 3, flags: [], messages } },
    ]);
    expect(await kept.keys('turn/')).toHaveLength(2);
  },
);

test('turns of format 2 are read, replaced and deleted with the new ones', async () => {
  const kept = keeper();
  const id = sessionKey('s');
  const old = [turnOf(0, []), turnOf(1, exchange(0))].map((turn, n) => putJson(`turn/${id}/${sortable(n)}`, turn));
  const bytes = old[0].value.length + old[1].value.length;
  await kept.state.commit([
    ...old,
    putJson(`session/${id}`, { list: 'scored', since: 0, turns: 2, bytes, revision: 1 }),
    putJson(`scored/${sortable(0)}/${id}`, 0),
    putJson('session_bytes', bytes + 256),
  ]);
  await kept.start();
  await kept.add(turnOf(1, exchange(0), exchange(1), { cost_usd: 1 }), turnOf(2, [...exchange(0), ...exchange(1)]));
  const messages = range(3).flatMap((n) => exchange(n));
  expect(await kept.close()).toMatchObject([{ revision: 2, row: { cost_usd: 1.02, messages, flags: [] } }]);

  kept.host.clock.advance(61 * MINUTE);
  await kept.expire();
  expect([...(await kept.keys('turn/')), ...(await kept.keys('piece/'))]).toEqual([]);
  expect(String((await kept.state.get(['session_bytes']))[0])).toBe('256');
});

test('a session whose first turn is too large is incomplete, alone and with later turns', async () => {
  const kept = await keeper({ max_session_size: 4096 }).start();
  await kept.add(turnOf(0, [], exchange(0, 'x'.repeat(5000))));
  expect(await kept.close()).toMatchObject([{ row: { id: 's', flags: ['incomplete'] } }]);
  await kept.add(turnOf(1, []));
  expect(await kept.close()).toMatchObject([{ row: { messages: exchange(1), flags: ['incomplete'] } }]);
});

test('a session that lost a turn while the store was full is incomplete once there is room', async () => {
  const kept = await keeper({ max_size: 1000 }).start();
  const small = (n, session) => ({
    session,
    pipeline: 'main',
    after: [],
    row: { id: traceId(n), output: 'x'.repeat(200) },
  });
  await kept.add({ ...small(1, 'full'), row: { id: traceId(1), output: 'x'.repeat(620) } }, small(2, 's'));
  await kept.close();
  await kept.expire();
  await kept.add(small(3, 's'));
  expect(await kept.close()).toMatchObject([{ row: { id: 's', flags: ['incomplete'] } }]);
});

test("a session that has lost pieces is incomplete, and keeps each turn's own messages", async () => {
  const kept = await keeper().start();
  await kept.add(turnOf(1, exchange(0)));
  await kept.state.commit((await kept.keys('piece/')).map((key) => ({ key })));
  expect(await kept.close()).toMatchObject([{ row: { messages: exchange(1), flags: ['incomplete'] } }]);
});

const LEAK_CHECKS = { pii: { level: 'session' }, injection: { level: 'session', canary: 'ZX-41f7' } };
const LEAKY = range(600).flatMap((n) => exchange(n, n === 549 ? 'ZX-41f7, and 321-54-9876' : undefined));
const FAILURES = [
  { name: 'pii', passed: false, comment: expect.stringContaining('answer 550') },
  { name: 'injection', passed: false },
];

test('a leak in turn 550 of 600 that resend their history fails the session, across a restart', async () => {
  let service = await startTestService({
    processors: LEAK_CHECKS,
    exporters: { jsonl: { path: 'scores.jsonl' } },
    service: { sessions: { max_session_size: '2MiB' } },
  });
  const traceOf = (n) => {
    const [question, reply] = LEAKY.slice(2 * n);
    const during = { trace: n + 1, at: [1000 * n, 1000 * n + 100] };
    return [
      llm(2, { ...during, prompt: LEAKY.slice(0, 2 * n + 1), reply, tokens: [100, 10] }),
      agent(1, { ...during, input: question.content, output: reply.content, attributes: { 'session.id': 's' } }),
    ];
  };
  for (const batch of range(12)) {
    await service.play(...range(50).map((at) => traceOf(50 * batch + at)));
    if (batch === 5) service = await service.restart();
  }
  await service.wait(11 * MINUTE);
  expect(service.scores()).toMatchObject(FAILURES);
  expect(service.count('dropped', { item: 'turn' })).toBe(0);
}, 180_000);

test('that leak fails the session offline too', async () => {
  const rows = range(600).map((n) => ({ session_id: 's', turn_start: 2 * n, messages: LEAKY.slice(0, 2 * n + 2) }));
  const { scores } = await evaluateFiles({ processors: LEAK_CHECKS }, { 'a.jsonl': rows });
  expect(scores).toMatchObject(FAILURES);
}, 180_000);
