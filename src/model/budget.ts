import type { Fields } from '../lib/json.js';
import type { Window } from './window.js';

/** What a budget's `key` can know of a model call, or of a whole trace. Null is unknown. */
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
  /** Calls whose cost, or whose tokens, are not wholly in the figures above. */
  readonly unpriced: number;
  readonly uncounted: number;
}

/** One real model call, or a parent's total that stands in for calls with no usage. Times are milliseconds since 1970. */
export interface Expense {
  readonly amounts: Amounts;
  readonly start: number;
  readonly end: number;
  readonly isTotal: boolean;
  /** What would show a span that comes late to be the same call again. */
  readonly marks?: CallIdentity | undefined;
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
  /** Shares of the limit. */
  readonly warnAt: readonly number[];
  readonly window: number | undefined;
  /** How long an account is kept after its last charge, or after its window. */
  readonly expireAfter: number;
  /** Whether each key is one trace's, and so is only ever charged where that trace is assembled. */
  readonly isPerTrace: boolean;
}

export interface Budget extends BudgetRule {
  /** Both are undefined when a value that they need is missing. */
  covers(spender: Spender): boolean | undefined;
  keyOf(spender: Spender): string | undefined;
  /** The key as it may be shown. */
  labelOf(spender: Spender): string;
}

/** Where one key stands in one window, in the budget's unit. */
export interface Balance {
  readonly key: string;
  readonly spent: number;
  readonly isOver: boolean;
  /** Calls that `spent` does not wholly account for. */
  readonly gaps: number;
  /** Set when the shared total could not be read, and `spent` is only the asker's own. */
  readonly isOwnShare?: true;
  readonly window: Window;
}

/** A pass rate to keep an eye on. */
export interface PassRateRule {
  readonly name: string;
  readonly score: string;
  readonly threshold: number;
  readonly minCount: number;
  readonly window: number;
}
