import { appendFileSync, mkdirSync, readFileSync, renameSync, rmdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { appendOnce } from '../../src/exporters/append-once.js';
import { readLines, temporaryDirectory } from '../support/files.js';
import { SECOND, startTestService } from '../support/service.js';
import { refundRun, spanId, traceId } from '../support/spans.js';

test('scores, rows and span rows go to their own files, and `-` is stdout', async () => {
  const service = await startTestService({
    exporters: {
      jsonl: { path: 'scores.jsonl' },
      'jsonl/rows': { path: 'rows.jsonl', records: 'rows' },
      'jsonl/spans': { path: 'new/folder/spans.jsonl', records: 'span_rows' },
      'jsonl/out': { path: '-' },
    },
  });
  await service.send(refundRun());
  await service.wait(6 * SECOND);
  expect(service.scores()).toEqual([
    {
      id: expect.any(String),
      name: 'no_errors',
      status: 'scored',
      type: 'boolean',
      value: true,
      passed: true,
      comment: null,
      row_id: traceId(1),
      trace_id: traceId(1),
      span_id: null,
      session_id: null,
      timestamp: '2026-06-01T00:00:00.000Z',
      metadata: {},
    },
  ]);
  expect(JSON.parse(service.printed())).toEqual(service.scores()[0]);
  expect(service.rows()[0]).toHaveProperty('messages');
  expect(service.rows()[0]).not.toHaveProperty('spans');
  const spanRows = readLines(join(service.directory, 'new/folder/spans.jsonl'));
  expect(spanRows.map(({ span_id }) => span_id)).toEqual([1, 2, 3, 4].map(spanId));
});

test('records wait while the file cannot be written', async () => {
  const service = await startTestService();
  mkdirSync(join(service.directory, 'scores.jsonl'));
  await service.send(refundRun());
  await service.wait(6 * SECOND);
  expect(service.logged(/Exporter jsonl failed.*EISDIR/)).toHaveLength(1);
  rmdirSync(join(service.directory, 'scores.jsonl'));
  await service.wait(SECOND);
  await vi.waitFor(() => expect(service.scores()).toHaveLength(1));
});

describe('a file gets each line once', () => {
  function fileWriter() {
    const path = join(temporaryDirectory(), 'out.jsonl');
    let bookmark: unknown;
    const saveBookmark = async (saved) => {
      bookmark = saved;
    };
    const writeOnly = (text) => appendOnce(path, { lines: Buffer.from(text), bookmark, saveBookmark });
    return {
      path,
      /** Acts like a process that dies before it commits the delivery. */
      writeOnly,
      deliver: async (text) => saveBookmark(await writeOnly(text)),
      text: () => readFileSync(path, 'utf8'),
    };
  }

  test.each([
    ['its first write', ''],
    ['a later write', '"a"\n'],
  ])('after a crash at any byte of %s', async (_, earlier) => {
    const lines = '"b"\n"é"\n';
    for (let written = 0; written <= Buffer.byteLength(lines); written++) {
      const file = fileWriter();
      if (earlier) await file.deliver(earlier);
      await file.writeOnly(lines);
      truncateSync(file.path, earlier.length + written);
      await file.deliver(`${lines}"d"\n`);
      expect(file.text()).toBe(`${earlier}${lines}"d"\n`);
    }
  });

  test('when it is rotated, by renaming or by emptying', async () => {
    const file = fileWriter();
    await file.deliver('"a"\n"b"\n');
    renameSync(file.path, `${file.path}.1`);
    await file.deliver('"c"\n');
    expect(file.text()).toBe('"c"\n');
    truncateSync(file.path);
    await file.deliver('"d"\n');
    expect(file.text()).toBe('"d"\n');
  });

  test('and what others wrote is kept, on lines of its own', async () => {
    const file = fileWriter();
    writeFileSync(file.path, '"theirs"');
    await file.deliver('"a"\n');
    appendFileSync(file.path, '"theirs too"\n');
    await file.deliver('"b"\n');
    expect(file.text()).toBe('"theirs"\n"a"\n"theirs too"\n"b"\n');
  });
});
