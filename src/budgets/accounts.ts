import { hash } from 'node:crypto';
import type { Amounts, Balance, BudgetRule } from '../model/budget.js';
import { type Alert, scoreId } from '../model/score.js';
import { type Window, windowFields } from '../model/window.js';
import type { Draft } from '../store/draft.js';
import { type State, sortable } from '../store/state.js';

export const ACCOUNT = 'account/';
const EXPIRY = 'account_expiry/';
const COUNT = 'accounts';
const MAX_ACCOUNTS = 5_000_000;
const MAX_EXPIRED_PER_COMMIT = 5000;
const MAX_LABEL_LENGTH = 200;

export const ZERO: Amounts = { nanodollars: 0, tokens: 0, calls: 0, unpriced: 0, uncounted: 0 };

/** A key is stored by its hash, and shown by its label, which a `redact` has masked. */
export interface AccountKey {
  readonly hash: string;
  readonly label: string;
}

interface Account extends Amounts {
  /** The levels that have raised an alert. Each includes the limit, so that a changed limit can raise its own. */
  readonly alerted: readonly string[];
  readonly expires: number;
  /** Set if damage to storage has lost some of the amounts. */
  readonly isLost?: true;
}

export function keyFor(text: string, label = text): AccountKey {
  return { hash: hash('sha256', text, 'base64url').slice(0, 22), label: label.slice(0, MAX_LABEL_LENGTH) };
}

export function addAmounts(a: Amounts, b: Amounts, sign = 1): Amounts {
  return {
    nanodollars: a.nanodollars + sign * b.nanodollars,
    tokens: a.tokens + sign * b.tokens,
    calls: a.calls + sign * b.calls,
    unpriced: a.unpriced + sign * b.unpriced,
    uncounted: a.uncounted + sign * b.uncounted,
  };
}

export function accountId({ name, window: length = 0 }: BudgetRule, key: AccountKey, { start }: Window): string {
  return `${encodeURIComponent(name)}/${key.hash}/${length}/${start}`;
}

export function accountStateKey(budget: BudgetRule, key: AccountKey, window: Window): string {
  return ACCOUNT + accountId(budget, key, window);
}

/** `least` is what the asking trace has spent itself. Its account may have expired while the trace was still open. */
export async function balanceOf(
  draft: Draft,
  budget: BudgetRule,
  key: AccountKey,
  window: Window,
  now: number,
  least = ZERO,
): Promise<Balance> {
  const account = await draft.get<Account>(accountStateKey(budget, key, window));
  const stored = toBalance(budget, key, window, account && account.expires > now ? account : ZERO);
  const own = toBalance(budget, key, window, least);
  const lost = account?.isLost && account.expires > now && { isLost: account.isLost };
  return { ...(own.spent > stored.spent ? own : stored), gaps: Math.max(own.gaps, stored.gaps), ...lost };
}

function toBalance({ unit, limit }: BudgetRule, key: AccountKey, window: Window, amounts: Amounts): Balance {
  const [spent, gaps] = {
    usd: [amounts.nanodollars / 1e9, amounts.unpriced],
    tokens: [amounts.tokens, amounts.uncounted],
    calls: [amounts.calls, 0],
  }[unit] as [number, number];
  return { key: key.label, spent: Math.max(0, spent), isOver: spent > limit, gaps: Math.max(0, gaps), window };
}

export interface Posting {
  readonly key: AccountKey;
  readonly window: Window;
  /** The amounts are negative when a later span has corrected an earlier one. */
  readonly amounts: Amounts;
  /** When the latest of the posted calls ended. */
  readonly time: number;
  /** Set if what should be posted is unknown, because a bill was damaged. */
  readonly isLost?: true;
}

/** Adds to an account, and returns an alert for each level that it has now reached for the first time. */
export async function post(
  draft: Draft,
  budget: BudgetRule,
  { key, window, amounts, time, isLost }: Posting,
  traceId: string | null,
  now: number,
): Promise<Alert[]> {
  const { name, unit, limit, warnAt, expireAfter } = budget;
  const id = accountId(budget, key, window);
  const stored = await draft.get<Account>(ACCOUNT + id);
  const before = stored && stored.expires > now ? stored : { ...ZERO, alerted: [] };
  const after = { ...before, ...addAmounts(before, amounts), ...(isLost && { isLost }) };
  // The expiry goes by our own clock, so that neither old spans nor a sender's wrong clock can move it.
  const expires = Math.min(Math.max(now, window.end), now + (budget.window ?? 0)) + expireAfter;
  if (!stored) {
    draft.set(`${EXPIRY}${sortable(expires)}/${id}`, 0);
    draft.set(COUNT, ((await draft.get<number>(COUNT)) ?? 0) + 1);
  }

  const { spent, isOver, gaps } = toBalance(budget, key, window, after);
  const mark = (level: number) => `${limit} ${unit}@${level}`;
  const isReached = (level: number) =>
    level === 1 ? isOver : spent > 0 && Math.round(spent * 1e9) >= Math.round(level * limit * 1e9);
  const reached = [...warnAt, 1].filter(
    (level) => isReached(level) && !(before.alerted as readonly string[]).includes(mark(level)),
  );
  draft.set(ACCOUNT + id, { ...after, alerted: [...before.alerted, ...reached.map(mark)], expires } satisfies Account);
  return reached.map((level) => ({
    id: scoreId(`budget\n${mark(level)}`, id, null),
    name,
    kind: 'budget',
    key: key.label,
    level,
    [`limit_${unit}`]: limit,
    [`spent_${unit}`]: spent,
    unpriced_calls: gaps,
    ...windowFields(window),
    trace_id: traceId,
    timestamp: new Date(time).toISOString(),
  }));
}

/** Deletes a batch of expired accounts. Returns how many were deleted early, because there were too many accounts. */
export async function expireAccounts(draft: Draft, state: Pick<State, 'scan'>, now: number): Promise<number> {
  let count = (await draft.get<number>(COUNT)) ?? 0;
  let [seen, early] = [0, 0];
  for await (const { key } of state.scan(EXPIRY)) {
    const [, time, ...id] = key.split('/');
    const isOverLimit = count > MAX_ACCOUNTS;
    if ((Number(time) > now && !isOverLimit) || ++seen > MAX_EXPIRED_PER_COMMIT) break;
    const { expires = 0 } = (await draft.get<Account>(ACCOUNT + id.join('/'))) ?? {};
    draft.set(key, undefined);
    // A charge does not update the expiry index, so an account that was charged since gets its new index entry here.
    if (expires > Math.max(now, Number(time))) draft.set(`${EXPIRY}${sortable(expires)}/${id.join('/')}`, 0);
    else {
      if (expires > now) early++;
      draft.set(ACCOUNT + id.join('/'), undefined);
      draft.set(COUNT, --count);
    }
  }
  return early;
}
