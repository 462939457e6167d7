import type { BudgetRule, PassRateRule } from '../model/budget.js';
import type { Alert } from '../model/score.js';
import { windowAt } from '../model/window.js';
import type { Draft } from '../store/draft.js';
import { accountStateKey, type Posting, post } from './accounts.js';
import { countScore, type RateSample, rateStateKey } from './pass-rates.js';

/**
 * One change to one account or pass rate. It includes its rule, so that it can be stored and applied later under
 * another config. `stage` is the id of the processor. These names are part of the storage format.
 */
export type LedgerEntry = { readonly stage: string } & (
  | { readonly budget: BudgetRule; readonly posting: Omit<Posting, 'window'>; readonly traceId: string | null }
  | { readonly watch: PassRateRule; readonly score: RateSample }
);

/** An alert, with the id of the processor that raised it. */
export interface RaisedAlert {
  readonly stage: string;
  readonly alert: Alert;
}

/** The key, in the state store, of the total that an entry changes. */
export function stateKeyOf(entry: LedgerEntry): string {
  if ('watch' in entry) return rateStateKey(entry.watch);
  const { budget, posting } = entry;
  return accountStateKey(budget, posting.key, windowAt(posting.time, budget.window));
}

export async function applyEntry(draft: Draft, entry: LedgerEntry, now: number): Promise<RaisedAlert[]> {
  const { stage } = entry;
  if ('watch' in entry) {
    const alert = await countScore(draft, entry.watch, entry.score, now);
    return alert ? [{ stage, alert }] : [];
  }
  const { budget, posting, traceId } = entry;
  const alerts = await post(draft, budget, { ...posting, window: windowAt(posting.time, budget.window) }, traceId, now);
  return alerts.map((alert) => ({ stage, alert }));
}
