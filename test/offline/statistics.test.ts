import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { money, percent } from '../../src/offline/format.js';
import { agreementOf, cellOf } from '../../src/offline/statistics/agreement.js';
import { Measurements } from '../../src/offline/statistics/distribution.js';
import { KeyIndex } from '../../src/offline/statistics/key-index.js';
import { Counts } from '../../src/offline/statistics/paged-array.js';
import { mcnemar, passHatK, wilson } from '../../src/offline/statistics/rates.js';
import { ROOT, readLines } from '../support/files.js';
import { compared, report, scored, verdictRows } from '../support/results.js';

const vectors = readLines(join(ROOT, 'test/fixtures/oracles/stats.jsonl'));

const ANSWERS = {
  wilson({ passes, n }, { z }) {
    const [lo, hi] = wilson(passes, n, z);
    return { lo, hi };
  },
  pass_hat_k: ({ passes, n }, { k }) => ({ value: passHatK(passes, n, k) }),
  async reliability({ cases }, { k }) {
    const rows = Object.entries(cases).flatMap(([case_id, trials]) =>
      trials.map((passed, at) => ({ id: `${case_id}#${at}`, case_id, error: !passed })),
    );
    return (await report({ processors: { no_errors: {} } }, rows, { passK: k })).scorecard.evaluators[0];
  },
  kappa({ judge, human }) {
    const confusion = { tp: 0, fp: 0, tn: 0, fn: 0 };
    for (const [at, passed] of judge.entries()) confusion[cellOf(passed, human[at])]++;
    return agreementOf(confusion);
  },
  async compare({ previous, current }, { threshold }) {
    const config = { processors: { no_errors: { threshold } } };
    return compared(await scored(config, verdictRows(previous)), await scored(config, verdictRows(current)))
      .evaluators[0];
  },
};

/** Compares to nine significant digits, since some probabilities are far below any absolute tolerance. */
function near(value) {
  if (typeof value === 'number')
    return expect.toSatisfy((got) => got !== null && Math.abs(got - value) <= Math.abs(value) * 1e-9);
  if (value === null || typeof value !== 'object' || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, near(each)]));
}

test('there are vectors for every statistic', () => {
  expect([vectors.length, new Set(vectors.map(({ config }) => config.fn))]).toEqual([
    33,
    new Set(Object.keys(ANSWERS)),
  ]);
});

test.each(vectors)('$id agrees with Assevra', async ({ config, input, expected }) => {
  expect(await ANSWERS[config.fn](input, config)).toMatchObject(near(expected));
});

test("McNemar's p for many changes is the tail of chi-square, on both sides of where its method changes", () => {
  // |b - c| - 1 is 0, 10, 20 and 30 times the root of b + c = 10,000, over ten: z is 0, 1, 2 and 3.
  const tails = [0, 1, 2, 3].map((z) => mcnemar(5000 + (100 * z + 1) / 2, 5000 - (100 * z + 1) / 2));
  expect(tails).toEqual([1, 0.3173105078629141, 0.04550026389635842, 0.002699796063260207].map(near));
});

test('a rate is inside its own interval', () => {
  fc.assert(
    fc.property(fc.nat(500), fc.nat(500), (passed, failed) => {
      fc.pre(passed + failed > 0);
      const [low, high] = wilson(passed, passed + failed);
      return low <= passed / (passed + failed) && passed / (passed + failed) <= high;
    }),
  );
});

test('percentiles are values that were measured, and unknown ones are only counted', () => {
  const measurements = new Measurements();
  for (const value of [40, null, 10, 100, 20, 60, 30]) measurements.add(value);
  expect(measurements.describe()).toMatchObject({ rows: 6, unknown_rows: 1, total: 260, p50: 30, p95: 100, max: 100 });
  expect(new Measurements().describe()).toBeNull();
});

test('an index tells similar keys apart as it grows', () => {
  const index = new KeyIndex();
  const keys = Array.from({ length: 100_000 }, (_, at) => `case-${at >> 2}#${at & 3}`);
  expect(keys.every((key, at) => index.add(key) === at)).toBe(true);
  expect(keys.every((key, at) => index.add(key) === at && index.find(key) === at)).toBe(true);
  expect([index.size, index.find('another')]).toEqual([keys.length, undefined]);
});

test('a count can exceed 255', () => {
  const counts = new Counts();
  const seen = Array.from({ length: 300 }, () => counts.increment(5000));
  expect([seen, counts.get(5000), counts.get(4999)]).toEqual([seen.map((_, at) => at + 1), 300, 0]);
});

test('rounding never shows a missed threshold as met, or a cost as zero', () => {
  expect([percent(0.99999), percent(0.00001), percent(0.94996, 0.95), percent(2 / 3), percent(null)]).toEqual([
    '99.999%',
    '0.001%',
    '94.996%',
    '66.7%',
    '–',
  ]);
  expect([money(0.00000012), money(1234.567), money(0)]).toEqual(['$0.00000012', '$1,234.57', '$0.00']);
});
