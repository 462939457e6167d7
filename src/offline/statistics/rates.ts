export type Interval = readonly [low: number, high: number];

const Z_95 = 1.96;

/** The Wilson interval of a pass rate. Returns [0, 0] when there are no trials, which a report must show as unknown. */
export function wilson(passes: number, trials: number, z = Z_95): Interval {
  if (trials === 0) return [0, 0];
  const share = passes / trials;
  const spread = (z * z) / trials;
  const centre = (share + spread / 2) / (1 + spread);
  const half = (z * Math.sqrt((share * (1 - share)) / trials + spread / (4 * trials))) / (1 + spread);
  // Rounding would otherwise leave a perfect rate just outside its own interval.
  return [passes === 0 ? 0 : Math.max(0, centre - half), passes === trials ? 1 : Math.min(1, centre + half)];
}

/** pass^k: the chance that k of a case's trials, drawn without replacement, all passed. */
export function passHatK(passes: number, trials: number, k: number): number | null {
  if (k < 1 || trials < k) return null;
  let chance = 1;
  for (let drawn = 0; drawn < k; drawn++) chance *= Math.max(0, passes - drawn) / (trials - drawn);
  return chance;
}

const MIN_CHANGES_FOR_CHI_SQUARE = 25;

/** The two-sided p-value of McNemar's test, given how many paired verdicts changed in each direction. */
export function mcnemar(oneWay: number, otherWay: number): number {
  const changed = oneWay + otherWay;
  if (changed >= MIN_CHANGES_FOR_CHI_SQUARE)
    return erfc(Math.abs(Math.abs(oneWay - otherWay) - 1) / Math.sqrt(2 * changed));
  let tail = 0;
  for (let count = 0, ways = 1; count <= Math.min(oneWay, otherWay); ways *= (changed - count) / ++count) tail += ways;
  return Math.min(1, (2 * tail) / 2 ** changed);
}

/** The complementary error function, for x ≥ 0. From 2 up, the series is imprecise, so a continued fraction is used. */
function erfc(x: number): number {
  const gauss = Math.exp(-x * x) / Math.sqrt(Math.PI);
  if (x >= 2) {
    let fraction = x;
    for (let depth = 100; depth > 0; depth--) fraction = x + depth / 2 / fraction;
    return gauss / fraction;
  }
  let sum = 0;
  for (let index = 0, term = x; index < 60; term *= (2 * x * x) / (2 * ++index + 1)) sum += term;
  return 1 - 2 * gauss * sum;
}
