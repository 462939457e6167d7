import { type Claims, localClaims, type SettledClaim } from '../../budgets/claims.js';
import type { Host } from '../../component/host.js';
import { CallIndex } from '../../model/call-index.js';
import type { CallRecord } from '../../model/call-record.js';
import { type Change, fromJson, putJson, type State, sortable, type Write } from '../../store/state.js';
import type { Uptime } from '../uptime.js';

const CALLS = 'calls/';
/** One of a call's traces may stay open much longer than the other. */
export const REMEMBER_CALLS_MS = 3_600_000;
const MAX_CALLS = 50_000;
/** The name of the sum that is the spend by model. A budget's sum has the budget's name, which is never empty. */
const SPEND = '';

/** The records of one commit. */
interface Page {
  readonly time: number;
  readonly calls: readonly SettledClaim[];
}

/**
 * The calls that a partition has counted lately, so that one which another trace repeats is not counted again. They
 * are looked up in memory. Each commit stores its own as one page, and a restart reads the pages back.
 */
export class RecentCalls {
  readonly claims: Claims;
  readonly #state: Pick<State, 'scan'>;
  readonly #uptime: Uptime;
  readonly #host: Host;
  readonly #index = new CallIndex<SettledClaim>();
  /** Oldest first. */
  readonly #pages: { readonly key: string; readonly time: number; readonly size: number }[] = [];
  #unstored: SettledClaim[] = [];
  #storedCalls = 0;
  #nextPage = 0;

  constructor(state: Pick<State, 'scan'>, uptime: Uptime, host: Host) {
    this.#state = state;
    this.#uptime = uptime;
    this.#host = host;
    this.claims = localClaims(this.#index, (settled) => {
      this.#index.put(settled, uptime.now());
      this.#unstored.push(settled);
    });
  }

  async recover(): Promise<void> {
    for await (const { key, value } of this.#state.scan(CALLS)) {
      const { time, calls } = fromJson<Page>(value);
      for (const each of calls) {
        if (each.sum === SPEND) this.#index.add(each, time);
        else this.#index.put(each, time);
      }
      this.#notePage(key, time, calls.length);
      this.#nextPage = Number(key.slice(CALLS.length)) + 1;
    }
  }

  /** Adds finished traces' calls to the spend. Returns the records to leave out, or to take back if counted before. */
  surplusOf(calls: readonly CallRecord[]): CallRecord[] {
    const now = this.#uptime.now();
    const surpluses: CallRecord[] = [];
    let unchecked = 0;
    for (const call of calls) {
      const { entry, surplus } = this.#index.count(SPEND, call, now);
      if (entry) this.#unstored.push(entry);
      else if (call.process !== undefined) unchecked++;
      if (surplus) surpluses.push(surplus);
    }
    this.#count('duplicate', surpluses.length);
    this.#count('forgotten', unchecked);
    return surpluses;
  }

  /** Stores the calls added since the last change, and forgets old ones. It must be committed with what counted them. */
  change(): Change {
    const time = this.#uptime.now();
    const writes: Write[] = [];
    if (this.#unstored.length > 0) {
      const key = CALLS + sortable(this.#nextPage++);
      writes.push(putJson(key, { time, calls: this.#unstored } satisfies Page));
      this.#notePage(key, time, this.#unstored.length);
      this.#unstored = [];
    }
    this.#count('forgotten', this.#index.forget(time - REMEMBER_CALLS_MS, MAX_CALLS));
    let expired = 0;
    for (const { key, time: written, size } of this.#pages) {
      if (written >= time - REMEMBER_CALLS_MS && this.#storedCalls - size < MAX_CALLS) break;
      this.#storedCalls -= size;
      writes.push({ key });
      expired++;
    }
    this.#pages.splice(0, expired);
    return { writes };
  }

  #notePage(key: string, time: number, size: number): void {
    this.#pages.push({ key, time, size });
    this.#storedCalls += size;
  }

  #count(outcome: string, calls: number): void {
    if (calls > 0) this.#host.counters.add('call_records', { outcome }, calls);
  }
}
