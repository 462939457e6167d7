import type { ComponentContext } from '../component/definition.js';
import type { Effect } from '../component/processor.js';
import { memoize } from '../lib/memo.js';
import type { Row } from '../model/row.js';
import type { Run } from '../model/run.js';
import { type Score, scoreId } from '../model/score.js';
import type { Selection } from './selection.js';
import type { Result } from './verdict.js';

/** Returns a function from an outcome (a score's, or the reason a row was left out) to the effect that counts it. */
export function evaluationCounter({ name, counters }: ComponentContext): (outcome: string) => Effect {
  return memoize((outcome) =>
    Object.assign(() => counters.add('evaluations', { evaluator: name, outcome }), {
      counts: [name, outcome] as const,
    }),
  );
}

/** Returns a function that turns a result into a score. `repeats` counts the row's earlier scores of that name. */
export function scoreMaker({ name }: ComponentContext, level: Selection['level']) {
  return (result: Result, row: Row, { revision }: Run, ownName = name, repeats = 0): Score => {
    const { status, type, value, passed, comment, metadata } = result;
    const spanId = level === 'span' ? row.span_id : null;
    // Two runs of one example share a row id, so the trace id is added to keep their score ids distinct.
    const target = row.trace_id === null || row.trace_id === row.id ? row.id : `${row.id}\n${row.trace_id}`;
    const score: Score = {
      id: scoreId(ownName === name && repeats === 0 ? name : `${name}\n${ownName}\n${repeats}`, target, spanId),
      name: ownName,
      status,
      type,
      value,
      passed,
      comment,
      row_id: row.id,
      trace_id: row.trace_id,
      span_id: spanId,
      session_id: row.session_id,
      timestamp: row.start_time,
      metadata,
    };
    if (revision === undefined && ownName === name) return score;
    return { ...score, ...(revision !== undefined && { revision }), ...(ownName !== name && { evaluator: name }) };
  };
}
