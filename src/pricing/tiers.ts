import { memoize } from '../lib/memo.js';
import { halved, type Quote } from './rates.js';

const STANDARD = /^(|default|standard|standard_only|auto|normal|on_demand|none|null|.*unspecified)$/;

/** Returns a service tier's name in lower case, or `''` for any provider's name for the standard tier. */
export const tierNamed = memoize((written) => {
  // Google's names have a prefix, as in `ON_DEMAND_PRIORITY`, and Python adds the name of the enum.
  const name = written
    .toLowerCase()
    .replace(/^\w+\./, '')
    .replace(/^(on_demand|service_tier)_/, '');
  return STANDARD.test(name) ? '' : name.slice(0, 40);
}, 256);

/** Quotes a tier that has no known rates at the least that it can cost: half for a discount tier, or else standard. */
export function atLeast(standard: Quote, tier: string): Quote {
  const rates = tier === 'flex' || tier === 'batch' ? halved(standard.rates) : standard.rates;
  return { rates, source: standard.source, unpricedTier: tier };
}
