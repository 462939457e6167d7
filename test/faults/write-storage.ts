import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openStorage } from '../../src/store/storage.js';
import { ROOT, temporaryDirectory } from '../support/files.js';
import { NEVER, promptOf, startServer, verdict } from '../support/servers.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { ARCHIVES, sectionsFor, turn } from './stored-directory.js';

// Writes test/fixtures/storage/format-N.tar.gz, if this build's format has none: `npm run test:faults -- write-storage`.
// An archive that has been committed is never written again.

const TABLES = `checkpoint parked marks outbox dead bookmark forwarded kept waiting lane session turn active
  scored emptied session_bytes session_standing records standing cap verdict charged account account_expiry accounts
  lost history rate`.split(/\s+/);

test.runIf(process.platform === 'linux')('a storage directory of this format is archived', async ({ skip }) => {
  const directory = temporaryDirectory();
  await (await openStorage(join(directory, '.evalcol'))).close();
  const archive = join(ARCHIVES, `format-${Number(readFileSync(join(directory, '.evalcol/VERSION')))}.tar.gz`);
  skip(existsSync(archive), 'the archive exists');
  process.chdir(directory);
  onTestFinished(() => process.chdir(ROOT));

  let status = 200;
  const backend = await startServer(({ url }) => ({ status: url === '/v1/traces' && status === 400 ? 200 : status }));
  const judge = await startServer((request) => (promptOf(request).includes('Answer 5') ? NEVER : verdict(true)));
  const service = await startTestService(await sectionsFor(judge, backend), { directory });
  const play = async (items, thenWait = 0) => {
    await service.play(items);
    await service.drained();
    await service.wait(thenWait);
  };

  // Session "emptied" is scored, and loses its turns. Its records that the backend rejected are discarded.
  status = 400;
  await play(turn(1, 'emptied'), 3 * MINUTE);
  await service.outbox.clear('discard');
  await service.wait(11 * MINUTE);
  // Session "scored" keeps its turn. Its trace's results are dead letters.
  await play(turn(2, 'scored'));
  status = 200;
  await service.wait(3 * MINUTE);
  // Half of trace 3 is spilled.
  await service.send(turn(3, 'parked').slice(0, 2));
  await service.wait(MINUTE);
  // From here on, neither exporter can deliver. Trace 4 is scored, and trace 5 waits for the judge.
  status = 503;
  renameSync('scores.jsonl', 'delivered.jsonl');
  mkdirSync('scores.jsonl');
  await play(turn(4, 'active'));
  await service.play(turn(5, 'active'));
  await vi.waitUntil(() => judge.requests.length === 4, 30_000);
  // The write-ahead log holds all of trace 6, and half of trace 7.
  await service.send(turn(6, 'logged'), 'json');
  await service.send(turn(7, 'logged').slice(0, 2));
  await service.wait(SECOND);

  // A copy of the running service's files is what a kill would leave.
  const [copy, probe] = [temporaryDirectory(), temporaryDirectory()];
  cpSync('.evalcol', join(copy, '.evalcol'), { recursive: true, filter: (path) => !path.includes('lock.mdb') });
  cpSync('delivered.jsonl', join(copy, 'scores.jsonl'));

  cpSync(join(copy, '.evalcol'), probe, { recursive: true });
  const storage = await openStorage(probe);
  const tables = new Set();
  for await (const { key } of storage.state.scan('')) tables.add(key.split('/')[0]);
  await storage.close();
  expect([...tables]).toEqual(expect.arrayContaining(TABLES));
  for (const file of readdirSync(copy, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())) {
    const text = readFileSync(join(file.parentPath, file.name), 'latin1');
    expect([tmpdir(), ROOT, hostname()].filter((local) => text.includes(local))).toEqual([]);
  }
  const anonymous = ['--owner=0', '--group=0', '--numeric-owner', '--mtime=@0', '--sort=name'];
  execFileSync('tar', [...anonymous, '-czf', archive, '.evalcol', 'scores.jsonl'], { cwd: copy });
});
