import type { Budget, CallIdentity, Expense, Spender, Spending } from '../model/budget.js';
import { windowAt } from '../model/window.js';
import { type AccountKey, accountId, addAmounts, keyFor, type Posting, ZERO } from './accounts.js';
import type { Share } from './claims.js';

/** Which account a call is charged to, and whether the budget's `when` covers it. Each is undefined until a span says. */
interface Placement {
  readonly key?: AccountKey | undefined;
  readonly isCovered?: boolean | undefined;
}

export interface BillItem extends Expense, Placement {
  /** Set if another trace has recorded the call too. It is charged in place of the item's own amounts. */
  readonly share?: Share | undefined;
}

/** What one trace has been charged under one budget. The bill's own placement is used for late calls that have none. */
export interface Bill extends Placement {
  readonly items: readonly BillItem[];
}

export const NO_BILL: Bill = { items: [] };

export function billOf(budget: Budget, { spender, expenses }: Spending): Bill {
  const keys = new Map<string, AccountKey>();
  const place = (each: Spender): Placement => {
    const text = budget.keyOf(each);
    if (text !== undefined && !keys.has(text)) keys.set(text, keyFor(text, budget.labelOf(each)));
    return { key: text === undefined ? undefined : keys.get(text), isCovered: budget.covers(each) };
  };
  const items = expenses.map(({ spender: own, ...expense }) => ({ ...expense, ...place(own) }));
  return { ...place(spender), items: items.filter(({ isCovered }) => isCovered !== false) };
}

const hasUsage = ({ amounts }: Expense) => amounts.tokens > 0;
/** SDKs round times, so a child can appear to outlast its parent by this much. */
const ROUNDING_MS = 5;
const encloses = (outer: Expense, inner: Expense) =>
  outer.start <= inner.start + ROUNDING_MS && inner.end <= outer.end + ROUNDING_MS;
const overlap = (a: Expense, b: Expense) => a.start <= b.end && b.start <= a.end;

/** Adds late calls to the bill of a trace whose earlier spans are gone. Duplicates are found among the bill's items. */
export function withLate(bill: Bill, late: Bill): Bill {
  const items = new Set(bill.items);
  for (const item of late.items) {
    const near = bill.items.filter((other) => overlap(other, item));
    if (item.isTotal) {
      if (!near.some(hasUsage)) items.add(item);
      continue;
    }
    const duplicate = near.find((other) => !other.isTotal && areOneCall(other, item));
    if (duplicate && (hasUsage(duplicate) || !items.delete(duplicate))) continue;
    items.add(item);
    // As in a row, a parent's total counts only for what the calls under it do not report.
    const [total] = [...items]
      .filter((other) => other.isTotal && hasUsage(item) && encloses(other, item))
      .sort((a, b) => a.end - a.start - (b.end - b.start));
    if (!total) continue;
    items.delete(total);
    const { tokens, nanodollars } = addAmounts(total.amounts, item.amounts, -1);
    if (tokens > 0)
      items.add({ ...total, amounts: { ...total.amounts, tokens, nanodollars: Math.max(0, nanodollars) } });
  }
  const [key, isCovered] = [bill.key ?? late.key, bill.isCovered ?? late.isCovered];
  return {
    key,
    isCovered,
    items: [...items].map((item) => ({ ...item, key: item.key ?? key, isCovered: item.isCovered ?? isCovered })),
  };
}

function areOneCall({ marks: a }: Expense, { marks: b }: Expense): boolean {
  if (!a || !b) return false;
  const agree = (mark: keyof CallIdentity) => (a[mark] ?? b[mark]) === (b[mark] ?? a[mark]);
  if (a.spanIds.includes(b.parentId) || b.spanIds.includes(a.parentId))
    return agree('responseId') || agree('outputTokens');
  if (a.responseId && b.responseId) return a.responseId === b.responseId;
  // Two instrumentations of one call may differ in the input count or in the model's name, so only one of those must agree.
  const areOfOneScope = a.scopes.some((scope) => b.scopes.includes(scope));
  return !areOfOneScope && agree('outputTokens') && (agree('inputTokens') || agree('model'));
}

export const accountOf = ({ key, isCovered }: BillItem) => (isCovered ? key : undefined);

/** The bill as if no other trace had charged its calls: what its own accounts must hold at least. */
export function standingAlone(bill: Bill): Bill {
  const items = bill.items.map(({ share, ...item }) =>
    share ? { ...item, amounts: share.fullest, end: share.end } : item,
  );
  return { ...bill, items };
}

/** What must be posted to each account to get from one bill to the other. Every account of `after` is listed. */
export function difference(budget: Budget, before: Bill, after: Bill): Posting[] {
  const postings = new Map<string, Posting>();
  for (const [sign, { items }] of [
    [-1, before],
    [1, after],
  ] as const) {
    for (const item of items) {
      const { key, amounts } = item.share ?? { key: accountOf(item), amounts: item.amounts };
      if (!key) continue;
      const end = item.share?.end ?? item.end;
      const window = windowAt(end, budget.window);
      const id = accountId(budget, key, window);
      const { amounts: sum = ZERO, time = 0 } = postings.get(id) ?? {};
      postings.set(id, { key, window, amounts: addAmounts(sum, amounts, sign), time: Math.max(time, end) });
    }
  }
  return [...postings.values()];
}
