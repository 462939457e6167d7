import type { Clock } from '../lib/clock.js';
import type { Amounts, Balance, Budget } from '../model/budget.js';
import type { Window } from '../model/window.js';
import type { Draft } from '../store/draft.js';
import { type AccountKey, balanceOf } from './accounts.js';
import { applyEntry, type LedgerEntry, type RaisedAlert } from './ledger-entry.js';

/** Where one transaction keeps account totals and pass rates: in its own state, or in a store that replicas share. */
export interface Totals {
  /** Returns the alerts that are known at once. A shared store raises its alerts later. */
  add(entry: LedgerEntry): Promise<readonly RaisedAlert[]>;
  /** Includes the entries added so far, and is never less than `least`. */
  balance(budget: Budget, key: AccountKey, window: Window, least?: Amounts): Promise<Balance>;
}

/** Totals that no other process changes. They are committed with the draft. */
export function localTotals(draft: Draft, clock: Clock): Totals {
  return {
    add: (entry) => applyEntry(draft, entry, clock.date()),
    balance: (budget, key, window, least) => balanceOf(draft, budget, key, window, clock.date(), least),
  };
}
