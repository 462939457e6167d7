import { messageOf } from '../lib/errors.js';
import type { Fields } from '../lib/json.js';
import type { Score, ScoreType } from '../model/score.js';

/** What an evaluator makes of a row: a value, or the reason that the row cannot be judged. */
export type Verdict = (
  | {
      readonly value: number | boolean | string;
      /** Text is of type `text` unless this says that it is one of a few labels. */
      readonly isCategory?: boolean;
      /** A boolean value is its own verdict. */
      readonly passed?: boolean | undefined;
      /** For a failure: what was wrong, and where. */
      readonly comment?: string | undefined;
    }
  | { readonly skipped: string }
  | { readonly error: string }
) & {
  readonly metadata?: Fields;
  /** For an evaluator that gives several scores. By default, the evaluator's own name. */
  readonly name?: string | undefined;
};

/** A score, less what says whose it is. */
export type Result = Pick<Score, 'status' | 'type' | 'value' | 'passed' | 'comment' | 'metadata'>;

/** `type` is for a result with no value to go by. */
export function resultOf(verdict: Verdict, type: ScoreType): Result {
  const { metadata = {} } = verdict;
  if ('error' in verdict) return { ...errorResult(verdict.error, type), metadata };
  if ('skipped' in verdict)
    return { status: 'skipped', type, value: null, passed: null, comment: verdict.skipped, metadata };
  const { value, isCategory, passed, comment = null } = verdict;
  if (typeof value === 'boolean')
    return { status: 'scored', type: 'boolean', value, passed: passed ?? value, comment, metadata };
  if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError(`the evaluator gave ${value}`);
  const ofText = (isCategory ?? type === 'categorical') ? 'categorical' : 'text';
  return {
    status: 'scored',
    type: typeof value === 'number' ? 'numeric' : ofText,
    value,
    passed: passed ?? null,
    comment,
    metadata,
  };
}

export function errorResult(error: unknown, type: ScoreType): Result {
  return { status: 'error', type, value: null, passed: null, comment: messageOf(error), metadata: {} };
}
