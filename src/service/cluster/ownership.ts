import { messageOf, SetupError } from '../../lib/errors.js';
import { pause } from '../../lib/pause.js';
import type { Partition } from '../partition.js';
import type { Leases } from './leases.js';
import { Tenure, type TenureTerms } from './partition-worker.js';

/** So many renewals in a row may fail before a lease runs out. */
const RENEWALS_A_LEASE = 5;
/** Giving up its partitions frees a replica's disk, so it must not take them straight back. */
const STAND_DOWN_MS = 60_000;

interface OwnershipTerms extends TenureTerms {
  /** Why this replica should leave the scoring to others, if it should. */
  unfitness(): Promise<string | undefined>;
}

/** Keeps this replica's leases, and has a tenure running for each partition that they give it. */
export class Ownership {
  readonly #leases: Leases;
  readonly #lease: number;
  readonly #terms: OwnershipTerms;
  readonly #tenures = new Map<number, Tenure>();
  /** Why each of these could not be opened the last time. */
  readonly #unopened = new Map<number, string>();
  readonly #released = new Set<number>();
  #wake = new AbortController();
  #renewing: Promise<void> | undefined;
  #isLeaving = false;
  #unfit = { why: '', until: -Infinity };
  #fault: string | undefined;
  #announced = '';

  constructor(leases: Leases, lease: number, terms: OwnershipTerms) {
    this.#leases = leases;
    this.#lease = lease;
    this.#terms = terms;
  }

  /** Those that are opening or closing included. */
  get size(): number {
    return this.#tenures.size;
  }

  get working(): Map<number, Partition> {
    return new Map([...this.#tenures].flatMap(([number, { partition }]) => (partition ? [[number, partition]] : [])));
  }

  /** Without a lease it does not know that it agrees with the others on the partitions, or which of them are full. */
  get refusal(): string | undefined {
    return this.#leases.areValid ? undefined : (this.#fault ?? 'this replica is waiting for NATS to renew its lease');
  }

  /** Why it takes no partition, while it does not. */
  get unfitness(): string | undefined {
    return this.#terms.host.clock.now() < this.#unfit.until ? this.#unfit.why : undefined;
  }

  partition(number: number): Partition | undefined {
    return this.#leases.areValid ? this.#tenures.get(number)?.partition : undefined;
  }

  /** Throws if the cluster is not one that this config can join. It takes no partition. */
  async check(): Promise<void> {
    await this.#leases.renew({ refusals: {}, released: this.#released, isLeaving: true }).catch((error) => {
      if (error instanceof SetupError) throw error;
    });
  }

  start(): void {
    this.#renewing = this.#keepRenewing().catch(this.#terms.fail);
  }

  /** Hands every partition over. With NATS away there is nothing to wait for, and the leases run out by themselves. */
  async leave(): Promise<void> {
    this.#isLeaving = true;
    for (const tenure of this.#tenures.values()) tenure.handOver();
    this.#wake.abort();
    await this.#renewing;
    for (const tenure of this.#tenures.values()) tenure.abandon('evalcol is stopping');
    await Promise.all([...this.#tenures.values()].map(({ ended }) => ended));
  }

  async #keepRenewing(): Promise<void> {
    for (;;) {
      this.#wake = new AbortController();
      const isLast = this.#isLeaving && this.#tenures.size === 0;
      await this.#renew();
      if (isLast || (this.#isLeaving && !this.#leases.areValid)) return;
      await pause(this.#terms.host.clock, this.#lease / RENEWALS_A_LEASE, this.#wake.signal);
    }
  }

  async #renew(): Promise<void> {
    const { log, clock } = this.#terms.host;
    const why = await this.#terms.unfitness();
    if (why && !this.unfitness) log.error({}, `This replica is leaving its partitions to the others: ${why}`);
    if (why) this.#unfit = { why, until: clock.now() + STAND_DOWN_MS };
    const isLeaving = this.#isLeaving || this.unfitness !== undefined;
    const released = new Set(this.#released);
    try {
      const lot = await this.#leases.renew({ released, refusals: this.#refusals(), isLeaving });
      if (this.#fault) log.info({}, 'NATS works again');
      this.#fault = undefined;
      if (!lot) return this.#wake.abort();
      for (const number of released) this.#released.delete(number);
      this.#follow(lot.owned, lot.share);
    } catch (error) {
      if (error instanceof SetupError) throw error;
      if (!this.#fault) log.warn({}, `Cannot renew this replica's lease, and will keep trying. ${messageOf(error)}`);
      this.#fault = messageOf(error);
    }
  }

  #refusals(): Record<number, string> {
    const refusals: Record<number, string> = {};
    for (const [number, { partition, refusal }] of this.#tenures) {
      if (partition) this.#unopened.delete(number);
      if (refusal) refusals[number] = refusal;
    }
    return { ...Object.fromEntries(this.#unopened), ...refusals };
  }

  #follow(owned: readonly number[], share: number): void {
    for (const number of this.#unopened.keys()) if (!owned.includes(number)) this.#unopened.delete(number);
    for (const [number, tenure] of this.#tenures)
      if (!owned.includes(number)) tenure.abandon('its lease has gone to another replica');

    const kept = owned.filter((number) => !this.#released.has(number) && !this.#tenures.get(number)?.isLeaving);
    for (const number of kept.splice(this.#isLeaving ? 0 : share)) {
      if (this.#tenures.has(number)) this.#tenures.get(number)?.handOver();
      else this.#release(number);
    }
    for (const number of kept) if (!this.#tenures.has(number)) this.#take(number);

    if (kept.join() === this.#announced) return;
    this.#announced = kept.join();
    this.#terms.host.log.info({ partitions: kept }, `This replica has ${kept.length} partition(s)`);
  }

  #take(number: number): void {
    const tenure = new Tenure(number, this.#terms);
    this.#tenures.set(number, tenure);
    void tenure.ended.then((fault) => {
      this.#tenures.delete(number);
      if (fault) {
        this.#unopened.set(number, fault);
        this.#terms.link.warn('unopened', `${fault}. It will be tried again`);
      }
      if (tenure.isLeaving || this.#isLeaving) this.#release(number);
    });
  }

  #release(number: number): void {
    this.#released.add(number);
    this.#wake.abort();
  }
}
