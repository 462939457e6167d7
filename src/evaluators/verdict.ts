import { messageOf } from '../lib/errors.js';
import type { Fields } from '../lib/json.js';
import type { Score, ScoreType } from '../model/score.js';

/** What an evaluator returns for a row: a value, the reason that the row is skipped, or an error. */
export type Verdict = (
  | {
      readonly value: number | boolean | string;
      /** Marks a text value as one of a few labels, so that its type is `categorical` and not `text`. */
      readonly isCategory?: boolean;
      /** For a boolean value, this defaults to the value. */
      readonly passed?: boolean | undefined;
      /** For a failure: what was wrong, and where. */
      readonly comment?: string | undefined;
    }
  | { readonly skipped: string }
  | { readonly error: string }
) & {
  readonly metadata?: Fields;
  /** The score's name, for an evaluator that returns several scores. Defaults to the evaluator's name. */
  readonly name?: string | undefined;
};

/** A score without the fields that identify its evaluator and its row. */
export type Result = Pick<Score, 'status' | 'type' | 'value' | 'passed' | 'comment' | 'metadata'>;

/** Converts a verdict to a result. `type` is the evaluator's score type, used when the value does not decide it. */
export function resultOf(verdict: Verdict, type: ScoreType): Result {
  if (typeof verdict !== 'object' || verdict === null) throw notAVerdict(verdict);
  const { metadata = {} } = verdict;
  if ('error' in verdict) return { ...errorResult(verdict.error, type), metadata };
  if ('skipped' in verdict)
    return { status: 'skipped', type, value: null, passed: null, comment: verdict.skipped, metadata };
  const { value, isCategory, passed, comment = null } = verdict;
  if (typeof value === 'boolean')
    return { status: 'scored', type: 'boolean', value, passed: passed ?? value, comment, metadata };
  if (typeof value !== 'number' && typeof value !== 'string') throw notAVerdict(verdict);
  if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError(`the evaluator gave ${value}`);
  const textType = (isCategory ?? type === 'categorical') ? 'categorical' : 'text';
  const valueType = typeof value === 'number' ? 'numeric' : textType;
  return { status: 'scored', type: valueType, value, passed: passed ?? null, comment, metadata };
}

/** An evaluator from a plug-in may be plain JavaScript, and may return anything. */
function notAVerdict(returned: unknown): TypeError {
  if (!(returned instanceof Promise))
    return new TypeError('an evaluator must return { value }, { skipped } or { error }');
  returned.catch(() => {});
  return new TypeError('evaluate must not be async. For asynchronous work, use defineSlowEvaluator');
}

export function errorResult(error: unknown, type: ScoreType): Result {
  return { status: 'error', type, value: null, passed: null, comment: messageOf(error), metadata: {} };
}
