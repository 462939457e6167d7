import type { Budget } from '../model/budget.js';
import { accountOf, type Bill, type BillItem } from './bill.js';
import type { Claim, Claims } from './claims.js';

/** A trace's bill under one budget, as it was stored and as it is now. */
export interface Revision {
  readonly budget: Budget;
  readonly before: Bill;
  readonly after: Bill;
}

/**
 * Returns each new bill with a share on the calls that other traces have recorded too. Unless `isFinal`, a call that
 * has not changed keeps its share, so that a growing trace does not claim all of its calls again and again.
 */
export async function withShares(revisions: readonly Revision[], claims: Claims, isFinal: boolean): Promise<Bill[]> {
  const pending: { claim: Claim; items: BillItem[]; at: number; earlier: BillItem | undefined }[] = [];
  const bills = revisions.map(({ budget, before, after }) => {
    if (budget.isPerTrace) return after;
    const bySpan = new Map(before.items.flatMap((item) => item.record?.spanIds.map((id) => [id, item] as const) ?? []));
    const items = [...after.items];
    for (const [at, item] of after.items.entries()) {
      const { record: call } = item;
      if (call?.process === undefined) continue;
      const earlier = call.spanIds.map((id) => bySpan.get(id)).find((each) => each !== undefined);
      const claim = { sum: budget.name, call, key: accountOf(item), isRenewal: earlier?.record?.end === call.end };
      if (!isFinal && earlier && isUnchanged(earlier, item)) items[at] = { ...item, share: earlier.share };
      else pending.push({ claim, items, at, earlier });
    }
    return { ...after, items };
  });
  const settled = pending.length > 0 ? await claims.settle(pending.map(({ claim }) => claim)) : [];
  for (const [index, { claim, items, at, earlier }] of pending.entries()) {
    // A trace can stay open for longer than its calls are remembered, and then keeps the share that it had.
    const kept = !claim.key || claim.key.hash === earlier?.share?.key?.hash ? earlier : undefined;
    items[at] = { ...(items[at] as BillItem), share: (settled[index] ?? kept)?.share };
  }
  return bills;
}

function isUnchanged(a: BillItem, b: BillItem): boolean {
  return accountOf(a)?.hash === accountOf(b)?.hash && JSON.stringify(a.record) === JSON.stringify(b.record);
}
