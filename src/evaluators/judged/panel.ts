import type { Judgement, Scale } from '../../component/judge.js';

/**
 * Combines the votes of a panel of judges. Booleans need a strict majority, so a tie is false. The category with the
 * most votes wins, and a tie goes to the earlier judge. Numbers take the median, and disagree if half the scale apart.
 */
export function decide(scale: Scale, values: readonly Judgement['value'][]) {
  const votesFor = (value: unknown) => values.filter((each) => each === value).length;
  const isSplit = new Set(values).size > 1;
  if (scale.kind === 'boolean') return { value: 2 * votesFor(true) > values.length, disagreement: isSplit };
  if (scale.kind === 'categories') {
    const value = values.reduce((best, each) => (votesFor(each) > votesFor(best) ? each : best));
    return { value, disagreement: isSplit };
  }

  const sorted = values.map(Number).sort((a, b) => a - b);
  const at = (index: number) => sorted[index] as number;
  const middle = (sorted.length - 1) / 2;
  const range = scale.kind === 'choices' ? Math.max(...scale.values) - Math.min(...scale.values) : 1;
  return {
    value: (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2,
    disagreement: at(sorted.length - 1) - at(0) >= range / 2 - 1e-9,
  };
}
