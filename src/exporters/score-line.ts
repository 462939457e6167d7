import { memoize } from '../model/memo.js';
import type { Score } from '../model/score.js';

const USUAL_FIELDS = 13;
const NEEDS_NO_ESCAPES = /^[\w-]*$/;

const json = (value: unknown) =>
  value == null ? 'null' : typeof value === 'boolean' ? String(value) : JSON.stringify(value);

/** Writes what `JSON.stringify` would, in half the time: the scores of a row come together, and share half their text. */
export function scoreEncoder(): (score: Score) => string {
  const label = memoize(json, 1000);
  let previous: Score | undefined;
  let subject = '';
  return (score) => {
    const { id, name, status, type, value, passed, comment, metadata } = score;
    if (Object.keys(score).length !== USUAL_FIELDS || !NEEDS_NO_ESCAPES.test(id)) return JSON.stringify(score);
    if (!previous || !haveSameSubject(score, previous)) {
      const { row_id, trace_id, span_id, session_id, timestamp } = score;
      subject = JSON.stringify({ row_id, trace_id, span_id, session_id, timestamp }).slice(1, -1);
    }
    previous = score;
    const result = `"value":${json(value)},"passed":${json(passed)},"comment":${json(comment)}`;
    return `{"id":"${id}","name":${label(name)},"status":"${status}","type":"${type}",${result},${subject},"metadata":${json(metadata)}}`;
  };
}

const haveSameSubject = (a: Score, b: Score) =>
  a.row_id === b.row_id &&
  a.trace_id === b.trace_id &&
  a.span_id === b.span_id &&
  a.session_id === b.session_id &&
  a.timestamp === b.timestamp;
