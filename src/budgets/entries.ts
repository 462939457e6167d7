import type { BudgetRule, PassRateRule } from '../model/budget.js';
import type { Alert } from '../model/score.js';
import { windowAt } from '../model/window.js';
import type { Draft } from '../store/draft.js';
import { accountKey, type Posting, post } from './accounts.js';
import { countScore, rateKey, type Tallied } from './pass-rates.js';

/** One change to one account or pass rate. It is JSON and brings its own terms, so that it can be entered later. */
export type Entry = { readonly stage: string } & (
  | { readonly budget: BudgetRule; readonly posting: Omit<Posting, 'window'>; readonly traceId: string | null }
  | { readonly watch: PassRateRule; readonly score: Tallied }
);

/** An alert, and the id of the processor whose it is. */
export interface Raised {
  readonly stage: string;
  readonly alert: Alert;
}

export function keyOfEntry(entry: Entry): string {
  if ('watch' in entry) return rateKey(entry.watch);
  const { budget, posting } = entry;
  return accountKey(budget, posting.key, windowAt(posting.time, budget.window));
}

export async function enter(draft: Draft, entry: Entry, now: number): Promise<Raised[]> {
  const { stage } = entry;
  if ('watch' in entry) {
    const alert = await countScore(draft, entry.watch, entry.score, now);
    return alert ? [{ stage, alert }] : [];
  }
  const { budget, posting, traceId } = entry;
  const alerts = await post(draft, budget, { ...posting, window: windowAt(posting.time, budget.window) }, traceId, now);
  return alerts.map((alert) => ({ stage, alert }));
}
