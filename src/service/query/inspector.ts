import { type AccountKey, keyFor } from '../../budgets/accounts.js';
import type { Host } from '../../component/host.js';
import type { Config } from '../../config/load.js';
import type { DeliveryReport } from '../../delivery/deliveries.js';
import type { Query } from '../../history/search.js';
import { searchAll } from '../../history/search-all.js';
import { capBalance } from '../../judges/cap.js';
import type { Fields } from '../../lib/json.js';
import type { Budget } from '../../model/budget.js';
import { windowAt, windowFields } from '../../model/window.js';
import type { Pipelines } from '../../pipelines/pipelines.js';
import { type SharedState, Unavailable } from '../../store/shared.js';
import type { PartitionDirectory } from './partition-api.js';
import type { ServiceStats } from './stats.js';

export type Inspector = ReturnType<typeof createInspector>;

interface InspectorParts {
  readonly config: Config;
  readonly host: Host;
  readonly stats: ServiceStats;
  readonly pipelines: Pipelines;
  readonly directory: PartitionDirectory;
  readonly caps: SharedState;
  reports(): DeliveryReport[];
}

/** The read-only queries of the admin API, over all partitions. */
export function createInspector({ config, host, stats, pipelines, directory, caps, reports }: InspectorParts) {
  const balanceOf = ({ name, isPerTrace }: Budget, key: AccountKey, time: number) =>
    (isPerTrace ? directory.at(key.label) : directory.nearest()).standing({ name, key, time });
  return {
    config,
    stats,
    evaluators: pipelines.evaluators,
    at: (id: string) => directory.at(id),
    search: (query: Query) => searchAll(directory.all(), query),
    deliveryReports: reports,

    /** How much is left for a key in the present window. A key that was never charged has all of it. */
    async allowance(name: string, key: string): Promise<Fields | undefined> {
      const budget = pipelines.budgets.find((each) => each.budget.name === name)?.budget;
      if (!budget) return undefined;
      const [{ unit, limit }, now] = [budget, host.clock.date()];
      const { spent, isOver, gaps, isLost } = await balanceOf(budget, keyFor(key), now);
      return {
        name,
        key,
        [`limit_${unit}`]: limit,
        [`spent_${unit}`]: spent,
        [`remaining_${unit}`]: isLost && !isOver ? null : Math.max(0, Number((limit - spent).toFixed(9))),
        over: isOver,
        unpriced_calls: gaps,
        ...(isLost && { damaged: true }),
        ...windowFields(windowAt(now, budget.window)),
      };
    },

    /** Lists each budget with the present balances of its recently charged keys. Any that cannot be read are left out. */
    budgets() {
      const now = host.clock.date();
      return Promise.all(
        pipelines.budgets.map(async ({ budget }) => {
          const standings = [...(stats.budgetKeys.get(budget.name)?.values() ?? [])].map((key) =>
            balanceOf(budget, key, now).then(
              (each) => [{ ...each, key: pipelines.masks.label(key.label) }],
              noneIfUnavailable,
            ),
          );
          return { budget, standings: (await Promise.all(standings)).flat() };
        }),
      );
    },

    judges: () =>
      Promise.all(
        [...config.judges].map(async ([name, { model, cap }]) => {
          const [standing = null] = cap
            ? await capBalance(name, cap, caps, host.clock.date()).then((each) => [each], noneIfUnavailable)
            : [];
          return { name, model, cap: standing };
        }),
      ),
  };
}

function noneIfUnavailable(error: unknown): [] {
  if (error instanceof Unavailable) return [];
  throw error;
}
