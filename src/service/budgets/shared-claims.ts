import pLimit from 'p-limit';
import { type Claim, type Claims, type SettledClaim, settleAmong } from '../../budgets/claims.js';
import type { Host } from '../../component/host.js';
import { groupBy } from '../../lib/lists.js';
import { allOrThrow } from '../../lib/promises.js';
import { slotAt } from '../../model/call-index.js';
import { areVersions, MAX_END_GAP_MS } from '../../model/call-record.js';
import { type SharedState, Unavailable, update } from '../../store/shared.js';
import type { RetryingStore } from '../commit/retrying-store.js';

export const CLAIMS = 'claims/';

const CONCURRENT_KEYS = 32;
/** A slot is one value in the shared store, which takes at most a megabyte by default. */
const MAX_SLOT_CLAIMS = 512;
/** After a failure, a sidecar leaves the store alone for this long, so that each batch does not wait for a timeout. */
const RETRY_AFTER_MS = 10_000;

interface Pending {
  readonly claim: Claim;
  outcome: SettledClaim | undefined;
}

interface SharedClaimsParts {
  readonly shared: SharedState;
  readonly store: RetryingStore;
  readonly host: Host;
  /** A replica waits while the shared store is down. A sidecar goes on, and charges its calls in full. */
  readonly isReplica: boolean;
}

/**
 * Claims that several processes settle by compare-and-swap, before the transaction that charges them. After a crash
 * the trace is charged again, finds its own claim, and gets the same share.
 *
 * A claim near the edge of a slot goes into both slots, the earlier first. Two records of one call therefore meet
 * first in the same slot, where one swap comes before the other.
 */
export function sharedClaims({ shared, store, host, isReplica }: SharedClaimsParts): Claims {
  let failedAt = -Infinity;
  const settleIn = async (key: string, batch: readonly Pending[]) => {
    if (host.clock.now() - failedAt < RETRY_AFTER_MS) return;
    const swap = () =>
      update(shared, key, (stored: SettledClaim[] | undefined) => {
        let value = stored ?? [];
        const outcomes = batch.map(({ claim, outcome: earlier }) => {
          const own = value.findIndex(({ call }) => areVersions(call, claim.call));
          const others = own < 0 ? value : value.filter(({ call }) => !areVersions(call, claim.call));
          if (others.length >= MAX_SLOT_CLAIMS) return earlier;
          const outcome = earlier?.share ? earlier : settleAmong(value, claim);
          if (outcome) value = others.toSpliced(own < 0 ? others.length : own, 0, outcome);
          return outcome ?? earlier;
        });
        return { value: value.length > 0 ? value : undefined, outcomes };
      });
    try {
      const { outcomes } = await (isReplica ? store.retry(swap) : swap());
      for (const [index, each] of batch.entries()) each.outcome = outcomes[index];
    } catch (error) {
      if (isReplica || !(error instanceof Unavailable)) throw error;
      failedAt = host.clock.now();
    }
  };

  return {
    async settle(claims) {
      const pending = claims.map((claim): Pending => ({ claim, outcome: undefined }));
      const keyOf = ({ claim: { sum, call } }: Pending, side: number) =>
        `${CLAIMS}${encodeURIComponent(sum)}/${call.process}/${slotAt(call.end + (side * MAX_END_GAP_MS) / 2)}`;
      const limit = pLimit(CONCURRENT_KEYS);
      const settleAll = (batch: readonly Pending[], side: number) =>
        allOrThrow([...groupBy(batch, (each) => keyOf(each, side))].map((slot) => limit(() => settleIn(...slot))));
      const inTwoSlots = pending.filter((each) => keyOf(each, 1) !== keyOf(each, -1));
      await settleAll(pending, -1);
      await settleAll(inTwoSlots, 1);
      const unchecked = pending.filter(({ claim, outcome }) => !outcome && !claim.isRenewal).length;
      if (unchecked > 0) host.counters.add('call_records', { outcome: 'forgotten' }, unchecked);
      return pending.map(({ outcome }) => outcome);
    },
  };
}
