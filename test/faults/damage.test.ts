import { statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configured, launch, start } from '../support/faults/child.js';
import { beyondRepair, flipped, unpacked, withRawState } from '../support/faults/damage.js';
import { dice, scaled } from '../support/faults/scale.js';
import { readLines } from '../support/files.js';
import { evalcol } from '../support/process.js';
import { startServer, verdict } from '../support/servers.js';
import { EPOCH, traceId } from '../support/spans.js';
import { ARCHIVES, sectionsFor, turn } from './stored-directory.js';

/** The fixture has records of every table that a lone process uses. write-storage.ts describes them. */
async function populated() {
  const [judge, backend] = await Promise.all([startServer(() => verdict(false)), startServer(() => {})]);
  const sections = await sectionsFor(judge, backend);
  Object.assign(sections.service.assembly, {
    finish_on_shutdown: 'all',
    quiet: '50ms',
    rootless_quiet: '1s',
    tool_quiet: '1s',
  });
  sections.exporters['jsonl/rows'] = { path: 'rows', records: 'rows' };
  return unpacked(join(ARCHIVES, 'format-3.tar.gz'), configured(sections));
}

const oneBit = (bytes, { below }) => flipped(bytes, below(8 * bytes.length));
const SWEEPS = [
  ['one bit of every record', oneBit],
  ['every copy of every record', beyondRepair],
  ...Array.from({ length: scaled(2, 30) }, (_, round) => [
    `random records (round ${round})`,
    (bytes, draw) => draw.pick([bytes, bytes, oneBit(bytes, draw), beyondRepair(bytes)]),
  ]),
];

test.each(SWEEPS)('with damage to %s, the queues drain and no wrong figure passes', async (name, harm) => {
  const cwd = await populated();
  await withRawState(join(cwd, '.evalcol'), (database) => {
    for (const key of [...database.getKeys()]) database.putSync(key, harm(database.getBinary(key), dice(name, key)));
  });
  const running = await start(cwd, { date: EPOCH + 2 * 3_600_000 });
  await running.send([...turn(3, 'parked').slice(2), ...turn(7, 'logged').slice(2), ...turn(8, 'active')]);
  expect(await evalcol(['outbox', 'retry'], { cwd })).toMatchObject({ code: 0 });
  const count = await running.idle();
  const reported = running.log.filter((line) => line.includes('The stored record'));
  expect(count('damaged_records_total')).toBeGreaterThan(0);
  expect(new Set(reported.map((line) => JSON.parse(line).key)).size).toBe(reported.length);

  // All eight traces together cost $0.072, which is over the budget.
  const allowance = await running.get('/budgets/user?key=ada');
  if (!allowance.damaged && !reported.some((line) => line.includes('spans of the open trace')))
    expect(allowance.spent_usd).toBe(0.072);
  expect(allowance.remaining_usd || 0).toBe(0);
  expect((await running.get('/api/overview')).judges[0].cap.spent_usd).toBeGreaterThan(0.03);
  expect(await running.end('SIGTERM')).toBe(0);

  const scores = readLines(join(cwd, 'scores.jsonl'));
  expect(scores.filter(({ trace_id, name }) => trace_id === traceId(8) && name !== 'calls')).toHaveLength(3);
  for (const row of readLines(join(cwd, 'rows')))
    if (row.flags.length === 0) expect(row).toMatchObject({ llm_calls: 2, cost_usd: 0.009 });
  expect(running.log.join('\n')).not.toMatch(/Refund A-1|Answer \d|SyntaxError|TypeError/);
  expect(await (await start(cwd, { date: EPOCH + 2 * 3_600_000 })).end('SIGTERM')).toBe(0);
});

test.each([
  [0.5, /data.mdb is cut short.*reset-state/],
  [0, /data.mdb is empty.*reset-state/],
])('with data.mdb cut to %d of its size, evalcol says so and writes no score', async (share, message) => {
  const cwd = await populated();
  const [file, scores] = [join(cwd, '.evalcol/state/data.mdb'), readLines(join(cwd, 'scores.jsonl'))];
  truncateSync(file, share * statSync(file).size);
  const { ended, log } = launch(cwd);
  expect([await ended, log]).toEqual([2, [expect.stringMatching(message)]]);
  expect(readLines(join(cwd, 'scores.jsonl'))).toEqual(scores);
});
