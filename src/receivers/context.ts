import type { ComponentContext } from '../component/definition.js';
import type { Host } from '../component/host.js';
import { createPrices } from '../pricing/prices.js';

/** A receiver stands before every pipeline, so it has no judges, no listed prices and nothing to mask by. */
export function receiverContext(
  host: Host,
  own: Pick<ComponentContext, 'id' | 'name' | 'resolvePath'>,
): ComponentContext {
  return { ...host, ...own, prices: createPrices(), judges: new Map(), mask: String };
}
