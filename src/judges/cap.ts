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

/** One process's part of a ledger. It is set and never added to, so a write that is repeated changes nothing. */
interface Share {
  readonly settled: number;
  readonly reserved: number;
  /** After this date its reservations will never be settled, and are not waited for. */
  readonly until: number;
}

/** As stored. What is reserved counts as spent, so a crash can only leave too little of the cap, never too much. */
interface Ledger {
  readonly windowStart: number;
  readonly nanodollars: number;
  readonly shares?: Readonly<Record<string, Share>>;
}

/** Settles a reservation at what the call really cost. Call it once. */
export type Settle = (nanodollars: number) => Promise<void>;

const LOOK_AGAIN_MS = 250;
/** Beyond a call's timeout, for clocks that differ. */
const SETTLING_MS = 10_000;
const KEEP_SHARE_MS = 3_600_000;

const keyOf = (judge: string) => `cap/${encodeURIComponent(judge)}`;

function forAnyNumber(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** A clock that is set back does not open an earlier window again. */
function inWindowOf(now: number, { window }: CapSettings, stored: Ledger | undefined): Ledger {
  const { start } = windowAt(now, window);
  return stored && stored.windowStart >= start ? stored : { windowStart: start, nanodollars: 0 };
}

/** How much of a cap is used in the present window, with the worst case of the calls under way. */
export async function capStanding(judge: string, settings: CapSettings, state: SharedState, now: number) {
  const { windowStart, nanodollars } = inWindowOf(now, settings, await readJson(state, keyOf(judge)));
  const { end } = windowAt(windowStart, settings.window);
  return { limit_usd: settings.limit_usd, spent_usd: nanodollars / 1e9, resets_at: end === Infinity ? null : end };
}

/** A judge's hard limit: the worst case of each call is stored before the call is made, by whichever process makes it. */
export class Cap {
  readonly #id = randomUUID();
  readonly #key: string;
  readonly #settings: CapSettings;
  readonly #timeout: number;
  readonly #state: SharedState;
  readonly #clock: Clock;
  readonly #stopping: AbortSignal;
  readonly #inTurn = pLimit(1);
  /** This process's figures, and their sum as it was last stored. */
  #own = { windowStart: 0, settled: 0, reserved: 0, stored: 0 };
  /** Aborts when one of this process's calls is settled, or it stops. */
  #settling = forAnyNumber();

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

  /** Why a call of this worst case cannot be made, even if no other call is under way. */
  refusal(worst: number): Promise<string | undefined> {
    return this.#use(async () => {
      const ledger = this.#withOwn(await readJson(this.#state, this.#key), 0);
      return this.#refusal(ledger, this.#settledIn(ledger), worst);
    });
  }

  /** Waits while only other calls' reservations stand in the way. Gives the reason if the call cannot be made. */
  async reserve(worst: number): Promise<Settle | string> {
    while (!this.#stopping.aborted) {
      const { signal } = this.#settling;
      const outcome = await this.#use(() => this.#tryToReserve(worst));
      if (outcome) return outcome;
      await pause(this.#clock, LOOK_AGAIN_MS, signal);
    }
    throw new Error('evalcol is stopping');
  }

  async #tryToReserve(worst: number): Promise<Settle | string | undefined> {
    const { isGranted, refusal } = await this.#store((stored) => {
      const before = this.#withOwn(stored, 0);
      const isGranted = this.#refusal(before, before.nanodollars, worst) === undefined;
      const refusal = this.#refusal(before, this.#settledIn(before), worst);
      // A reservation that was written without our knowing it is taken back.
      const isChanged = isGranted || before.nanodollars < (stored?.nanodollars ?? 0);
      return { isGranted, refusal, value: isChanged ? this.#withOwn(stored, isGranted ? worst : 0) : undefined };
    });
    if (!isGranted) return refusal;
    // A call belongs to the window in which it began, whose figures these stay.
    const own = this.#own;
    own.reserved += worst;
    return async (nanodollars) => {
      own.reserved -= worst;
      own.settled += nanodollars;
      // If this fails, the larger figure stands.
      await this.#use(() => this.#store((stored) => ({ value: this.#withOwn(stored, 0) }))).catch(() => {});
      this.#settling.abort();
      this.#settling = forAnyNumber();
    };
  }

  #use<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#inTurn(() => retryWhileUnavailable(this.#clock, this.#stopping, work));
  }

  async #store<Outcome extends { readonly value: Ledger | undefined }>(change: (stored?: Ledger) => Outcome) {
    const outcome = await update<Ledger, Outcome>(this.#state, this.#key, change);
    const share = outcome.value?.shares?.[this.#id];
    if (share) this.#own.stored = share.settled + share.reserved;
    return outcome;
  }

  /** The ledger of the present window, with this process's share brought up to date and `more` reserved. */
  #withOwn(stored: Ledger | undefined, more: number): Ledger {
    const now = this.#clock.date();
    const present = inWindowOf(Math.max(now, this.#own.windowStart), this.#settings, stored);
    const { windowStart, nanodollars, shares = {} } = present;
    if (windowStart !== this.#own.windowStart) this.#own = { windowStart, settled: 0, reserved: 0, stored: 0 };
    const { settled, reserved } = this.#own;
    const was = shares[this.#id];
    const until = this.#state.isShared ? now + this.#timeout + SETTLING_MS : 0;
    const recent = Object.entries(shares).filter(([, share]) => share.until > now - KEEP_SHARE_MS);
    return {
      windowStart,
      nanodollars: nanodollars - (was ? was.settled + was.reserved : this.#own.stored) + settled + reserved + more,
      shares: { ...Object.fromEntries(recent), [this.#id]: { settled, reserved: reserved + more, until } },
    };
  }

  #settledIn({ nanodollars, shares = {} }: Ledger): number {
    const living = Object.entries(shares).filter(([id, { until }]) => id === this.#id || until > this.#clock.date());
    return living.reduce((left, [, { reserved }]) => left - reserved, nanodollars);
  }

  #refusal({ windowStart }: Ledger, spent: number, worst: number): string | undefined {
    const { limit_usd, window: length, pace } = this.#settings;
    const { start, end } = windowAt(windowStart, length);
    const limit = Math.round(limit_usd * 1e9);
    const cap = `the judge's cap of ${dollars(limit_usd)}${length === undefined ? '' : ` for each ${formatDuration(length)}`}`;
    if (worst > limit) return `this call could cost ${dollars(worst / 1e9)}, which is more than ${cap}`;
    if (spent + worst > limit) return `${cap} is reached`;
    const isAhead = pace && spent > (limit * Math.max(0, this.#clock.date() - start)) / (end - start);
    return isAhead ? `spending is ahead of the pace of ${cap}` : undefined;
  }
}
