import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { headers } from '@nats-io/transport-node';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/lib/clock.js';
import { Bucket } from '../../src/nats/bucket.js';
import { Link } from '../../src/nats/link.js';
import { StreamState } from '../../src/nats/stream-state.js';
import { StreamWal } from '../../src/nats/stream-wal.js';
import { MemoryState } from '../../src/store/memory-state.js';
import { readJson, update } from '../../src/store/shared.js';
import { putJson } from '../../src/store/state.js';
import { fleetOf } from '../support/cluster.js';
import { eventually } from '../support/faults/child.js';
import { flipped } from '../support/faults/damage.js';
import { testHost } from '../support/host.js';
import { startNats, withManager } from '../support/nats.js';
import { refundRun, traceId } from '../support/spans.js';

function connect(server) {
  const host = { ...testHost(), clock: systemClock };
  const link = new Link({ servers: [server.url] }, String, host);
  onTestFinished(() => link.close());
  const state = () => StreamState.open(link, 'test.state', new MemoryState(), new AbortController().signal);
  return { host, link, state, bucket: new Bucket(link, 'test'), log: new StreamWal(link, 'test.intake', 2 ** 26) };
}

/** Flips a bit wherever the server's files have `text`, while the server is down. */
async function flipOnDisk(server, text, signal = 'SIGINT') {
  await server.kill(signal);
  let flips = 0;
  for (const name of readdirSync(server.directory, { recursive: true }).filter((each) => each.endsWith('.blk'))) {
    let bytes = readFileSync(join(server.directory, name));
    for (; bytes.includes(text); flips++) bytes = flipped(bytes, 8 * (bytes.indexOf(text) + 1));
    writeFileSync(join(server.directory, name), bytes);
  }
  expect(flips).toBeGreaterThan(0);
  await server.start();
}

/** Stores a key's next message as another process would, with any bytes and headers. */
function publishRaw(link, key, text, more = {}) {
  return link.use(async ({ jetStream, manager }) => {
    const { seq } = await manager.streams.getMessage('KV_test', { last_by_subj: `$KV.test.${key}` });
    const all = headers();
    for (const header of Object.entries({ 'Evalcol-Follows': String(seq), 'Evalcol-Version': '2', ...more }))
      all.set(...header);
    await jetStream.publish(`$KV.test.${key}`, text, { headers: all });
  });
}

const LEDGER = { windowStart: 0, nanodollars: 123_456 };

test.each([1, 2])("a partition's state opens without commit %i of 0 to 2, which the server has lost", async (lost) => {
  const server = await startNats();
  const keys = ['a', 'b', 'c'];
  const first = await connect(server).state();
  for (const [index, key] of keys.entries()) await first.commit([putJson(key, `value ${index}`)]);
  await flipOnDisk(server, `value ${lost}`);

  const { host, state: open } = connect(server);
  const state = await open();
  await state.commit([putJson('d', 0)]);
  expect((await (await open()).get([...keys, 'd'])).map(Boolean)).toEqual([0, 1, 2, 3].map((each) => each !== lost));
  expect(host.logged()[0]).toMatch(/1 message.* test_state .* damaged or missing/);
});

test('a state stream that the server has cut short after a crash opens, or is named with what to do', async () => {
  const server = await startNats();
  const first = await connect(server).state();
  for (const index of [0, 1, 2]) await first.commit([putJson(`key ${index}`, `value ${index}`)]);
  await flipOnDisk(server, 'value 1', 'SIGKILL');
  const { state: open } = connect(server);
  const state = await open().catch(async (error) => {
    expect(error.message).toMatch(/damaged stream test_state.*delete it/);
    await withManager(server, ({ streams }) => streams.delete('test_state'));
    return connect(server).state();
  });
  await state.commit([putJson('key 3', 3)]);
  expect([await readJson(state, 'key 1'), await readJson(await open(), 'key 3')]).toEqual([undefined, 3]);
});

test('a request that the server has lost is counted, and those after it are read', async () => {
  const server = await startNats();
  const { log: first } = connect(server);
  for (const index of [0, 1, 2])
    await first.append({ signal: 'traces', format: 'json', receiver: 'otlp', body: Buffer.from(`body ${index}`) });
  await flipOnDisk(server, 'body 1');
  const { host, log } = connect(server);
  const bodies = [];
  for await (const { body } of log.replay(0, () => {})) bodies.push(String(body));
  expect([bodies, host.counters.total('dropped', { reason: 'damaged' })]).toEqual([['body 0', 'body 2'], 1]);
});

test('a cap that the server has lost is not taken for one that was never used', async () => {
  const server = await startNats();
  await update(connect(server).bucket, 'cap/main', () => ({ value: LEDGER }));
  await flipOnDisk(server, '123456');
  const { host, bucket } = connect(server);
  expect([await readJson(bucket, 'cap/main'), await readJson(bucket, 'cap/other')]).toMatchObject([
    { isLost: true },
    undefined,
  ]);
  expect(await readJson(connect(server).bucket, 'cap/main')).toMatchObject({ isLost: true });
  expect(host.logged()).toEqual([expect.stringContaining('judge main')]);
});

test('nor is it after a crash of the server, which loses what was stored after it too', async () => {
  const server = await startNats();
  await update(connect(server).bucket, 'cap/main', () => ({ value: LEDGER }));
  await flipOnDisk(server, '123456', 'SIGKILL');
  const read = () => readJson(connect(server).bucket, 'cap/main');
  const ledger = await read().catch(async (error) => {
    expect(error.message).toMatch(/damaged stream KV_test.*delete it/);
    await withManager(server, ({ streams }) => streams.delete('KV_test'));
    return read();
  });
  expect(ledger).toMatchObject({ isLost: true });
});

test('a shared value that fails its checksum is replaced, and one from before checksums is read', async () => {
  const { host, link, bucket } = connect(await startNats());
  for (const key of ['cap/old', 'cap/changed', 'verdict/1']) await update(bucket, key, () => ({ value: LEDGER }));
  await publishRaw(link, 'cap/old', JSON.stringify(LEDGER));
  await publishRaw(link, 'cap/changed', JSON.stringify(LEDGER), { 'Evalcol-Checksum': '1' });
  await publishRaw(link, 'verdict/1', '{"request";');
  const read = () => Promise.all(['cap/old', 'cap/changed', 'verdict/1'].map((key) => readJson(bucket, key)));
  for (const _ of [1, 2]) expect(await read()).toMatchObject([LEDGER, { isLost: true }, undefined]);
  await update(bucket, 'verdict/1', () => ({ value: 7 }));
  expect([await readJson(bucket, 'verdict/1'), host.counters.total('damaged_records')]).toEqual([7, 2]);
});

test("a cluster goes on scoring after its server has lost a budget's total, and passes no run on it", async () => {
  const server = await startNats();
  const fleet = fleetOf(
    server,
    { processors: { budget: { limit_usd: 1 } }, service: { assembly: { quiet: '50ms' } } },
    { partitions: 1 },
  );
  const play = async (trace) => {
    const replica = await fleet.add();
    await fleet.balanced();
    await replica.send(refundRun(trace));
    await eventually(() => expect(fleet.lines().map(({ trace_id }) => trace_id)).toContain(traceId(trace)));
    const allowance = await replica.get('/budgets/budget?key=all');
    expect(await replica.end('SIGTERM')).toBe(0);
    return allowance;
  };
  expect(await play(1)).toMatchObject({ remaining_usd: 0.991 });
  await flipOnDisk(server, '"heard"');
  expect(await play(2)).toMatchObject({ remaining_usd: null, damaged: true });
  expect(fleet.lines().map(({ status }) => status)).toEqual(['scored', 'skipped']);
});
