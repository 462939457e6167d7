import type { ComponentContext } from '../component/definition.js';
import type { Stage } from '../component/processor.js';
import { memoize } from '../lib/memo.js';
import type { Run } from '../model/run.js';

/** Returns a function that counts what a transform did with a row. A row that passes again is not counted again. */
export function rowCounter({ id, counters }: ComponentContext): (stage: Stage, run: Run, outcome: string) => void {
  const effectFor = memoize((outcome) => () => counters.add('rows', { processor: id, outcome }));
  return (stage, run, outcome) =>
    stage.once(run, () => {
      stage.effect(run, effectFor(outcome));
      return [];
    });
}
