import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { audit } from '../support/faults/audit.js';
import { configured, eventually, launch, start } from '../support/faults/child.js';
import { startMocks } from '../support/faults/mocks.js';
import { dice, IS_LONG, scaled } from '../support/faults/scale.js';
import { runsFrom, startSenders } from '../support/faults/workload.js';
import { directoryWith, readLines } from '../support/files.js';
import { judgeAt, startServer, verdict } from '../support/servers.js';

const works = (program, ...args) => spawnSync(program, args).status === 0;

/** Strips the zeros that pad a segment. This is safe only for JSON requests, which never end in a zero byte. */
const withoutPadding = (file) => file.subarray(0, file.findLastIndex((byte) => byte !== 0) + 1);

describe('a write-ahead log that was damaged while the process was down loses only the damaged request', () => {
  const { below } = dice('harm');
  /** Each entry has a function that damages the last record, and whether the record can still be read afterwards. */
  const DAMAGES = {
    'cut short': [(record) => record.subarray(0, 1 + below(record.length - 1)), false],
    'with a flipped bit': [
      (record, at = 4 + below(record.length - 4)) => record.fill(record[at] ^ 16, at, at + 1),
      false,
    ],
    'ending in zeros': [(record) => record.fill(0, below(record.length - 100)), false],
    'followed by half of itself': [(record) => Buffer.concat([record, record.subarray(0, 500)]), true],
  };

  test.each(Array.from({ length: scaled(1, 5) }, (_, round) => round))('round %i', async () => {
    const directory = configured({ service: { assembly: { quiet: '1h' } } });
    const walDirectory = join(directory, '.evalcol/intake');
    const runs = runsFrom(1, 2 * Object.keys(DAMAGES).length + 1);
    const expected = [];
    let damagedBytes = 0;
    for (const [damage, isReadable] of Object.values(DAMAGES)) {
      const running = await start(directory);
      const [first, last] = runs.splice(0, 2);
      await running.send(first.spans, 'json');
      const segment = join(walDirectory, readdirSync(walDirectory).sort().at(-1));
      const before = withoutPadding(readFileSync(segment));
      await running.send(last.spans, 'json');
      await running.end('SIGKILL');
      const record = withoutPadding(readFileSync(segment)).subarray(before.length);
      const damaged = damage(record);
      writeFileSync(segment, Buffer.concat([before, damaged]));
      expected.push(first.id, ...(isReadable ? [last.id] : []));
      damagedBytes += damaged.length - (isReadable ? record.length : 0);
    }

    const running = await start(directory);
    await running.send(runs[0].spans);
    expect((await running.metrics())('dropped_total', { item: 'log_byte', reason: 'damaged' })).toBe(damagedBytes);
    expect(await running.end('SIGTERM')).toBe(0);
    expect(readLines(join(directory, 'rows.jsonl'))).toMatchObject(
      [...expected, runs[0].id].map((id) => ({ id, llm_calls: 2, flags: [] })),
    );
  });
});

test('a segment that vanishes under a running process loses only its own spans, which are counted', async () => {
  const directory = configured({ service: { assembly: { quiet: '50ms' }, limits: { span_memory: '0' } } });
  const [lost, later] = runsFrom(1, 2);
  const first = await start(directory);
  await first.send(lost.spans.slice(0, 3));
  await first.end('SIGKILL');
  const running = await start(directory);
  const walDirectory = join(directory, '.evalcol/intake');
  rmSync(join(walDirectory, readdirSync(walDirectory)[0]));

  await running.send([lost.spans[3], ...later.spans]);
  await eventually(async () => {
    const isDecided =
      readLines(join(directory, 'rows.jsonl')).length === 2 || running.log.join().includes('Storage failed');
    expect(isDecided).toBe(true);
  });
  expect((await running.metrics())('dropped_total', { item: 'span', reason: 'damaged' })).toBe(3);
  expect(readLines(join(directory, 'rows.jsonl'))[1]).toMatchObject({ id: later.id, llm_calls: 2 });
});

describe('on a full disk senders get 503, and once there is room nothing has been lost', () => {
  /** Keeps sending while the disk is filled and freed. `fill` fills it, and returns a function that frees it. */
  async function sendWhileFilling(mocks, directory, running, fill, rounds) {
    const senders = startSenders(() => running.urls.http, { pause: 20 });
    const waitForReplies = async (reply, count) => {
      const goal = senders.replies[reply] + count;
      await eventually(() => expect(running.hasEnded() || senders.replies[reply] >= goal).toBe(true));
      expect(running.hasEnded(), running.log.join('\n')).toBe(false);
    };
    for (let round = 0; round < rounds; round++) {
      await waitForReplies('accepted', 8);
      const free = fill(round);
      await waitForReplies('refused', 20);
      expect((await fetch(`${running.admin}/healthz`)).status).toBe(200);
      free();
    }
    await waitForReplies('accepted', 8);
    const runs = await senders.finish();
    await running.idle();
    expect(audit(runs, await mocks.observed(directory, running))).toEqual([]);
  }

  async function mocksWithQuickRetries() {
    const mocks = await startMocks();
    for (const exporter of Object.values(mocks.sections.exporters)) exporter.retry = { max_interval: '1s' };
    return mocks;
  }

  describe.runIf(works('prlimit', '--version'))('when no file may grow (needs prlimit)', () => {
    function limitFiles({ pid }, bytes) {
      const limitTo = (size) => execFileSync('prlimit', [`--pid=${pid}`, `--fsize=${size}:`]);
      limitTo(bytes);
      return () => limitTo('unlimited');
    }

    test('under load', async () => {
      const { below } = dice('file size');
      const mocks = await mocksWithQuickRetries();
      const directory = configured(mocks.sections);
      const running = await start(directory);
      await sendWhileFilling(mocks, directory, running, () => limitFiles(running, 1000 + below(50_000)), scaled(1, 15));
    });

    test('with rows waiting for a judge whose spend against its cap cannot be stored', async () => {
      let release = (_reply) => {};
      const released = new Promise((resolve) => (release = resolve));
      const judge = await startServer(() => released);
      const directory = configured({
        judges: { main: judgeAt(judge, { concurrency: 1, timeout: '1h', cap: { limit_usd: 100 } }) },
        processors: { llm_judge: { criteria: 'Is good.' } },
        service: { assembly: { quiet: '50ms' } },
      });
      const running = await start(directory);
      await running.send(runsFrom(1, 5).flatMap(({ spans }) => spans));
      await running.idle(['open_traces', 'stored_bytes', 'backlog_records']);
      await eventually(() => expect(judge.requests).toHaveLength(1));
      const free = limitFiles(running, 0);
      release(verdict(true));
      await expect(running.send(runsFrom(6, 1)[0].spans)).rejects.toThrow(/^503/);
      await sleep(1500);
      free();
      await running.idle();
      expect(readLines(join(directory, 'scores.jsonl'))).toMatchObject(Array(5).fill({ status: 'scored' }));
    });
  });

  describe.runIf(IS_LONG && works('unshare', '-rm', 'mount', '-t', 'tmpfs', 'none', '/mnt'))(
    'on a real file system of 64 MiB (long version; needs user namespaces)',
    () => {
      /** Mounts a tmpfs that only the processes run `within` it can see. The mount ends with the test. */
      async function smallDisk(directory) {
        const script = 'mkdir disk && mount -t tmpfs -o size=64m none disk && echo mounted && exec cat';
        const holder = spawn('unshare', ['-rm', 'sh', '-c', script], { cwd: directory });
        onTestFinished(() => void holder.kill());
        await once(holder.stdout, 'data');
        const ballast = `/proc/${holder.pid}/cwd/disk/ballast`;
        return {
          within: ['nsenter', `--target=${holder.pid}`, '--user', '--mount', '--preserve-credentials', '--wd'],
          fill() {
            expect(() => writeFileSync(ballast, Buffer.alloc(65 * 2 ** 20))).toThrow(/ENOSPC/);
            return () => rmSync(ballast);
          },
        };
      }

      async function setUp(min_free) {
        const mocks = await mocksWithQuickRetries();
        const { sections } = mocks;
        const storage = { directory: 'disk/storage', min_free };
        const directory = configured({ ...sections, service: { ...sections.service, storage } });
        return { mocks, directory, disk: await smallDisk(directory) };
      }

      test.each(['4MiB', '0'])('with min_free at %s', async (minFree) => {
        const { mocks, directory, disk } = await setUp(minFree);
        await sendWhileFilling(mocks, directory, await start(directory, disk), disk.fill, 10);
      });

      test('across a restart while it is still full', async () => {
        const { mocks, directory, disk } = await setUp('4MiB');
        const first = await start(directory, disk);
        const runs = await startSenders(() => first.urls.http, { runs: 200 }).done;
        const free = disk.fill();
        await first.end('SIGKILL');
        const second = await start(directory, disk);
        await expect(second.send(runsFrom(201, 1)[0].spans)).rejects.toThrow(/^503/);
        free();
        await second.idle();
        expect(audit(runs, await mocks.observed(directory, second), { inFlight: Infinity })).toEqual([]);
      });
    },
  );
});

test('of processes that start together on one directory, exactly one runs', async () => {
  for (let round = 0; round < scaled(1, 20); round++) {
    const directory = configured();
    const processes = [0, 1, 2].map(() => launch(directory));
    const outcomes = await Promise.all(processes.map(async ({ ready, ended }) => ((await ready) ? 'runs' : ended)));
    const logs = processes.map(({ log }) => log.join()).join('\n');
    expect(outcomes.sort(), logs).toEqual([2, 2, 'runs']);
    expect(logs.match(/another evalcol process is using it/g), logs).toHaveLength(2);
    await Promise.all(processes.map(({ end }) => end('SIGKILL')));
  }
});

// Containers that share a volume each see themselves as process 1.
test.runIf(works('unshare', '-rpf', 'true'))(
  'a second process is refused though it has the same id as the first (needs user namespaces)',
  async () => {
    const directory = configured();
    const within = ['unshare', '-rpf', '--kill-child'];
    await start(directory, { within });
    const second = launch(directory, { within });
    expect(await second.ready).toBeUndefined();
    expect([await second.ended, second.log.join()]).toEqual([2, expect.stringMatching(/another evalcol process/)]);
  },
);

test('a directory from a newer version is refused by name, and not a byte of it changes', async () => {
  const files = { VERSION: '999\n', 'intake/0000000000000000.log': '', 'state/data.mdb': 'of another kind' };
  const directory = configured();
  const storage = directoryWith(files, join(directory, '.evalcol'));
  const { ended, log } = launch(directory);
  expect([await ended, log]).toEqual([2, [expect.stringMatching(/a newer evalcol wrote it \(format 999.*Upgrade/)]]);
  expect(readdirSync(storage, { recursive: true }).sort()).toEqual([...Object.keys(files), 'intake', 'state'].sort());
  for (const [name, text] of Object.entries(files)) expect(readFileSync(join(storage, name), 'utf8')).toBe(text);
});
