import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { comparable } from '../support/captures.js';
import { ROOT } from '../support/files.js';
import { evaluateFiles } from '../support/process.js';

// Third-party files cannot be committed. They are read from beside the checkout, where they exist.
const OUTSIDE = process.env.EVALCOL_CORPUS ?? join(ROOT, '../shared/corpus');

describe('third-party dumps produce their expected rows through eval', () => {
  if (!existsSync(OUTSIDE)) return test.skip('no corpus beside the checkout, and EVALCOL_CORPUS is not set', () => {});

  test.each(readdirSync(OUTSIDE).filter((name) => name.startsWith('pub-')))('%s', async (name) => {
    const read = (file) => readFileSync(join(OUTSIDE, name, file));
    const dumps = readdirSync(join(OUTSIDE, name)).filter((file) => /^(file|\d+)\./.test(file));
    const { traces } = JSON.parse(read('expected.json'));
    // The files get neutral names, so that each format must be detected from the content.
    const files = Object.fromEntries(dumps.map((file, index) => [`${index}.${file.split('.').at(-1)}`, read(file)]));
    const { rows, code } = await evaluateFiles({ processors: { no_errors: {} } }, files);

    expect([code, ...rows.map(({ id }) => id).sort()]).toEqual([0, ...traces.map(({ trace_id }) => trace_id).sort()]);
    for (const wanted of traces) {
      const row = rows.find(({ id }) => id === wanted.trace_id);
      expect(comparable(row, wanted)).toEqual(comparable(wanted, wanted));
    }
  });
});
