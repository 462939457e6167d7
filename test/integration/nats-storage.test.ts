import { randomBytes } from 'node:crypto';
import { headers } from '@nats-io/transport-node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/lib/clock.js';
import { Bucket } from '../../src/nats/bucket.js';
import { answer, call } from '../../src/nats/calls.js';
import { Link } from '../../src/nats/link.js';
import { Stream } from '../../src/nats/stream.js';
import { StreamState } from '../../src/nats/stream-state.js';
import { StreamWal } from '../../src/nats/stream-wal.js';
import { encodeWrites } from '../../src/nats/writes.js';
import { MemoryState } from '../../src/store/memory-state.js';
import { readJson, retryWhileUnavailable, update } from '../../src/store/shared.js';
import { record, replayed, sharedStateContract, stateContract, walContract } from '../store/contract.js';
import { testHost } from '../support/host.js';
import { startNats, startNatsCluster, streamsOf } from '../support/nats.js';

const put = (key, text) => ({ key, value: Buffer.from(text) });
const textOf = async (state, ...keys) => (await state.get(keys)).map((value) => value?.toString());

/** Starts a server with a small message limit, so that large records are split. `skip` advances the link's clock. */
async function connected() {
  const server = await startNats({ max_payload: 200_000 });
  let skipped = 0;
  const clock = { ...systemClock, now: () => systemClock.now() + skipped };
  const link = new Link({ servers: [server.url] }, String, { ...testHost(), clock });
  const ending = new AbortController();
  onTestFinished(() => {
    ending.abort();
    return link.close();
  });
  return {
    server,
    link,
    skip: (ms) => {
      skipped += ms;
    },
    state: () => StreamState.open(link, 'test.state', new MemoryState(), ending.signal),
    log: (maxBytes = 2 ** 26) => new StreamWal(link, 'test.intake', maxBytes),
    bucket: () => new Bucket(link, 'test'),
  };
}

const over = (part) => async () => (await connected())[part];

/** Replaces a method of `Stream` with `instead`, whose first argument calls the original. */
function tamper(instead, method = 'publish') {
  const real = Stream.prototype[method];
  const spy = vi.spyOn(Stream.prototype, method);
  onTestFinished(() => spy.mockRestore());
  return spy.mockImplementation(function (...given) {
    return instead(() => real.apply(this, given), ...given);
  });
}

describe('a bucket', () => sharedStateContract(over('bucket')));

describe('state in a stream', () => {
  stateContract(over('state'));

  test('rejects commits from a former owner, once another has opened it', async () => {
    const { state: open } = await connected();
    const former = await open();
    await former.commit([put('a', 'first')]);
    await open();
    await expect(former.commit([put('a', 'stale')])).rejects.toThrow('another process has written its state');
    expect([former.ended.aborted, await textOf(await open(), 'a')]).toEqual([true, ['first']]);
  });

  test('has none of a commit whose owner died between its parts', async () => {
    const { state: open } = await connected();
    const dying = await open();
    const spy = tamper((publish, { index }) => (index < 2 ? publish() : new Promise(() => {})), 'publishAfter');
    void dying.commit([put('a', 'lost'), put('b', 'x'.repeat(900_000))]);
    await vi.waitFor(() => expect(spy).toHaveBeenCalledTimes(3));
    await (await open()).commit([put('c', 'kept')]);
    expect(await textOf(await open(), 'a', 'b', 'c')).toEqual([undefined, undefined, 'kept']);
  });

  test('is whole after a server has stored one of its commits twice', async () => {
    const { state: open, link } = await connected();
    await (await open()).commit([put('a', '1')]);
    const stream = new Stream(link, 'test.state');
    const { label, data } = await stream.last();
    await stream.publish(label, data);
    for (const [id, parent, key] of [
      ['x', label.id, 'b'],
      ['y', 'x', 'c'],
      ['loser', 'x', 'd'],
    ])
      await stream.publish({ id, parent, index: 0, count: 1 }, encodeWrites([put(key, '2')]));
    expect(await textOf(await open(), 'a', 'b', 'c', 'd')).toEqual(['1', '2', '2', undefined]);
  });

  test('makes a commit once when its acknowledgement is lost', async () => {
    const { state: open, server } = await connected();
    const state = await open();
    let losses = 1;
    tamper(
      (publish) => publish().then((sequence) => (losses-- > 0 ? Promise.reject(new Error('timeout')) : sequence)),
      'publishAfter',
    );
    await state.commit([put('a', '1')]);
    await state.commit([put('b', '2')]);
    expect((await streamsOf(server))[0].state.messages).toBe(3);
    expect(await textOf(await open(), 'a', 'b')).toEqual(['1', '2']);
  });

  test('waits out a server that is restarted', async () => {
    const { state: open, server } = await connected();
    const state = await open();
    await server.kill();
    const committed = state.commit([put('a', '1')]);
    await server.start();
    await committed;
    expect(await textOf(await open(), 'a')).toEqual(['1']);
  });

  test('stays small though no owner writes much', async () => {
    const { state: open, server } = await connected();
    for (let owner = 0; owner < 4; owner++) {
      const state = await open();
      for (let round = 0; round < 5; round++) await state.commit([put('a', 'x'.repeat(1e6)), { key: 'a' }]);
      await vi.waitFor(async () => expect((await streamsOf(server))[0].state.bytes).toBeLessThan(9e6), 30_000);
    }
  });

  test('stays small however much passes through it, and loses nothing on the way', async () => {
    const { state: open, server } = await connected();
    const state = await open();
    await state.commit([put('old', 'kept'), put('gone', 'soon')]);
    for (let round = 0; round < 400; round++)
      await state.commit([
        put(`queue/${round}`, randomBytes(75_000).toString('hex')),
        { key: `queue/${round - 2}` },
        put('round', `${round}`),
      ]);
    await state.commit([{ key: 'gone' }]);
    await vi.waitFor(async () => expect((await streamsOf(server))[0].state.bytes).toBeLessThan(12e6), 30_000);
    const reopened = await open();
    const keys = [];
    for await (const { key } of reopened.scan('')) keys.push(key);
    expect([keys, await textOf(reopened, 'old', 'round')]).toEqual([
      ['old', 'queue/398', 'queue/399', 'round'],
      ['kept', '399'],
    ]);
  });
});

describe('a write-ahead log in a stream', () => {
  walContract(over('log'));

  test('replays what other writers have appended since', async () => {
    const { log } = await connected();
    const [reader, writer] = [log(), log()];
    const { end } = await writer.append(record('one'));
    expect((await replayed(reader)).bodies).toEqual(['one']);
    await writer.append(record('two'));
    expect((await replayed(reader, end)).bodies).toEqual(['two']);
  });

  test("keeps a slow writer's parts through a release and a change of owner", async () => {
    const { log, skip } = await connected();
    const large = 'x'.repeat(500_000);
    let resume = null;
    tamper(async (publish, label) => {
      if (label.parts) await new Promise((resolve) => (resume = resolve));
      return publish();
    });
    const slow = log().append(record(large));
    await vi.waitUntil(() => resume);
    const { end } = await log().append(record('small'));
    for (const from of [0, end]) {
      skip(2000);
      await (await replayed(log(), from)).log.release(end);
    }
    resume();
    await slow;
    expect((await replayed(log(), end)).bodies.map((body) => body === large)).toEqual([true]);
  });

  test('frees the parts of a writer that died, and does not acknowledge one that took too long', async () => {
    const { log, skip, server } = await connected();
    let resume = null;
    tamper(async (publish, label) => {
      if (label.parts) await new Promise((resolve) => (resume = resolve));
      return publish();
    });
    const slow = log().append(record('x'.repeat(500_000)));
    await vi.waitUntil(() => resume);
    const { log: owner } = await replayed(log());
    skip(600_000);
    await replayed(owner);
    expect((await streamsOf(server))[0].state.messages).toBe(0);
    resume();
    await expect(slow).rejects.toThrow('took too long');
  });

  test('gives up a read when the server dies in the middle of it', async () => {
    const { log, server } = await connected();
    const writer = log();
    for (let count = 0; count < 200; count++) await writer.append(record('x'));
    const read = async () => {
      for await (const { position } of log().replay(0, expect.unreachable)) {
        if (position !== 96) continue;
        await server.freeze();
        setTimeout(server.kill, 200);
      }
    };
    await expect(read()).rejects.toThrow(/^NATS/);
  }, 30_000);

  test('refuses a record when it is full, and drops none', async () => {
    const log = (await connected()).log(2 ** 20);
    const append = () => log.append(record('x'.repeat(150_000)));
    for (let count = 0; count < 6; count++) await append();
    await expect(append()).rejects.toThrow('maximum bytes');
    expect((await replayed(log)).bodies).toHaveLength(6);
  });

  test('that has lost its tail logs an error, and replays later records', async () => {
    const { log, link } = await connected();
    const reader = log();
    await replayed(reader, 50);
    await reader.release(50);
    const { end } = await log().append(record('one'));
    expect((await replayed(reader, 50)).bodies).toEqual(['one']);
    await log().append(record('two'));
    expect([(await replayed(reader, end)).bodies, link.host.logged(/lost the end/).length]).toEqual([['two'], 1]);
  });
});

describe('on three servers', () => {
  const linksTo = (servers) =>
    servers.map(({ url }) => {
      const link = new Link({ servers: [url] }, String, { ...testHost(), clock: systemClock });
      onTestFinished(() => link.close());
      return link;
    });

  test('no swap is lost among concurrent writers, though the leader dies, and then all three', async () => {
    const servers = await startNatsCluster();
    const buckets = linksTo(servers).map((link) => new Bucket(link, 'test'));
    const retrying = (use) => retryWhileUnavailable(systemClock, new AbortController().signal, use);
    const addAll = (from, to) =>
      Promise.all(
        [...buckets, ...buckets].map(async (bucket, writer) => {
          for (let turn = from; turn < to; turn++)
            await retrying(() =>
              update(bucket, 'key', (marks) => ({ value: { ...marks, [`${writer} ${turn}`]: true } })),
            );
        }),
      );
    await addAll(0, 20);
    const [{ cluster }] = await streamsOf(servers);
    const leader = servers.find(({ name }) => name === cluster.leader);
    await Promise.all([addAll(20, 40), leader.kill()]);
    await leader.start();
    for (const from of [40, 60]) {
      const adding = addAll(from, from + 20);
      await vi.waitUntil(async () => `0 ${from}` in (await retrying(() => readJson(buckets[0], 'key'))), 120_000);
      await Promise.all(servers.map(({ kill }) => kill()));
      await Promise.all([adding, ...servers.map(({ start }) => start())]);
    }
    expect(Object.keys(await retrying(() => readJson(buckets[0], 'key')))).toHaveLength(480);
  });

  test('a swap that lost its race undoes nothing, even when it is stored long afterwards', async () => {
    const [link] = linksTo(await startNatsCluster());
    const bucket = new Bucket(link, 'test');
    const countUp = () => update(bucket, 'key', (count = 0) => ({ value: count + 1 }));
    for (let count = 0; count < 5; count++) await countUp();
    for (const follows of ['1', '0', '3']) {
      const stale = headers();
      stale.set('Evalcol-Follows', follows);
      stale.set('Evalcol-Version', `${Number(follows) + 1}`);
      await link.use(({ jetStream }) => jetStream.publish('$KV.test.key', '-1', { headers: stale }));
      expect(await readJson(bucket, 'key')).toBe(5);
    }
    await countUp();
    expect(await readJson(bucket, 'key')).toBe(6);
  });

  test('of owners that commit at once, only one succeeds', async () => {
    const links = linksTo(await startNatsCluster());
    const open = (link) => StreamState.open(link, 'test.state', new MemoryState(), new AbortController().signal);
    await open(links[0]);
    const streams = links.map((link) => new Stream(link, 'test.state'));
    for (let round = 0; round < 20; round++) {
      const [{ sequence, label }] = await Promise.all(streams.map((stream) => stream.last()));
      const commit = (stream, writer) =>
        stream.publishAfter(
          { id: `${round} ${writer}`, parent: label.id, index: 0, count: 1 },
          encodeWrites([put('winner', `${writer}`)]),
          sequence,
        );
      const winners = (await Promise.all(streams.map(commit))).flatMap((isStored, writer) =>
        isStored ? `${writer}` : [],
      );
      expect(winners).toEqual(await textOf(await open(links[0]), 'winner'));
    }
  });
});

test('a call between replicas carries more than a message holds, and says when nobody answers', async () => {
  const { link } = await connected();
  const stop = await answer(
    link,
    'test.ask',
    () => true,
    async (text) => (text ? text + text : Promise.reject(new Error('empty'))),
  );
  const question = 'é'.repeat(400_000);
  expect((await call(link, 'test.ask', question)) === question + question).toBe(true);
  await expect(call(link, 'test.ask', '')).rejects.toThrow('empty');
  stop();
  await expect(call(link, 'test.ask', 'a')).rejects.toThrow('moving to another replica');
});
