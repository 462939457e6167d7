import type { Fields } from '../lib/json.js';
import type { CallRecord } from './call-record.js';
import type { Window } from './window.js';

/** The fields of a model call, or of a whole trace, that a budget's `key` and `when` can read. Null means unknown. */
export interface Spender {
  readonly trace_id: string | null;
  readonly session_id: string | null;
  readonly user_id: string | null;
  readonly service: string | null;
  readonly environment: string | null;
  readonly case_id: string | null;
  readonly model: string | null;
  readonly provider: string | null;
  attributes(): Fields;
  metadata(): Fields;
}

/** Whole numbers, so that they add and subtract exactly. */
export interface Amounts {
  readonly nanodollars: number;
  readonly tokens: number;
  readonly calls: number;
  /** These two count the calls whose cost, or whose tokens, are partly or wholly missing from the figures above. */
  readonly unpriced: number;
  readonly uncounted: number;
}

/** One real model call, or a parent's total that stands in for calls with no usage. Times are milliseconds since 1970. */
export interface Expense {
  readonly amounts: Amounts;
  readonly start: number;
  readonly end: number;
  readonly isTotal: boolean;
  /** Identifies the call, so that a late span of the same call is not charged again. The field's name is stored. */
  readonly marks?: CallIdentity | undefined;
  /** Identifies the call in other traces. */
  readonly record?: CallRecord | undefined;
}

export interface CallIdentity {
  readonly spanIds: readonly string[];
  readonly parentId: string;
  readonly scopes: readonly string[];
  readonly responseId: string | undefined;
  readonly model: string | undefined;
  readonly inputTokens: number | undefined;
  readonly outputTokens: number | undefined;
}

export interface Spending {
  readonly spender: Spender;
  readonly expenses: readonly (Expense & { readonly spender: Spender })[];
}

export type BudgetUnit = 'usd' | 'tokens' | 'calls';

export interface BudgetRule {
  readonly name: string;
  readonly unit: BudgetUnit;
  readonly limit: number;
  /** The fractions of the limit at which to raise an early alert. */
  readonly warnAt: readonly number[];
  readonly window: number | undefined;
  /** How long an account is kept after its last charge, or after its window. */
  readonly expireAfter: number;
  /** Whether the key is the trace id. Only the trace's own partition charges such an account, so it is never shared. */
  readonly isPerTrace: boolean;
}

export interface Budget extends BudgetRule {
  /** `covers` applies the budget's `when`. Both methods return undefined when a value that they need is missing. */
  covers(spender: Spender): boolean | undefined;
  keyOf(spender: Spender): string | undefined;
  /** The key after masking, which is safe to show. */
  labelOf(spender: Spender): string;
}

/** What one key has spent in one window, in the budget's unit. Waiting rows store these field names. */
export interface Balance {
  readonly key: string;
  readonly spent: number;
  readonly isOver: boolean;
  /** How many calls have no price or no token counts, which makes `spent` a lower bound. */
  readonly gaps: number;
  /** Set when the shared total could not be read, so that `spent` is only this trace's part of it. */
  readonly isOwnShare?: true;
  /** Set when damage to storage has lost some of the total, which makes `spent` a lower bound. */
  readonly isLost?: true;
  readonly window: Window;
}

/** The settings of an `alert` processor: when the pass rate of a score should raise an alert. */
export interface PassRateRule {
  readonly name: string;
  readonly score: string;
  readonly threshold: number;
  readonly minCount: number;
  readonly window: number;
}
