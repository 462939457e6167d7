import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { decode } from '../../src/otlp/decode.js';
import { toOtlpJson } from '../../src/otlp/encode.js';
import { BadRequest } from '../../src/otlp/request.js';
import { MARK } from '../../src/store/record-format.js';
import { SegmentLog } from '../../src/store/segment-log.js';
import { configured, start } from '../support/faults/child.js';
import { captures, garbled, misshapen, mutant } from '../support/faults/mutate.js';
import { dice, scaled } from '../support/faults/scale.js';
import { readLines, temporaryDirectory } from '../support/files.js';
import { encode, payload, request, toDocument } from '../support/otlp.js';
import { startServer } from '../support/servers.js';
import { traceId } from '../support/spans.js';

const recorded = captures.flatMap(({ payloads }) => payloads);

/** Returns a damaged copy of a recorded request, in this format. */
function damaged(format, draws) {
  const original = draws.pick(recorded);
  const body = original.format === format ? original.body : encode(toDocument(original), format);
  const sent = { signal: original.signal, format, compression: 'none' };
  if (draws.below(20) === 0) return { ...sent, compression: 'gzip', body: garbled(gzipSync(body), draws) };
  return { ...sent, body: format === 'json' && draws.below(3) ? misshapen(String(body), draws) : garbled(body, draws) };
}

test.each(['protobuf', 'json'])(
  'the %s decoder refuses a damaged request, or returns only values that can be read',
  async (format) => {
    const outcomes = { accepted: 0, refused: 0 };
    for (let round = 0; round < scaled(400, 50_000); round++) {
      const result = await decode(damaged(format, dice(format, round)), 4 * 2 ** 20).catch((error) => error);
      outcomes[result instanceof Error ? 'refused' : 'accepted']++;
      if (result instanceof Error) expect(result, `round ${round}`).toBeInstanceOf(BadRequest);
      else {
        // Spilling encodes a trace in this way, which reads every value.
        const again = await decode({
          signal: 'traces',
          format: 'json',
          compression: 'none',
          body: Buffer.from(JSON.stringify(toOtlpJson(result))),
        });
        expect(again.spans.length, `round ${round}`).toBe(result.spans.length);
      }
    }
    expect(Math.min(outcomes.accepted, outcomes.refused)).toBeGreaterThan(20);
  },
);

test('the write-ahead log replays every record that is intact where it was written, and nothing else', async () => {
  for (let round = 0; round < scaled(40, 2000); round++) {
    const draws = dice('log', round);
    const directory = temporaryDirectory();
    const log = await SegmentLog.open(directory);
    const records = Array.from({ length: 1 + draws.below(12) }, (_, receivedAt) => ({
      ...{ signal: 'traces', format: 'protobuf', compression: 'none', receiver: 'otlp', receivedAt },
      body: Buffer.alloc(draws.below(400), draws.pick(['ECOL', '\0', 'text'])),
    }));
    const locations = await Promise.all(records.map((record) => log.append(record)));
    await log.close();
    const file = join(directory, readdirSync(directory)[0]);
    const whole = readFileSync(file);
    // The zeros that pad the last block are either exposed to the damage too, or cut off.
    const corrupted = garbled(draws.below(2) ? whole : whole.subarray(0, locations.at(-1).end), draws);
    writeFileSync(file, corrupted);

    const reopened = await SegmentLog.open(directory);
    const found = [];
    let bytes = 0;
    for await (const record of reopened.replay(0, (skipped) => (bytes += skipped))) {
      found.push(record);
      bytes += record.end - record.position;
    }
    await reopened.close();
    const intactFrom = (offset) =>
      records
        .map((record, index) => ({ ...record, ...locations[index] }))
        .filter(({ position, end }) =>
          whole.subarray(position + offset, end).equals(corrupted.subarray(position + offset, end)),
        );
    // The mark is needed only to find a record after damage.
    expect(intactFrom(MARK.length), `round ${round}`).toEqual(expect.arrayContaining(found));
    expect(found, `round ${round}`).toEqual(expect.arrayContaining(intactFrom(0)));
    // Any bytes that are neither replayed nor counted as damage must be padding.
    expect([bytes <= corrupted.length, corrupted.subarray(bytes).some(Boolean)], `round ${round}`).toEqual([
      true,
      false,
    ]);
    rmSync(directory, { recursive: true });
  }
});

async function startWithEverything() {
  const backend = await startServer(() => void backend.requests.pop());
  const directory = configured({
    judges: { main: { provider: 'mock', concurrency: 32 } },
    processors: {
      ...Object.fromEntries(
        ['no_errors', 'pii', 'injection', 'task_completion', 'tool_call'].map((type) => [type, {}]),
      ),
      cost: { max_usd: 1 },
      latency: { max: '1s' },
      'pii/span': { level: 'span' },
      'expression/calls': { level: 'session', expression: 'size(tool_calls) + size(messages)' },
      'budget/user': { key: 'user_id', limit_usd: 0.01, window: '1d' },
      'budget/run': { key: 'trace_id', limit_tokens: 1000 },
      'alert/errors': { score: 'no_errors', threshold: 0.9 },
      trajectory_judge: {},
      redact: {},
      llm_judge: { criteria: 'Is good.' },
      grounding: {},
    },
    exporters: {
      jsonl: { path: 'scores.jsonl' },
      'jsonl/rows': { path: 'rows.jsonl', records: 'rows' },
      otlp: { endpoint: backend.url, forward_spans: true },
    },
    service: {
      assembly: { quiet: '20ms', rootless_quiet: '20ms', tool_quiet: '20ms', finish_on_shutdown: 'all' },
      sessions: { idle: '1s', max_session_size: '256KiB' },
      history: { content_per_second: 1000 },
    },
  });
  const running = await start(directory);
  const withLogOnFailure = (work) =>
    work.catch((error) => Promise.reject(new Error(`${error}\n${running.log.join('\n')}`)));
  return {
    ...running,
    directory,
    post: (...given) => withLogOnFailure(running.post(...given)),
    idle: () => withLogOnFailure(running.idle()),
  };
}

test('mutated runs each become one row, and every evaluator and exporter copes with it', async () => {
  const running = await startWithEverything();
  const ids = Array.from({ length: scaled(100, 1000) }, (_, index) => traceId(index + 1));
  for (const [index, id] of ids.entries()) {
    const draws = dice('mutant', id);
    const items = mutant(id, draws);
    for (const some of [items.filter(({ isLog }) => !isLog), items.filter(({ isLog }) => isLog)]) {
      if (some.length > 0)
        expect((await running.post(payload(request(some), draws.pick(['protobuf', 'json'])))).status, id).toBe(200);
    }
    if (index % 200 === 199) await running.idle();
  }
  const count = await running.idle();
  for (const id of ids.slice(-30)) expect((await fetch(`${running.admin}/api/traces/${id}`)).status, id).toBe(200);
  expect(await running.end('SIGTERM'), running.log.join('\n')).toBe(0);

  const [rows, scores] = ['rows.jsonl', 'scores.jsonl'].map((file) => readLines(join(running.directory, file)));
  const written = new Set(rows.map(({ id }) => id));
  const isAmount = (value) => value === null || value >= 0;
  expect({
    missing: ids.filter((id) => !written.has(id)),
    repeated: rows.length - new Set(rows.map(({ id, revision }) => `${id} ${revision}`)).size,
    unreadable: rows.filter(({ flags }) => flags.includes('unreadable')).map(({ id }) => id),
    negative: rows
      .filter((row) => ![row.cost_usd, row.latency_ms, ...Object.values(row.usage ?? {})].every(isAmount))
      .map(({ id }) => id),
    errors: scores
      .filter(({ status }) => status === 'error')
      .map(({ row_id, name, comment }) => `${row_id} ${name}: ${comment}`),
    unsent: count('exports_total', { outcome: 'dropped' }) + count('exports_total', { outcome: 'rejected' }),
  }).toEqual({ missing: [], repeated: 0, unreadable: [], negative: [], errors: [], unsent: 0 });
});

test('damaged requests get 200 or 400, and what is accepted of them is scored', async () => {
  const running = await startWithEverything();
  for (let round = 0; round < scaled(100, 2000); round++) {
    const draws = dice('request', round);
    const sent = damaged(draws.pick(['protobuf', 'json']), draws);
    const { status } = await running.post(sent, { 'content-encoding': sent.compression });
    expect([200, 400], `round ${round}`).toContain(status);
  }
  const count = await running.idle();
  expect(count('rows_done_total')).toBeGreaterThan(10);
  expect(count('rows_done_total', { outcome: 'failed' })).toBe(0);
  expect(await running.end('SIGTERM'), running.log.join('\n')).toBe(0);
});
