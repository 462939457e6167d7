import { randomUUID } from 'node:crypto';
import type { Host, Logger } from '../../component/host.js';
import type { ClusterSettings } from '../../config/cluster-settings.js';
import type { Clock } from '../../lib/clock.js';
import { SetupError } from '../../lib/errors.js';
import { readJson, type SharedState, update } from '../../store/shared.js';

const KEY = 'table';
/** The format of everything that a cluster keeps in NATS. A change needs a higher one, and a step in `store/migrations/`. */
const FORMAT = 3;
/** Each member watches the next few, so that the cost of watching does not grow with the cluster. */
const WATCHED_MEMBERS = 3;
/** An update of the table that keeps conflicting must not delay the next heartbeat. */
const MAX_TRIES_PER_RENEWAL = 4;

interface Member {
  readonly lease: number;
  /** The member increments this after a long silence. That makes any pending update which declares it dead conflict. */
  readonly returns: number;
  /** Why no more requests should be sent to a partition, by its number. */
  readonly refusals: Readonly<Record<number, string>>;
}

interface Table {
  readonly format: number;
  /** In the order in which they joined. */
  readonly members: Readonly<Record<string, Member>>;
  /** By partition. */
  readonly owners: readonly (string | null)[];
}

export interface Renewal {
  readonly refusals: Member['refusals'];
  /** The partitions that this replica has stopped working on, for others to take. */
  readonly released: ReadonlySet<number>;
  readonly isLeaving: boolean;
}

type Settings = Pick<ClusterSettings, 'name' | 'partitions' | 'lease'>;

/**
 * Decides which replica owns which partition. A replica keeps its leases by incrementing its heartbeat in `beats`, so no
 * dates are compared and clocks need not agree. The one `table` is rewritten only when its content changes. Leases say only
 * who should be working. What keeps a former owner from doing harm is that its commits are fenced.
 */
export class Leases {
  /** The refusals of the whole cluster, as of the last renewal. */
  refusals: Member['refusals'] = {};
  readonly #id = randomUUID().slice(0, 13);
  readonly #stores: { readonly table: SharedState; readonly beats: SharedState };
  readonly #settings: Settings;
  readonly #clock: Clock;
  readonly #log: Logger;
  /** Each watched member's latest heartbeat, and when we first saw that value. */
  #seen = new Map<string, { readonly sign: string; readonly since: number }>();
  #renewedAt = -Infinity;

  constructor(
    stores: { readonly table: SharedState; readonly beats: SharedState },
    settings: Settings,
    { clock, log }: Pick<Host, 'clock' | 'log'>,
  ) {
    this.#stores = stores;
    this.#settings = settings;
    this.#clock = clock;
    this.#log = log;
  }

  /** Whether our leases are recent enough that no other replica can have taken them. */
  get areValid(): boolean {
    return this.#clock.now() - this.#renewedAt < this.#settings.lease;
  }

  /**
   * Sends a heartbeat, and takes free partitions up to this replica's fair `share`. The caller must release any `owned`
   * partitions beyond that. Returns undefined if the update of the table kept conflicting with other replicas'.
   */
  async renew(renewal: Renewal): Promise<{ owned: number[]; share: number } | undefined> {
    const [began, { lease, partitions }] = [this.#clock.now(), this.#settings];
    await update(this.#stores.beats, this.#id, (beat?: number) => ({ value: (beat ?? 0) + 1 }));
    const wasSilent = this.#clock.now() - this.#renewedAt > lease / 2;
    // Another member's silence counts only while we were listening, or after a NATS outage all would be declared dead.
    if (wasSilent) this.#seen.clear();

    let [tries, isNew] = [0, false];
    const { value, share, isMember } = await update(this.#stores.table, KEY, async (stored?: Table) => {
      const table = this.#checked(stored ?? { format: FORMAT, members: {}, owners: Array(partitions).fill(null) });
      isNew = !stored;
      if (++tries > MAX_TRIES_PER_RENEWAL) return { value: undefined, share: 0, isMember: this.#id in table.members };
      return { ...this.#next(table, await this.#deadIn(table), renewal, wasSilent), isMember: true };
    });
    if (value || (isMember && !wasSilent)) this.#renewedAt = began;
    if (!value) return undefined;
    if (isNew)
      this.#log.warn(
        {},
        `NATS has no cluster "${this.#settings.name}", so this begins one. Its budgets and caps start from zero`,
      );
    this.refusals = Object.assign({}, ...Object.values(value.members).map(({ refusals }) => refusals));
    return { share, owned: value.owners.flatMap((owner, partition) => (owner === this.#id ? partition : [])) };
  }

  #next(table: Table, dead: readonly string[], { refusals, released, isLeaving }: Renewal, wasSilent: boolean) {
    const { partitions, lease } = this.#settings;
    const members = Object.fromEntries(Object.entries(table.members).filter(([id]) => !dead.includes(id)));
    members[this.#id] = { lease, returns: (members[this.#id]?.returns ?? 0) + Number(wasSilent), refusals };
    const kept = table.owners.map((owner, partition) =>
      owner === null || !members[owner] || (owner === this.#id && released.has(partition)) ? null : owner,
    );
    if (isLeaving && !kept.includes(this.#id)) delete members[this.#id];

    // The remainder goes to the oldest members, so that a new member moves no more partitions than its own share.
    const ids = Object.keys(members);
    const share = isLeaving ? 0 : Math.ceil((partitions - ids.indexOf(this.#id)) / ids.length);
    let wanted = share - kept.filter((owner) => owner === this.#id).length;
    const owners = kept.map((owner) => (owner === null && wanted-- > 0 ? this.#id : owner));
    return { share, value: { ...table, format: FORMAT, members, owners } satisfies Table };
  }

  async #deadIn({ members }: Table): Promise<string[]> {
    const all = Object.entries(members);
    const own = all.findIndex(([id]) => id === this.#id);
    const watched = [...all.slice(own + 1), ...all.slice(0, Math.max(0, own))].slice(0, WATCHED_MEMBERS);
    const askedAt = this.#clock.now();
    const heartbeats = watched.map(async ([id, { returns }]) => {
      const sign = `${returns} ${await readJson<number>(this.#stores.beats, id)}`;
      const before = this.#seen.get(id);
      return [id, before?.sign === sign ? before : { sign, since: this.#clock.now() }] as const;
    });
    this.#seen = new Map(await Promise.all(heartbeats));
    return watched.flatMap(([id, { lease }]) => (askedAt - (this.#seen.get(id)?.since ?? askedAt) >= lease ? id : []));
  }

  #checked(table: Table): Table {
    const { name, partitions } = this.#settings;
    if (table.format > FORMAT)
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
