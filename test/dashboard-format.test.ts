import { expect, test } from 'vitest';
import { dollars, duration, percent, traceCost } from '../dashboard/format.js';

test.each([
  [null, 'unknown'],
  [0, '$0.00'],
  [0.000000012, '$0.000000012'],
  [0.0031249, '$0.00312'],
  [0.1 + 0.2, '$0.30'],
  [1234.567, '$1,234.57'],
])('a cost of %s reads %s', (amount, text) => {
  expect(dollars(amount)).toBe(text);
});

test('a lower bound is rounded down, and says that it is one', () => {
  expect(traceCost(1.999, ['unpriced_model'])).toBe('at least $1.99');
  expect(traceCost(0.7 + 0.1, ['incomplete'])).toBe('at least $0.80');
  expect(traceCost(1.999, ['truncated'])).toBe('$2.00');
  expect(traceCost(null, ['missing_usage'])).toBe('unknown');
});

test('a rate is never rounded to 100% or 0%', () => {
  expect([0, 0.00001, 2 / 3, 0.99999, 1].map(percent)).toEqual(['0%', '0.1%', '66.7%', '99.9%', '100%']);
});

test('a duration takes the unit that suits it', () => {
  const texts = ['unknown', '0.25 ms', '1 s', '12.3 s', '1 min 30 s', '1 d 1 h'];
  expect([null, 0.25, 999.7, 12_345, 90_000, 90_000_000].map(duration)).toEqual(texts);
});
