import { randomUUID } from 'node:crypto';
import type { ClusterSettings } from '../../config/cluster-settings.js';
import { SetupError } from '../../model/errors.js';
import type { Clock } from '../../model/host.js';
import { type SharedState, update } from '../../store/shared.js';

const KEY = 'table';
/** Of all that a cluster keeps in NATS. Raise it, and migrate, whenever that changes. */
const FORMAT = 1;

interface Member {
  /** Counts its renewals. No date is compared, so the replicas' clocks need not agree. */
  readonly beat: number;
  readonly lease: number;
  /** By partition: why nothing more should be sent to it. */
  readonly refusals: Readonly<Record<number, string>>;
}

interface Table {
  readonly format: number;
  readonly members: Readonly<Record<string, Member>>;
  /** By partition. */
  readonly owners: readonly (string | null)[];
}

export interface Renewal {
  readonly refusals: Member['refusals'];
  /** Partitions that it has stopped working on, for others to take. */
  readonly released: ReadonlySet<number>;
  readonly isLeaving: boolean;
}

/**
 * Which replica owns which partition: one key, which each replica renews by compare-and-swap. It says only who should
 * be working. What keeps a former owner from doing harm is that its commits are fenced.
 */
export class Leases {
  /** Those of the whole cluster, as of the last renewal. */
  refusals: Member['refusals'] = {};
  readonly #id = randomUUID().slice(0, 13);
  readonly #state: SharedState;
  readonly #settings: Pick<ClusterSettings, 'name' | 'partitions' | 'lease'>;
  readonly #clock: Clock;
  /** By member: its latest beat, and since when we have seen that one. */
  #seen = new Map<string, { readonly beat: number; readonly since: number }>();
  #renewedAt = -Infinity;

  constructor(state: SharedState, settings: Pick<ClusterSettings, 'name' | 'partitions' | 'lease'>, clock: Clock) {
    this.#state = state;
    this.#settings = settings;
    this.#clock = clock;
  }

  /** Whether no other replica can yet have taken ours. */
  get areValid(): boolean {
    return this.#clock.now() - this.#renewedAt < this.#settings.lease;
  }

  /** Takes free partitions up to its fair `share`. Of those that are `owned`, any beyond that are to be released. */
  async renew(renewal: Renewal): Promise<{ owned: number[]; share: number }> {
    const began = this.#clock.now();
    // Silence counts only while we could have heard, or an outage of NATS would have everyone taken for dead.
    if (began - this.#renewedAt > this.#settings.lease / 2) this.#seen.clear();
    const { value, share } = await update(this.#state, KEY, (stored?: Table) => this.#next(stored, renewal));
    this.#renewedAt = began;
    this.refusals = Object.assign({}, ...Object.values(value.members).map(({ refusals }) => refusals));
    return { share, owned: value.owners.flatMap((owner, partition) => (owner === this.#id ? partition : [])) };
  }

  #next(stored: Table | undefined, { refusals, released, isLeaving }: Renewal): { value: Table; share: number } {
    const { partitions, lease } = this.#settings;
    const table = this.#checked(stored ?? { format: FORMAT, members: {}, owners: Array(partitions).fill(null) });
    const members = this.#living(table.members);
    members[this.#id] = { beat: (table.members[this.#id]?.beat ?? 0) + 1, lease, refusals };
    const owners = table.owners.map((owner, partition) =>
      owner === null || !members[owner] || (owner === this.#id && released.has(partition)) ? null : owner,
    );
    if (isLeaving && !owners.includes(this.#id)) delete members[this.#id];

    // The odd ones go to the longest-standing members, so that a newcomer moves no more than its own share.
    const ids = Object.keys(members);
    const share = isLeaving ? 0 : Math.ceil((partitions - ids.indexOf(this.#id)) / ids.length);
    let wanted = share - owners.filter((owner) => owner === this.#id).length;
    return {
      share,
      value: { ...table, members, owners: owners.map((owner) => (owner === null && wanted-- > 0 ? this.#id : owner)) },
    };
  }

  #living(members: Table['members']): Record<string, Member> {
    const now = this.#clock.now();
    const entries = Object.entries(members);
    const sinceOf = (id: string, beat: number) => (this.#seen.get(id)?.beat === beat ? this.#seen.get(id) : undefined);
    this.#seen = new Map(entries.map(([id, { beat }]) => [id, sinceOf(id, beat) ?? { beat, since: now }]));
    return Object.fromEntries(
      entries.filter(([id, { lease }]) => id === this.#id || now - (this.#seen.get(id)?.since ?? now) < lease),
    );
  }

  #checked(table: Table): Table {
    const { name, partitions } = this.#settings;
    if (table.format !== FORMAT)
      throw new SetupError(
        `A newer evalcol runs the cluster "${name}" (format ${table.format}; this one reads ${FORMAT}). Upgrade evalcol`,
      );
    if (table.owners.length !== partitions)
      throw new SetupError(
        `The cluster "${name}" has ${table.owners.length} partitions, and service.cluster.partitions says ${partitions}. The number cannot change: set it to ${table.owners.length}, or start a cluster with another name`,
      );
    return table;
  }
}
