import { concatMap, map, of, toArray } from 'rxjs';
import type { ComponentContext } from '../component/definition.js';
import type { Operator, Processor, Stage } from '../component/processor.js';
import type { Run } from '../model/run.js';
import { rowCounter } from '../processors/row-counter.js';
import { onlyGivenRows } from './apply-operator.js';

/** Makes a processor of a bare operator. The rows that the operator drops are counted, and `explain` names it. */
export function plainTransform(operator: Operator, context: ComponentContext): Processor {
  const countRow = rowCounter(context);
  const account = (stage: Stage, given: readonly Run[], kept: readonly Run[]) => {
    const keptIds = new Set(kept.map(({ row }) => row.id));
    for (const run of given) {
      const isKept = keptIds.has(run.row.id);
      if (!isKept) stage.omit(run, `${context.id} dropped the row`);
      countRow(stage, run, isKept ? 'kept' : 'dropped');
    }
    return kept;
  };
  return {
    // The operator may read spans, even those of a run that has waited for a slow score.
    needsSpans: true,
    operator: (stage) =>
      concatMap((given) =>
        operator(of(given)).pipe(
          toArray(),
          map((pieces) => account(stage, given, onlyGivenRows(pieces.flat(), given))),
        ),
      ),
  };
}
