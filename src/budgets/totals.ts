import type { Clock } from '../lib/clock.js';
import type { Amounts, Balance, Budget } from '../model/budget.js';
import type { Window } from '../model/window.js';
import type { Draft } from '../store/draft.js';
import { type Key, standingOf } from './accounts.js';
import { type Entry, enter, type Raised } from './entries.js';

/** Where one commit keeps accounts and pass rates. */
export interface Ledger {
  /** Gives the alerts that are known at once. */
  enter(entry: Entry): Promise<readonly Raised[]>;
  /** With what has been entered so far, and never less than `least`. */
  standing(budget: Budget, key: Key, window: Window, least?: Amounts): Promise<Balance>;
}

/** Totals that nobody else changes, and that are committed with the draft. */
export function ledgerIn(draft: Draft, clock: Clock): Ledger {
  return {
    enter: (entry) => enter(draft, entry, clock.date()),
    standing: (budget, key, window, least) => standingOf(draft, budget, key, window, clock.date(), least),
  };
}
