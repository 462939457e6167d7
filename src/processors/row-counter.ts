import type { ComponentContext } from '../model/component.js';
import { memoize } from '../model/memo.js';
import type { Effect } from '../model/processor.js';

/** Gives the effect that counts one outcome of a processor that does not score. */
export function rowCounter({ id, counters }: ComponentContext): (outcome: string) => Effect {
  return memoize((outcome) => () => counters.add('rows', { processor: id, outcome }));
}
