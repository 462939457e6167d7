import type { Normalizer } from '../component/processor.js';
import { type Flag, makeRow } from '../model/row.js';
import { type Run, runOf } from '../model/run.js';
import type { Trace } from '../model/span.js';
import type { Standing } from './standing.js';

/** Makes the run of a trace that has been scored before. */
export function revisedRun(trace: Trace, standing: Standing, normalize: Normalizer): Run {
  const { id, revision, isPartial } = standing;
  // Where the earlier spans are gone, late log records may be all that there is.
  const [run = runOf(makeRow({ id, trace_id: id, flags: [...(trace.cutBy ?? []), 'missing_root', 'incomplete'] }))] =
    trace.spans.length > 0 ? normalize.toRuns([trace]) : [];
  return { ...run, revision, ...(isPartial && { row: partialRow(run, standing) }) };
}

/** What is left of a trace must not pass for the whole: its last reply need not be the answer, nor its lack of GenAI spans real. */
function partialRow({ row }: Run, { session, earlier }: Standing): Run['row'] {
  const wasAgentRun = earlier?.counted.some(([, outcome]) => outcome !== 'not_llm');
  const flags = new Set<Flag>(row.flags.filter((flag) => flag !== 'not_llm' || !wasAgentRun));
  const answer = flags.has('missing_root') ? { output: null, outputs: null } : undefined;
  if (answer) flags.add('missing_output');
  return { ...row, ...answer, session_id: row.session_id ?? session, flags: [...flags] };
}
