import type { Fields } from '../../lib/json.js';
import type { Distribution } from '../statistics/distribution.js';
import type { Interval } from '../statistics/rates.js';
import type { Reliability } from '../statistics/trials.js';

// The shape of `scorecard.json`, which `docs/ci.md` describes. Null means unknown, and no number is rounded.

/** Increase this when a field is removed or changes its meaning, but not when a field is added. */
export const SCHEMA_VERSION = 1;

/** `inconclusive` fails a gate as `failed` does, but means that too little could be checked. */
export type GateVerdict = 'passed' | 'failed' | 'inconclusive' | 'not_gated';

/** A score with the row that it is about. Long text is cut. */
export interface QuotedScore {
  readonly row_id: string;
  readonly case_id: string | null;
  readonly span_id: string | null;
  readonly value: number | boolean | string | null;
  readonly reason: string | null;
  readonly input: string | null;
  readonly output: string | null;
}

/** Comments that differ only in their numbers count as one reason, and `reason` is the first of them. */
export interface ReasonCount {
  readonly reason: string;
  readonly count: number;
}

export interface Tally {
  readonly passed: number;
  readonly failed: number;
  /** Scores that have a value, but neither passed nor failed. */
  readonly unjudged: number;
  readonly skipped: number;
  readonly errors: number;
  /** Errors, plus skips that may hide a failure: the run failed, its tracing broke, or the judge did not answer. */
  readonly unresolved: number;
  /** Other skips of rows with no output. A few are normal, but an agent that has stopped answering must not pass. */
  readonly skipped_without_output: number;
}

/** The summary of all the scores that one evaluator made under one name. */
export interface Section extends Tally {
  readonly name: string;
  /** The same as `name`, unless the user's code named the score. */
  readonly evaluator: string;
  /** Null for an evaluator that is not in the config. */
  readonly type: string | null;
  readonly verdict: GateVerdict;
  readonly verdict_reason: string;
  readonly threshold: number;
  readonly pass_rate: number | null;
  readonly interval: Interval | null;
  /** The number of rows that got no score, by reason. */
  readonly left_out: Readonly<Record<string, number>>;
  readonly skip_reasons: readonly ReasonCount[];
  readonly error_reasons: readonly ReasonCount[];
  /** Statistics of the numeric values. */
  readonly values: { readonly count: number; readonly mean: number; readonly min: number; readonly max: number } | null;
  readonly categories: readonly { readonly value: string; readonly count: number }[];
  readonly judge: { readonly model: string; readonly rubric_hash: string; readonly mock: boolean } | null;
  readonly reliability: Reliability | null;
  /** The first 25 failures. `scores.jsonl` has them all. */
  readonly failures: readonly QuotedScore[];
}

/** A figure about a whole experiment. No gate reads it. */
export interface SummaryScore {
  readonly name: string;
  /** Null if the value could not be computed, in which case the comment says why. */
  readonly value: number | boolean | string | null;
  readonly comment?: string | null | undefined;
}

export interface Scorecard {
  readonly schema_version: typeof SCHEMA_VERSION;
  readonly evalcol_version: string;
  readonly title: string;
  readonly generated_at: string;
  readonly metadata: Fields;
  /** The gate is computed whether or not it is `enforced`. `reasons` say why it did not pass. */
  readonly gate: { readonly enforced: boolean; readonly passed: boolean; readonly reasons: readonly string[] };
  readonly rows: number;
  /** The number of rows in which the agent's run ended in an error. */
  readonly failed_runs: number;
  /** `lower_bound_rows` counts the rows whose cost is too low, because a call is missing or has no price. */
  readonly cost_usd: (Distribution & { readonly lower_bound_rows: number }) | null;
  readonly latency_ms: Distribution | null;
  readonly judge_spend_usd: number;
  /** The number of scores whose judge cost is unknown, and so is missing from `judge_spend_usd`. */
  readonly judge_unpriced_scores: number;
  readonly evaluators: readonly Section[];
  readonly summary_scores: readonly SummaryScore[];
  readonly warnings: readonly string[];
}

/** Returns a score's display name, which includes the evaluator's because two evaluators may use one score name. */
export function labelOf({ name, evaluator = name }: { readonly name: string; readonly evaluator?: string }): string {
  return evaluator === name ? name : `${evaluator}: ${name}`;
}

export function failsGate({ verdict }: Pick<Section, 'verdict'>): boolean {
  return verdict === 'failed' || verdict === 'inconclusive';
}

const URGENCY: readonly GateVerdict[] = ['failed', 'inconclusive', 'passed', 'not_gated'];

export function failuresFirst(sections: readonly Section[]): Section[] {
  return sections.toSorted((a, b) => URGENCY.indexOf(a.verdict) - URGENCY.indexOf(b.verdict));
}
