import { ACCOUNT } from '../../budgets/accounts.js';
import type { Host } from '../../component/host.js';
import type { ClusterSettings } from '../../config/cluster-settings.js';
import type { Config } from '../../config/load.js';
import type { Budget } from '../../model/budget.js';
import { Bucket } from '../../nats/bucket.js';
import { Link } from '../../nats/link.js';
import { DamageReporter } from '../../store/damage.js';
import type { SharedState } from '../../store/shared.js';
import { REMEMBER_CALLS_MS } from '../budgets/recent-calls.js';
import { CLAIMS } from '../budgets/shared-claims.js';

const DAY_MS = 86_400_000;

/** The key-value store in NATS that all processes with one cluster name share. Nothing is opened until it is used. */
export function sharedStoreOf({ resolvePath, service }: Config, { nats, name }: ClusterSettings, host: Host) {
  const link = new Link(nats, resolvePath, host);
  const damage = new DamageReporter(host, resolvePath(service.storage.directory));
  /** This bucket holds judges' caps, cached verdicts and pass rates. Their number is bounded, so it needs no expiry. */
  const ledgers = new Bucket(link, `${name}_ledgers`, 0, damage);
  return {
    link,
    ledgers,
    /** Accounts have a bucket of their own, in which NATS deletes them some time after they have expired. */
    totals(budgets: readonly { readonly budget: Budget }[]): SharedState {
      const lifetimes = budgets.map(({ budget: { window = 0, expireAfter } }) => window + expireAfter);
      const accounts = new Bucket(link, `${name}_accounts`, Math.max(0, ...lifetimes) + DAY_MS, damage);
      const claims = new Bucket(link, `${name}_claims`, REMEMBER_CALLS_MS, damage);
      const bucketOf = (key: string) =>
        key.startsWith(ACCOUNT) ? accounts : key.startsWith(CLAIMS) ? claims : ledgers;
      return {
        isShared: true,
        get: async (keys) => (await Promise.all(keys.map((key) => bucketOf(key).get([key])))).flat(),
        compareAndSwap: (key, expected, value) => bucketOf(key).compareAndSwap(key, expected, value),
      };
    },
  };
}
