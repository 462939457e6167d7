import { asNumber } from '../../lib/json.js';
import type { Convention } from '../convention.js';

/** A call's cost as its sender knows it. The reader of Langfuse's exports puts the recorded cost here. */
export const statedCost: Convention = {
  detect: /^evalcol\.cost_usd$/,
  read: {
    costNanodollars({ attributes }) {
      const stated = Math.round((asNumber(attributes.get('evalcol.cost_usd')) ?? Number.NaN) * 1e9);
      return Number.isSafeInteger(stated) && stated >= 0 ? stated : undefined;
    },
  },
};
