import { expireAccounts } from '../budgets/accounts.js';
import type { Telemetry } from '../model/span.js';
import type { Books } from '../pipelines/ledger.js';
import { Draft } from '../store/draft.js';
import type { Change } from '../store/state.js';
import { type OpenTrace, toTrace } from './assembly/open-trace.js';
import type { Workspace } from './workspace.js';

/** Charges what the traces have spent so far. */
export async function chargeArrivals(
  { keeper, committer }: Workspace,
  traces: readonly OpenTrace[],
  books: Books,
): Promise<void> {
  const gathered = await committer.persist(() => keeper.gather(traces));
  for (const [index, open] of traces.entries()) {
    const trace = toTrace(open, gathered[index] as Telemetry);
    if (trace.spans.length > 0) await books.chargeOpen({ trace, receivers: open.receivers });
  }
}

/** Forgets some of the keys whose time is up, those of budgets that have left the config included. */
export function expireBudgets({ storage: { state }, committer, host }: Workspace): Promise<Change> {
  return committer.persist(async () => {
    const draft = new Draft((keys) => state.get(keys));
    const early = await expireAccounts(draft, state, host.clock.date());
    if (early > 0) host.counters.add('dropped', { item: 'budget_key', reason: 'too_many_keys' }, early);
    return draft.change();
  });
}
