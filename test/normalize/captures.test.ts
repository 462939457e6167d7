import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { captureNames, comparable, readCapture } from '../support/captures.js';
import { ROOT } from '../support/files.js';
import { MINUTE, startTestService } from '../support/service.js';

async function expectRightRows({ payloads, expected, missed }) {
  const service = await startTestService();
  for (const each of payloads) expect((await service.post(each)).status).toBe(200);
  await service.wait(31 * MINUTE);

  const rows = service.rows();
  expect(rows.map(({ id }) => id).sort()).toEqual(expected.map(({ trace_id }) => trace_id).sort());
  for (const wanted of expected) {
    const row = rows.find(({ id }) => id === wanted.trace_id);
    expect(comparable(row, wanted)).toEqual(comparable(wanted, wanted));
  }
  // A field that has come right must be taken off the list, so that it stays right.
  for (const field of new Set(missed.flatMap(Object.keys))) {
    const pairs = missed.flatMap((fields, index) => {
      const row = rows.find(({ id }) => id === expected[index].trace_id);
      const wanted = { [field]: fields[field] };
      return field in fields ? [[comparable(row, wanted), comparable(wanted, wanted)]] : [];
    });
    expect(
      pairs.map(([got]) => got),
      `${field} in known-misses.json`,
    ).not.toEqual(pairs.map(([, wanted]) => wanted));
  }
}

describe('recorded traffic, posted over HTTP, gives its expected rows', () => {
  test.each(captureNames())('%s', (name) => expectRightRows(readCapture(name)));
});

// Third-party captures cannot be committed. They are read from beside the checkout, where they exist.
const OUTSIDE = process.env.EVALCOL_CORPUS ?? join(ROOT, '../shared/corpus');

describe('third-party traffic gives its expected rows', () => {
  if (!existsSync(OUTSIDE)) return test.skip('no corpus beside the checkout, and EVALCOL_CORPUS is not set', () => {});
  const committed = captureNames();
  const names = captureNames(OUTSIDE).filter((name) => !committed.includes(name));
  test.each(names)('%s', (name) => expectRightRows(readCapture(name, OUTSIDE)));
});
