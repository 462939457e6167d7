import { z } from 'zod';
import { memoize } from '../lib/memo.js';
import type { PricedCall, Prices } from '../model/prices.js';
import { findInCatalogue, type RateHistory } from './catalogue.js';
import { nameForms } from './model-names.js';
import { nanodollarsAt, type Rates } from './rates.js';

const dollars = z.number().nonnegative();

/** The config's `prices`: dollars per million tokens, by model name. */
export const priceList = z.record(
  z.string(),
  z.strictObject({
    input_per_mtok: dollars.describe('For input that is not cached.'),
    output_per_mtok: dollars.describe('For output, reasoning included.'),
    cache_read_per_mtok: dollars.optional().describe('For input read from the cache. Defaults to the input price.'),
    cache_write_per_mtok: dollars.optional().describe('For input written to the cache. Defaults to the input price.'),
  }),
);

export type PriceList = z.output<typeof priceList>;

const haveSameRates = (a: PricedCall, b: PricedCall) =>
  a.model === b.model &&
  a.requestModel === b.requestModel &&
  a.provider === b.provider &&
  a.serviceTier === b.serviceTier;

/** Prices calls from the user's list, then the catalogue, then the list's `default`. */
export function createPrices(list: PriceList = {}): Prices {
  const listed = new Map<string, Rates>(
    Object.entries(list).map(([name, price]) => [
      name.toLowerCase(),
      {
        input: price.input_per_mtok,
        output: price.output_per_mtok,
        cacheRead: price.cache_read_per_mtok,
        cacheWrite: price.cache_write_per_mtok,
      },
    ]),
  );
  const findListed = (model: string): RateHistory | undefined => {
    const rates = nameForms(model)
      .map((form) => listed.get(form))
      .find(Boolean);
    return rates && (() => rates);
  };

  const find = memoize((key) => {
    const [model = '', requestModel = '', provider, serviceTier] = key.split('\n');
    // The requested model is never looked up in the catalogue, because a gateway may have used another model.
    return (
      findListed(model) ??
      (model ? findInCatalogue(model, provider, serviceTier) : undefined) ??
      findListed(requestModel) ??
      findListed('default')
    );
  });

  // Consecutive calls usually go to one model, and comparing names is much cheaper than joining and hashing them.
  let lastCall: PricedCall | undefined;
  let history: RateHistory | undefined;
  return {
    nanodollars(call) {
      const { model, requestModel, provider, serviceTier, time, tokens } = call;
      if (!lastCall || !haveSameRates(call, lastCall)) {
        history = find([model, requestModel, provider, serviceTier === 'batch' ? '' : serviceTier].join('\n'));
        lastCall = call;
      }
      const full = history && nanodollarsAt(history(time), tokens);
      // OpenAI and Anthropic both charge half for a batch, and the catalogue has no batch rates.
      return serviceTier === 'batch' && full !== undefined ? Math.round(full / 2) : full;
    },
  };
}
