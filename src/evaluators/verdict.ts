import { messageOf } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import { asFields, type Fields } from '../lib/json.js';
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
  checkVerdict(verdict);
  const { metadata = {} } = verdict;
  if ('error' in verdict && verdict.error !== undefined) return { ...errorResult(verdict.error, type), metadata };
  if ('skipped' in verdict && verdict.skipped !== undefined)
    return { status: 'skipped', type, value: null, passed: null, comment: verdict.skipped, metadata };
  const { value, isCategory, passed, comment = null } = verdict as Extract<Verdict, { value: unknown }>;
  if (typeof value === 'boolean')
    return { status: 'scored', type: 'boolean', value, passed: passed ?? value, comment, metadata };
  if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError(`the evaluator gave ${value}`);
  const textType = (isCategory ?? type === 'categorical') ? 'categorical' : 'text';
  const valueType = typeof value === 'number' ? 'numeric' : textType;
  return { status: 'scored', type: valueType, value, passed: passed ?? null, comment, metadata };
}

/** An evaluator from a plug-in may be plain JavaScript. A malformed verdict must become an error, and never a score. */
function checkVerdict(verdict: unknown): void {
  if (verdict instanceof Promise) {
    verdict.catch(() => {});
    throw new TypeError('evaluate must not be async. For asynchronous work, use defineSlowEvaluator');
  }
  const { value, passed, pass, comment, skipped, error, metadata } = asFields(verdict) ?? {};
  const hasValue = typeof value === 'boolean' || typeof value === 'number' || typeof value === 'string';
  if (!hasValue && skipped === undefined && error === undefined)
    throw new TypeError(
      'an evaluator must return { value }, { skipped } or { error }. A value is a boolean, a number or text',
    );
  if (pass !== undefined) throw new TypeError('unknown key "pass". Did you mean "passed"?');
  if (passed != null && typeof passed !== 'boolean') throw new TypeError('passed must be true or false');
  if (typeof (skipped ?? comment ?? '') !== 'string') throw new TypeError('comment and skipped must be text');
  // This throws for metadata that could not be stored, such as a cycle.
  if (metadata !== undefined) stringifyJson(metadata);
}

export function errorResult(error: unknown, type: ScoreType): Result {
  return { status: 'error', type, value: null, passed: null, comment: messageOf(error), metadata: {} };
}
