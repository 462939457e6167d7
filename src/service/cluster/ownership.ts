import { messageOf, SetupError } from '../../lib/errors.js';
import { pause } from '../../lib/pause.js';
import type { Partition } from '../partition.js';
import type { Leases } from './leases.js';
import { PartitionWorker, type WorkerOptions } from './partition-worker.js';

/** A lease is renewed this many times in its duration, so that it survives a few failed renewals. */
const RENEWALS_PER_LEASE = 5;
/** Giving up its partitions frees a replica's disk, so it must wait this long before it takes any back. */
const STAND_DOWN_MS = 60_000;

interface OwnershipOptions extends WorkerOptions {
  /** Why this replica should leave the scoring to others, if it should. */
  standDownReason(): Promise<string | undefined>;
}

/** Renews this replica's leases, and runs a worker for each partition that it owns. */
export class Ownership {
  readonly #leases: Leases;
  readonly #lease: number;
  readonly #options: OwnershipOptions;
  readonly #workers = new Map<number, PartitionWorker>();
  /** The partitions that failed to open, each with the reason. */
  readonly #unopened = new Map<number, string>();
  readonly #released = new Set<number>();
  #wake = new AbortController();
  #renewing: Promise<void> | undefined;
  #isLeaving = false;
  #standDown = { why: '', until: -Infinity };
  #error: string | undefined;
  #announced = '';

  constructor(leases: Leases, lease: number, options: OwnershipOptions) {
    this.#leases = leases;
    this.#lease = lease;
    this.#options = options;
  }

  /** How many partitions this replica has, including those that are opening or closing. */
  get size(): number {
    return this.#workers.size;
  }

  get working(): Map<number, Partition> {
    return new Map([...this.#workers].flatMap(([number, { partition }]) => (partition ? [[number, partition]] : [])));
  }

  /** A replica with no lease refuses requests, because it cannot know how many partitions there are or which are full. */
  get refusal(): string | undefined {
    return this.#leases.areValid ? undefined : (this.#error ?? 'this replica is waiting for NATS to renew its lease');
  }

  /** Why this replica takes no partition, while it is standing down. */
  get standDownReason(): string | undefined {
    return this.#options.host.clock.now() < this.#standDown.until ? this.#standDown.why : undefined;
  }

  partition(number: number): Partition | undefined {
    return this.#leases.areValid ? this.#workers.get(number)?.partition : undefined;
  }

  /** Throws if the cluster is not one that this config can join. It takes no partition. */
  async check(): Promise<void> {
    await this.#leases.renew({ refusals: {}, released: this.#released, isLeaving: true }).catch((error) => {
      if (error instanceof SetupError) throw error;
    });
  }

  start(): void {
    this.#renewing = this.#keepRenewing().catch(this.#options.fail);
  }

  /** Hands every partition over. If NATS is unreachable it does not wait, and the leases expire by themselves. */
  async leave(): Promise<void> {
    this.#isLeaving = true;
    for (const worker of this.#workers.values()) worker.handOver();
    this.#wake.abort();
    await this.#renewing;
    for (const worker of this.#workers.values()) worker.abandon('evalcol is stopping');
    await Promise.all([...this.#workers.values()].map(({ ended }) => ended));
  }

  async #keepRenewing(): Promise<void> {
    for (;;) {
      this.#wake = new AbortController();
      const isLast = this.#isLeaving && this.#workers.size === 0;
      await this.#renew();
      if (isLast || (this.#isLeaving && !this.#leases.areValid)) return;
      await pause(this.#options.host.clock, this.#lease / RENEWALS_PER_LEASE, this.#wake.signal);
    }
  }

  async #renew(): Promise<void> {
    const { log, clock } = this.#options.host;
    const why = await this.#options.standDownReason();
    if (why && !this.standDownReason) log.error({}, `This replica is leaving its partitions to the others: ${why}`);
    if (why) this.#standDown = { why, until: clock.now() + STAND_DOWN_MS };
    const isLeaving = this.#isLeaving || this.standDownReason !== undefined;
    const released = new Set(this.#released);
    try {
      const assignment = await this.#leases.renew({ released, refusals: this.#refusals(), isLeaving });
      if (this.#error) log.info({}, 'NATS works again');
      this.#error = undefined;
      if (!assignment) return this.#wake.abort();
      for (const number of released) this.#released.delete(number);
      this.#applyAssignment(assignment.owned, assignment.share);
    } catch (error) {
      if (error instanceof SetupError) throw error;
      if (!this.#error) log.warn({}, `Cannot renew this replica's lease, and will keep trying. ${messageOf(error)}`);
      this.#error = messageOf(error);
    }
  }

  #refusals(): Record<number, string> {
    const refusals: Record<number, string> = {};
    for (const [number, { partition, refusal }] of this.#workers) {
      if (partition) this.#unopened.delete(number);
      if (refusal) refusals[number] = refusal;
    }
    return { ...Object.fromEntries(this.#unopened), ...refusals };
  }

  #applyAssignment(owned: readonly number[], share: number): void {
    for (const number of this.#unopened.keys()) if (!owned.includes(number)) this.#unopened.delete(number);
    for (const [number, worker] of this.#workers)
      if (!owned.includes(number)) worker.abandon('its lease has gone to another replica');

    const kept = owned.filter((number) => !this.#released.has(number) && !this.#workers.get(number)?.isLeaving);
    for (const number of kept.splice(this.#isLeaving ? 0 : share)) {
      if (this.#workers.has(number)) this.#workers.get(number)?.handOver();
      else this.#release(number);
    }
    for (const number of kept) if (!this.#workers.has(number)) this.#take(number);

    if (kept.join() === this.#announced) return;
    this.#announced = kept.join();
    this.#options.host.log.info({ partitions: kept }, `This replica has ${kept.length} partition(s)`);
  }

  #take(number: number): void {
    const worker = new PartitionWorker(number, this.#options);
    this.#workers.set(number, worker);
    void worker.ended.then((error) => {
      this.#workers.delete(number);
      if (error) {
        this.#unopened.set(number, error);
        this.#options.link.warn('unopened', `${error}. It will be tried again`);
      }
      if (worker.isLeaving || this.#isLeaving) this.#release(number);
    });
  }

  #release(number: number): void {
    this.#released.add(number);
    this.#wake.abort();
  }
}
