import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configured, start } from '../support/faults/child.js';
import { deliveredScores } from '../support/faults/mocks.js';
import { readLines } from '../support/files.js';
import { itemsOf } from '../support/otlp.js';
import { evalcol } from '../support/process.js';
import { startServer, verdict } from '../support/servers.js';
import { EPOCH, traceId } from '../support/spans.js';
import { ARCHIVES, sectionsFor, turn } from './stored-directory.js';

const TRACES = [1, 2, 3, 4, 5, 6, 7, 8];
const targetsOf = (scores) => scores.map(({ name, trace_id }) => `${name} ${Number(trace_id)}`).sort();
const allScoresOf = (traces) =>
  traces.flatMap((trace) => ['llm_judge', 'no_errors', 'user'].map((name) => `${name} ${trace}`)).sort();

// write-storage.ts describes the state of each trace and session when the directory was copied.
test.each(readdirSync(ARCHIVES))('everything in %s comes out whole, and once', async (archive) => {
  const [judge, backend] = await Promise.all([startServer(() => verdict(false)), startServer(() => {})]);
  const sections = await sectionsFor(judge, backend);
  sections.service.assembly.finish_on_shutdown = 'all';
  sections.service.assembly.quiet = '50ms';
  for (const records of ['rows', 'alerts']) sections.exporters[`jsonl/${records}`] = { path: records, records };
  const cwd = configured(sections);
  execFileSync('tar', ['-xzf', join(ARCHIVES, archive), '--no-same-owner'], { cwd });
  // This simulates a torn write. Only the exporter's bookmark distinguishes it from text that another program wrote.
  if (process.platform === 'linux') appendFileSync(join(cwd, 'scores.jsonl'), '{"id":"');

  const running = await start(cwd, { date: EPOCH + 2 * 3_600_000 });
  await running.send([...turn(3, 'parked').slice(2), ...turn(7, 'logged').slice(2), ...turn(8, 'emptied')]);
  await running.send(turn(4, 'active'));
  expect(await evalcol(['outbox', 'retry'], { cwd })).toMatchObject({ code: 0 });
  const count = await running.idle();
  // Trace 4 was sent again. Only a format that keeps the records of finished traces can tell that from late spans.
  const reason = archive < 'format-3' ? 'late' : 'duplicate';
  expect([count('dropped_total'), count('dropped_total', { reason })]).toEqual([4, 4]);
  expect(await running.get('/budgets/user?key=ada')).toMatchObject({ spent_usd: 0.072 });
  const [overview, history] = await Promise.all(
    ['overview', `traces/${traceId(2)}`].map((path) => running.get(`/api/${path}`)),
  );
  // The cap counts eight calls, plus the reservation for the call that was in flight.
  expect(overview.judges[0].cap.spent_usd).toBe(0.0377075);
  expect(history).toMatchObject({ state: 'finished', span_count: 4, row: { output: 'Answer 2' } });
  expect(await running.end('SIGTERM')).toBe(0);

  const whole = { llm_calls: 2, cost_usd: 0.009, tool_calls: [{ name: 'issue_refund' }], flags: [] };
  expect(readLines(join(cwd, 'rows')).sort((a, b) => a.id - b.id)).toMatchObject(
    [3, 5, 6, 7, 8].map((trace) => ({ ...whole, id: traceId(trace), output: `Answer ${trace}` })),
  );
  const scores = readLines(join(cwd, 'scores.jsonl'));
  const ofTraces = (some) => targetsOf(some.filter(({ name }) => name !== 'calls'));
  expect(ofTraces(scores)).toEqual(allScoresOf(TRACES));
  // A session that has lost its turns is incomplete, so it is not scored.
  expect(scores.filter(({ status }) => status !== 'scored')).toMatchObject([{ session_id: 'emptied', revision: 2 }]);
  expect(judge.requests).toHaveLength(5);
  expect(
    scores
      .filter(({ name }) => name === 'calls')
      .map(({ session_id, revision, value }) => `${session_id}, revision ${revision}: ${value}`)
      .sort(),
  ).toEqual([
    'active, revision 1: 2',
    'emptied, revision 1: 1',
    'emptied, revision 2: null',
    'logged, revision 1: 2',
    'parked, revision 1: 1',
    'scored, revision 1: 1',
  ]);
  expect(readLines(join(cwd, 'alerts'))).toMatchObject([
    { kind: 'budget', key: 'ada' },
    { kind: 'quality', count: 8, pass_rate: 3 / 8 },
  ]);

  expect(ofTraces(deliveredScores(backend))).toEqual(allScoresOf(TRACES.slice(1)));
  const forwarded = backend.requests.flatMap(({ url, body }) => (url === '/v1/traces' ? itemsOf(body) : []));
  expect(forwarded.map((span) => Number(span.traceId)).sort()).toEqual(TRACES.slice(2).flatMap((n) => [n, n, n, n]));
});
