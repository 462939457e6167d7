import { stringifyJson } from '../lib/exact-json.js';
import { countFields, isFields } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import type { Score } from '../model/score.js';

const USUAL_FIELDS = 13;
const NEEDS_NO_ESCAPES = /^[\w-]*$/;

/**
 * Returns a faster `stringifyJson` for scores. It reuses the subject (row, trace, span, session and time) of the
 * previous score, and the result fields of the last score with the same name.
 */
export function scoreEncoder(): (score: Score) => string {
  const resultEncoderFor = memoize(resultEncoder, 1000);
  let previous: Score | undefined;
  let [subject, bareEnding] = ['', ''];
  return (score) => {
    const { id, name, metadata } = score;
    if (countFields(score) !== USUAL_FIELDS || !NEEDS_NO_ESCAPES.test(id)) return stringifyJson(score);
    if (!previous || !haveSameSubject(score, previous)) {
      const { row_id, trace_id, span_id, session_id, timestamp } = score;
      subject = stringifyJson({ row_id, trace_id, span_id, session_id, timestamp }).slice(1, -1);
      bareEnding = `${subject},"metadata":{}}`;
    }
    previous = score;
    const ending = isBare(metadata) ? bareEnding : `${subject},"metadata":${stringifyJson(metadata)}}`;
    return `{"id":"${id}${resultEncoderFor(name)(score)}${ending}`;
  };
}

/** Returns an encoder for the fields between the id and the subject, for the scores of one name. */
function resultEncoder(name: string): (score: Score) => string {
  let previous: Score | undefined;
  let [before, after] = ['', ''];
  return (score) => {
    const { status, type, value, passed, comment } = score;
    if (
      previous?.status !== status ||
      previous.type !== type ||
      previous.passed !== passed ||
      previous.comment !== comment
    ) {
      before = ['"', stringifyJson({ name, status, type }).slice(1, -1), '"value":'].join();
      after = ['', stringifyJson({ passed, comment }).slice(1, -1), ''].join();
    }
    previous = score;
    return (
      before +
      (typeof value === 'boolean' || (typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER)
        ? value
        : stringifyJson(value)) +
      after
    );
  };
}

const isBare = (value: unknown) => isFields(value) && value.constructor === Object && countFields(value) === 0;

const haveSameSubject = (a: Score, b: Score) =>
  a.row_id === b.row_id &&
  a.trace_id === b.trace_id &&
  a.span_id === b.span_id &&
  a.session_id === b.session_id &&
  a.timestamp === b.timestamp;
