import type { ComponentContext } from '../component/definition.js';
import type { Effect } from '../component/processor.js';
import { memoize } from '../lib/memo.js';

/** Gives the effect that counts one outcome of a processor that does not score. */
export function rowCounter({ id, counters }: ComponentContext): (outcome: string) => Effect {
  return memoize((outcome) => () => counters.add('rows', { processor: id, outcome }));
}
