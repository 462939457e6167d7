import { asNumber } from '../../lib/json.js';
import type { Convention } from '../convention.js';

/** Reads a cost that the sender states in `evalcol.cost_usd`. The reader of Langfuse exports also sets this key. */
export const statedCost: Convention = {
  detect: /^evalcol\.cost_usd$/,
  read: {
    costNanodollars({ attributes }) {
      const stated = Math.round((asNumber(attributes.get('evalcol.cost_usd')) ?? Number.NaN) * 1e9);
      return Number.isSafeInteger(stated) && stated >= 0 ? stated : undefined;
    },
  },
};
