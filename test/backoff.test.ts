import { expect, onTestFinished, test, vi } from 'vitest';
import { backoff } from '../src/lib/backoff.js';

function waitsAt(random) {
  const spy = vi.spyOn(Math, 'random').mockReturnValue(random);
  onTestFinished(() => spy.mockRestore());
  return [1, 2, 3, 4, 2000, Infinity].map((failures) => backoff(failures, { initial: 1000, max: 5000 }));
}

test('the wait doubles up to its limit, and jitter takes off at most half', () => {
  expect(waitsAt(0)).toEqual([1000, 2000, 4000, 5000, 5000, 5000]);
  expect(waitsAt(1 - Number.EPSILON)).toEqual([500, 1000, 2000, 2500, 2500, 2500]);
});
