import { lazy, memoize } from '../lib/memo.js';
import type { Price, PricedCall, Prices } from '../model/prices.js';
import { byMinute, findInCatalogue, type RateHistory } from './catalogue.js';
import { describeCatalogue } from './catalogue-file.js';
import { isFreeVariant, nameForms } from './model-names.js';
import { type Listed, type PriceList, readPriceList } from './price-list.js';
import { FEE_RATES, halved, MEASURE_RATES, pickRates, priceAt, pricesCalls, type Quote, type Rates } from './rates.js';
import { atLeast, tierNamed } from './tiers.js';

export { type PriceList, priceList } from './price-list.js';

type Served = Pick<PricedCall, 'model' | 'requestModel' | 'provider' | 'serviceTier'>;

/** The rates of one model in one service tier. */
interface Tariff {
  readonly history: RateHistory;
  /** The fees for tools that `history` may lack. They are apart because finding them can load the catalogue. */
  fees(time: number): Rates;
  /** The service tiers that have rates of their own. */
  readonly tiers: readonly string[];
}

/** `Prices`, and the rates behind them. */
export interface PriceBook extends Prices {
  /** Returns every rate of a model, or undefined if it has no price. */
  quote(served: Served, time: number): (Quote & Pick<Tariff, 'tiers'>) | undefined;
}

const FREE: Quote = { rates: { input_per_mtok: 0, output_per_mtok: 0 }, source: 'free: the name ends in :free' };

const haveSameRates = (a: Served, b: Served) =>
  a.model === b.model &&
  a.requestModel === b.requestModel &&
  a.provider === b.provider &&
  a.serviceTier === b.serviceTier;

/** Prices calls from the user's list, then the catalogue, then the list's `default`. */
export function createPrices(list: PriceList = {}): PriceBook {
  const listed = readPriceList(list);
  const find = memoize((key) => {
    const [model = '', requestModel = '', provider = '', tier = ''] = key.split('\n');
    return findTariff(listed, model, requestModel, provider, tierNamed(tier));
  });

  // Consecutive calls usually go to one model, and comparing names is much cheaper than joining and hashing them.
  let last: Served | undefined;
  let lastTariff: Tariff | undefined;
  const tariffOf = (served: Served) => {
    if (!last || !haveSameRates(served, last)) {
      lastTariff = find([served.model, served.requestModel, served.provider, served.serviceTier].join('\n'));
      last = served;
    }
    return lastTariff;
  };
  const withFees = ({ history, fees }: Tariff, time: number): Quote => {
    const quote = history(time);
    return { ...quote, rates: { ...fees(time), ...quote.rates } };
  };

  const price = (call: PricedCall): Price => {
    const tariff = tariffOf(call);
    if (!tariff) return unpriced(call);
    const found = priceAt(tariff.history(call.time), call);
    return found.lacksRate && call.tokens.extras ? priceAt(withFees(tariff, call.time), call) : found;
  };
  return {
    price,
    nanodollars(call) {
      const { nanodollars, lacksRate } = price(call);
      return lacksRate === undefined ? nanodollars : undefined;
    },
    quote(served, time) {
      const tariff = tariffOf(served);
      return tariff && { ...withFees(tariff, time), tiers: tariff.tiers };
    },
  };
}

function unpriced({ model, tokens }: PricedCall): Price {
  return {
    nanodollars: undefined,
    source: `not in prices or ${describeCatalogue()}`,
    lacksRate: model === undefined ? 'a model with no name' : 'the model',
    lacksCount: tokens.input === undefined || tokens.output === undefined ? 'token counts' : undefined,
  };
}

function findTariff(
  listed: ReadonlyMap<string, Listed>,
  model: string,
  requestModel: string,
  provider: string,
  tier: string,
): Tariff | undefined {
  const findListed = (name: string) =>
    nameForms(name)
      .map((form) => listed.get(form))
      .find(Boolean);
  const [own, requested, fallback] = [findListed(model), findListed(requestModel), listed.get('default')];
  // The requested model is never looked up in the catalogue, because a gateway may have used another model.
  const entry = lazy(() => (model ? findInCatalogue(model, provider) : undefined));
  const standard = lazy(() => entry()?.history(''));
  const fees = (time: number) =>
    pickRates({ ...fallback?.rates, ...standard()?.(time).rates, ...requested?.rates, ...own?.rates }, FEE_RATES);
  const fixed = (quote: Quote, tiers: Iterable<string> = []): Tariff => ({
    history: () => quote,
    fees,
    tiers: [...tiers],
  });

  if (isFreeVariant(model, requestModel) && !(own && isFreeVariant(own.name))) return fixed(FREE);
  if (own && replacesCatalogue(own)) return fixed(listedQuote(own, tier), own.tiers.keys());
  const found = entry();
  if (found) {
    const history = found.history(own?.tiers.has(tier) ? '' : tier);
    const tiers = [...new Set([...found.tiers, ...(own?.tiers.keys() ?? [])])];
    return { history: own ? byMinute((time) => amended(history(time), own, tier)) : history, fees, tiers };
  }
  const last = [own, requested, fallback].find((each) => each && pricesCalls(each.rates));
  return last && fixed(listedQuote(last, tier), last.tiers.keys());
}

/** An entry that says how the model itself is billed stands alone. Any other adds to the catalogue's entry. */
function replacesCatalogue({ rates }: Listed): boolean {
  return rates.input_per_mtok !== undefined || MEASURE_RATES.some((name) => rates[name] !== undefined);
}

/** A tier's token rates replace the standard ones, so a cache rate that it lacks defaults to its own input rate. */
function inTier(rates: Rates, tierRates: Rates): Rates {
  return { ...pickRates(rates, ['per_call', ...FEE_RATES, ...MEASURE_RATES]), ...tierRates };
}

function listedQuote({ name, rates, tiers }: Listed, tier: string): Quote {
  const source = `prices.${name}`;
  const tierRates = tiers.get(tier);
  if (tierRates) return { rates: inTier(rates, tierRates), source };
  if (tier === '' || (rates.input_per_mtok === 0 && rates.output_per_mtok === 0)) return { rates, source };
  // Nearly every provider charges half for a batch.
  return tier === 'batch' ? { rates: halved(rates), source } : atLeast({ rates, source }, tier);
}

function amended(quote: Quote, { name, rates, tiers }: Listed, tier: string): Quote {
  const joined = { ...quote.rates, ...rates };
  const tierRates = tiers.get(tier);
  return {
    ...quote,
    rates: tierRates ? inTier(joined, tierRates) : joined,
    source: `prices.${name}, over ${quote.source}`,
  };
}
