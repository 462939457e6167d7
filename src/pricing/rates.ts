import type { Tokens } from '../model/prices.js';

/** Dollars per million tokens. A tier's rate covers the whole call once its input is above `start`. */
export type Rate = number | { readonly base: number; readonly tiers: readonly { start: number; price: number }[] };

export interface Rates {
  readonly input: Rate | undefined;
  readonly output: Rate | undefined;
  readonly cacheRead?: Rate | undefined;
  readonly cacheWrite?: Rate | undefined;
  readonly cacheWriteHour?: Rate | undefined;
  readonly reasoning?: Rate | undefined;
  /** Dollars per thousand calls. */
  readonly call?: Rate | undefined;
}

/** Returns a call's cost, or undefined if it used tokens that have no rate. Cache rates default to the input rate. */
export function nanodollarsAt(rates: Rates, tokens: Tokens): number | undefined {
  const { input = 0, output = 0, cacheRead, cacheWrite, cacheWriteHour, reasoning } = tokens;
  if ((input > 0 && rates.input === undefined) || (output > 0 && rates.output === undefined)) return undefined;
  const microdollars =
    Math.max(0, input - cacheRead - cacheWrite) * rateFor(input, rates.input) +
    cacheRead * rateFor(input, rates.cacheRead ?? rates.input) +
    (cacheWrite - cacheWriteHour) * rateFor(input, rates.cacheWrite ?? rates.input) +
    cacheWriteHour * rateFor(input, rates.cacheWriteHour ?? rates.cacheWrite ?? rates.input) +
    Math.max(0, output - reasoning) * rateFor(input, rates.output) +
    reasoning * rateFor(input, rates.reasoning ?? rates.output) +
    1000 * rateFor(input, rates.call);
  return Math.round(microdollars * 1000);
}

function rateFor(inputTokens: number, rate: Rate = 0): number {
  return typeof rate === 'number'
    ? rate
    : (rate.tiers.findLast(({ start }) => inputTokens > start)?.price ?? rate.base);
}
