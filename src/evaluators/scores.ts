import type { ComponentContext } from '../component/definition.js';
import type { Effect } from '../component/processor.js';
import { memoize } from '../lib/memo.js';
import type { Row } from '../model/row.js';
import type { Run } from '../model/run.js';
import { type Score, scoreId } from '../model/score.js';
import type { Selection } from './selection.js';
import type { Result } from './verdict.js';

/** Gives the effect that counts one outcome of a component: a score's ruling, or a reason for leaving a row out. */
export function evaluationCounter({ name, counters }: ComponentContext): (outcome: string) => Effect {
  return memoize((outcome) => () => counters.add('evaluations', { evaluator: name, outcome }));
}

/** Makes a component's results into scores. `suffix` tells apart the scores that it gives one row. */
export function scoreMaker({ name }: ComponentContext, level: Selection['level']) {
  return (result: Result, row: Row, { revision }: Run, ownName = name, suffix = ''): Score => {
    const { status, type, value, passed, comment, metadata } = result;
    const spanId = level === 'span' ? row.span_id : null;
    // Two runs of one example have one row id, and a backend must not take either's score for the other's.
    const target = row.trace_id === null || row.trace_id === row.id ? row.id : `${row.id}\n${row.trace_id}`;
    const score: Score = {
      id: scoreId(name + suffix, target, spanId),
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
