import type { Amounts } from '../model/budget.js';
import { type CallIndex, findGroup, type IndexedCall } from '../model/call-index.js';
import { amountsOf, type CallRecord, fullestOf } from '../model/call-record.js';
import { type AccountKey, addAmounts } from './accounts.js';

/** One trace asks to charge a call to a budget. `key` is unset if the trace does not say which account. */
export interface Claim {
  readonly sum: string;
  readonly call: CallRecord;
  readonly key?: AccountKey | undefined;
  /** Set if the trace has been charged for the call before. If that has been forgotten, the claim is not settled. */
  readonly isRenewal?: boolean;
}

/** What a trace charges for a call that another trace has recorded too. The fields' names are stored. */
export interface Share {
  /** The trace's own account, or else that of the other trace, whose figure this one may improve. */
  readonly key: AccountKey | undefined;
  /** What the account lacks of the call's fullest figure. It is negative if that corrects the other trace's. */
  readonly amounts: Amounts;
  readonly fullest: Amounts;
  /** The time that decides the window. All records of a call use the same, though they may end in different ones. */
  readonly end: number;
}

/** A claim as it is remembered. With no `share`, the trace has charged its own figure to its own key. */
export interface SettledClaim extends Omit<Claim, 'isRenewal'>, IndexedCall {
  readonly share?: Share | undefined;
}

/** Where the calls that budgets have been charged are remembered. Settling a claim again charges nothing more. */
export interface Claims {
  /** Settles claims in order. The result is undefined for a call that could not be compared with others. */
  settle(claims: readonly Claim[]): Promise<(SettledClaim | undefined)[]>;
}

const endOf = ({ share, call }: SettledClaim) => (share ?? call).end;

/** Works out a claim's share, so that each account that any record of the call names ends with the fullest figure. */
export function settleAmong(near: readonly SettledClaim[], { isRenewal, ...claim }: Claim): SettledClaim | undefined {
  const { group, duplicates, earlier } = findGroup(near, claim.call);
  if (isRenewal && !earlier) return undefined;
  if (duplicates.length === 0) return { ...claim, group };
  const end = earlier?.group === group ? endOf(earlier) : endOf(duplicates[0] as SettledClaim);
  const key = claim.key ?? duplicates.find((each) => each.key)?.key;
  const fullest = amountsOf(fullestOf([...duplicates.map(({ call }) => call), claim.call]));
  const amounts = duplicates
    .map((each) => each.share ?? { key: each.key, amounts: amountsOf(each.call) })
    .filter((charged) => key && charged.key?.hash === key.hash)
    .reduce((rest, charged) => addAmounts(rest, charged.amounts, -1), fullest);
  return { ...claim, group, share: { key, amounts, fullest, end } };
}

/** Claims that no other process makes. `keep` must put the settled claim in the index. */
export function localClaims(
  index: CallIndex<SettledClaim>,
  keep = (settled: SettledClaim) => index.put(settled, 0),
): Claims {
  const settle = (claim: Claim) => {
    const near = index.near(claim.sum, claim.call);
    const settled = near && settleAmong(near, claim);
    if (settled) keep(settled);
    return settled;
  };
  return { settle: async (claims) => claims.map(settle) };
}
