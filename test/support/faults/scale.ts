import { hash } from 'node:crypto';

/** `npm run test:faults` runs the same tests for longer, from a fresh seed unless `SEED` is set. */
export const IS_LONG = process.env.FAULTS === 'long';
export const SEED = Number(process.env.SEED ?? 1);

export const scaled = (quick, long) => (IS_LONG ? long : quick);

/** Returns a random number generator that depends only on the seed and the labels, so timing cannot change its draws. */
export function dice(...labels) {
  const stream = hash('sha256', JSON.stringify([SEED, ...labels]));
  let draws = 0;
  const fraction = () => hash('md5', stream + draws++, 'buffer').readUInt32LE() / 2 ** 32;
  const below = (limit) => Math.floor(fraction() * limit);
  return { fraction, below, pick: (choices) => choices[below(choices.length)] };
}
