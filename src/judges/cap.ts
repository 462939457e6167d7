import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { dollars, formatDuration } from '../component/settings.js';
import type { Clock } from '../lib/clock.js';
import { pause } from '../lib/pause.js';
import { windowAt } from '../model/window.js';
import { readJson, retryWhileUnavailable, type SharedState, update } from '../store/shared.js';
import type { JudgeSettings } from './settings.js';

type CapSettings = NonNullable<JudgeSettings['cap']>;

/** One process's part of a ledger. A process overwrites its share and never adds to it, so writes are idempotent. */
interface Share {
  readonly settled: number;
  readonly reserved: number;
  /** After this date the process is presumed dead, and others stop waiting for its reservations to settle. */
  readonly until: number;
}

/** The stored record. Reserved money counts as spent, so a crash can waste some of the cap but never exceed it. */
interface Ledger {
  readonly windowStart: number;
  readonly nanodollars: number;
  /** Set if damage to storage lost the total. The cap then counts as used up, for the rest of the window. */
  readonly isLost?: true;
  readonly shares?: Readonly<Record<string, Share>>;
}

/** Settles a reservation at what the call really cost. Call it once. */
export type Settle = (nanodollars: number) => Promise<void>;

const POLL_MS = 250;
/** Added to a call's timeout, to allow for clock skew between processes. */
const CLOCK_SKEW_MS = 10_000;
const KEEP_SHARE_MS = 3_600_000;

const keyOf = (judge: string) => `cap/${encodeURIComponent(judge)}`;

function sharedAbortController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** Returns the current window's ledger. A clock that is set back does not reopen an earlier window. */
function inWindowOf(now: number, { window }: CapSettings, stored: Ledger | undefined): Ledger {
  const { start } = windowAt(now, window);
  return stored && stored.windowStart >= start ? stored : { windowStart: start, nanodollars: 0 };
}

/** Returns how much of a cap is used in the current window. Calls in flight count at their worst-case cost. */
export async function capBalance(judge: string, settings: CapSettings, state: SharedState, now: number) {
  const { windowStart, nanodollars, isLost } = inWindowOf(now, settings, await readJson(state, keyOf(judge)));
  const { end } = windowAt(windowStart, settings.window);
  const spent_usd = isLost ? settings.limit_usd : nanodollars / 1e9;
  return { limit_usd: settings.limit_usd, spent_usd, resets_at: end === Infinity ? null : end };
}

/** A judge's hard spending limit, shared by all processes. Each call's worst-case cost is reserved before the call. */
export class Cap {
  readonly #id = randomUUID();
  readonly #key: string;
  readonly #settings: CapSettings;
  readonly #timeout: number;
  readonly #state: SharedState;
  readonly #clock: Clock;
  readonly #stopping: AbortSignal;
  readonly #oneAtATime = pLimit(1);
  /** This process's amounts in the current window. `stored` is their sum at the last write. */
  #own = { windowStart: 0, settled: 0, reserved: 0, stored: 0 };
  /** Aborts to wake the calls that are waiting, when one of this process's calls settles or the process stops. */
  #settling = sharedAbortController();

  constructor(
    judge: string,
    { cap, timeout }: { readonly cap: CapSettings; readonly timeout: number },
    state: SharedState,
    clock: Clock,
    stopping: AbortSignal,
  ) {
    this.#key = keyOf(judge);
    this.#settings = cap;
    this.#timeout = timeout;
    this.#state = state;
    this.#clock = clock;
    this.#stopping = stopping;
    stopping.addEventListener('abort', () => this.#settling.abort());
  }

  /** Returns the reason if a call of this worst-case cost would be refused even with no other call in flight. */
  refusal(worst: number): Promise<string | undefined> {
    return this.#use(async () => {
      const ledger = this.#withOwn(await readJson(this.#state, this.#key), 0);
      return this.#refusal(ledger, this.#settledIn(ledger), worst);
    });
  }

  /** Reserves `worst`, waiting if only other reservations are in the way. Returns the reason if the cap refuses. */
  async reserve(worst: number): Promise<Settle | string> {
    while (!this.#stopping.aborted) {
      const { signal } = this.#settling;
      const outcome = await this.#use(() => this.#tryToReserve(worst));
      if (outcome) return outcome;
      await pause(this.#clock, POLL_MS, signal);
    }
    throw new Error('evalcol is stopping');
  }

  async #tryToReserve(worst: number): Promise<Settle | string | undefined> {
    const { isGranted, refusal } = await this.#store((stored) => {
      const before = this.#withOwn(stored, 0);
      const isGranted = this.#refusal(before, before.nanodollars, worst) === undefined;
      const refusal = this.#refusal(before, this.#settledIn(before), worst);
      // An earlier write may have succeeded although it reported an error. Writing again removes its reservation.
      const isChanged = isGranted || before.nanodollars < (stored?.nanodollars ?? 0);
      return { isGranted, refusal, value: isChanged ? this.#withOwn(stored, isGranted ? worst : 0) : undefined };
    });
    if (!isGranted) return refusal;
    // A call is charged to the window in which it began, even if `#own` has moved on by the time it settles.
    const own = this.#own;
    own.reserved += worst;
    return async (nanodollars) => {
      own.reserved -= worst;
      own.settled += nanodollars;
      // If this write fails, the ledger keeps the worst-case cost, which is the safe error.
      await this.#use(() => this.#store((stored) => ({ value: this.#withOwn(stored, 0) }))).catch(() => {});
      this.#settling.abort();
      this.#settling = sharedAbortController();
    };
  }

  #use<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#oneAtATime(() => retryWhileUnavailable(this.#clock, this.#stopping, work));
  }

  async #store<Outcome extends { readonly value: Ledger | undefined }>(change: (stored?: Ledger) => Outcome) {
    const outcome = await update<Ledger, Outcome>(this.#state, this.#key, change);
    const share = outcome.value?.shares?.[this.#id];
    if (share) this.#own.stored = share.settled + share.reserved;
    return outcome;
  }

  /** Returns the current window's ledger, with this process's share brought up to date and `more` reserved. */
  #withOwn(stored: Ledger | undefined, more: number): Ledger {
    const now = this.#clock.date();
    const present = inWindowOf(Math.max(now, this.#own.windowStart), this.#settings, stored);
    const { windowStart, nanodollars, shares = {} } = present;
    if (windowStart !== this.#own.windowStart) this.#own = { windowStart, settled: 0, reserved: 0, stored: 0 };
    const { settled, reserved } = this.#own;
    const was = shares[this.#id];
    const until = this.#state.isShared ? now + this.#timeout + CLOCK_SKEW_MS : 0;
    const recent = Object.entries(shares).filter(([, share]) => share.until > now - KEEP_SHARE_MS);
    return {
      ...present,
      nanodollars: nanodollars - (was ? was.settled + was.reserved : this.#own.stored) + settled + reserved + more,
      shares: { ...Object.fromEntries(recent), [this.#id]: { settled, reserved: reserved + more, until } },
    };
  }

  #settledIn({ nanodollars, shares = {} }: Ledger): number {
    const liveShares = Object.entries(shares).filter(
      ([id, { until }]) => id === this.#id || until > this.#clock.date(),
    );
    return liveShares.reduce((left, [, { reserved }]) => left - reserved, nanodollars);
  }

  #refusal({ windowStart, isLost }: Ledger, spent: number, worst: number): string | undefined {
    const { limit_usd, window: length, pace } = this.#settings;
    const { start, end } = windowAt(windowStart, length);
    const limit = Math.round(limit_usd * 1e9);
    const cap = `the judge's cap of ${dollars(limit_usd)}${length === undefined ? '' : ` for each ${formatDuration(length)}`}`;
    if (isLost) return `${cap} counts as reached, since its stored total was damaged`;
    if (worst > limit) return `this call could cost ${dollars(worst / 1e9)}, which is more than ${cap}`;
    if (spent + worst > limit) return `${cap} is reached`;
    const isAhead = pace && spent > (limit * Math.max(0, this.#clock.date() - start)) / (end - start);
    return isAhead ? `spending is ahead of the pace of ${cap}` : undefined;
  }
}
