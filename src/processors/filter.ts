import { map } from 'rxjs';
import { z } from 'zod';
import { rowCondition } from '../cel/row-expression.js';
import { defineProcessor, type Stage } from '../component/processor.js';
import { awaitsAny, isSession, type Run } from '../model/run.js';
import { rowCounter } from './row-counter.js';

export const filter = defineProcessor({
  type: 'filter',
  summary: 'Drops rows, with the scores that they have so far. Nothing later in the pipeline sees them.',
  config: z
    .strictObject({
      drop: rowCondition.optional().describe('Drop the rows for which this is true.'),
      keep: rowCondition.optional().describe('Drop the rows for which this is not true, as when a value is missing.'),
    })
    .refine(({ drop, keep }) => drop ?? keep, 'give a condition: drop, keep or both'),
  examples: [{ drop: 'environment == "staging" || "not_llm" in flags' }],
  create({ drop, keep }, context) {
    const { id } = context;
    const countRow = rowCounter(context);
    const dependencies = [...(drop?.scoreNames ?? []), ...(keep?.scoreNames ?? [])];
    const keeps = (run: Run, stage: Stage): boolean => {
      // The run is held back for now, and passes through again when the slow score arrives.
      if (awaitsAny(run, dependencies)) return false;
      const isDropped = drop?.evaluate(run);
      const isKept = !isDropped && (!keep || keep.evaluate(run) === true);
      if (!isKept) {
        const reason = isDropped ? `\`drop: ${drop?.source}\` is true` : `\`keep: ${keep?.source}\` is not true`;
        stage.omit(run, `${id} dropped the row: ${reason}`);
      }
      countRow(stage, run, isKept ? 'kept' : 'dropped');
      return isKept;
    };
    return {
      isPure: true,
      // A row that is held back is exported later, perhaps with its spans.
      needsSpans: dependencies.length > 0,
      // A session is made of the turns that were kept, and is not filtered again.
      operator: (stage) => map((runs) => runs.filter((run) => isSession(run) || keeps(run, stage))),
    };
  },
});
