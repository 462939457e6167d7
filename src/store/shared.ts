import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../lib/clock.js';
import { pause } from '../lib/pause.js';
import { fromJson, type State } from './state.js';

const RETRY_AFTER_MS = 500;
const LONGEST_BACKOFF_MS = 200;

/** Keys that are changed one at a time, which is all that processes can share. Any `State` will do for one alone. */
export interface SharedState extends Pick<State, 'get' | 'compareAndSwap'> {
  /** Whether other living processes use it. */
  readonly isShared?: boolean;
}

/** A store cannot be used just now. A write that ends so may have been made all the same. */
export class Unavailable extends Error {}

export async function readJson<Value>(state: SharedState, key: string): Promise<Value | undefined> {
  const [stored] = await state.get([key]);
  return stored && fromJson<Value>(stored);
}

/** Stores the `value` that `change` gives, unless it gives none. `change` is called again if a rival wrote first. */
export async function update<Value, Outcome extends { readonly value?: Value | undefined }>(
  state: SharedState,
  key: string,
  change: (stored: Value | undefined) => Outcome | Promise<Outcome>,
): Promise<Outcome> {
  for (let losses = 1; ; losses++) {
    const [stored] = await state.get([key]);
    const outcome = await change(stored && fromJson<Value>(stored));
    if (outcome.value === undefined) return outcome;
    const value = Buffer.from(JSON.stringify(outcome.value));
    if (stored?.equals(value) || (await state.compareAndSwap(key, stored, value))) return outcome;
    // At random, or rivals would keep meeting.
    if (state.isShared) await sleep(Math.random() * Math.min(2 ** losses, LONGEST_BACKOFF_MS));
  }
}

/** Waits out a store that is unavailable, until the signal aborts. */
export async function retryWhileUnavailable<Result>(
  clock: Clock,
  signal: AbortSignal,
  use: () => Promise<Result>,
): Promise<Result> {
  for (;;) {
    try {
      return await use();
    } catch (error) {
      if (!(error instanceof Unavailable) || signal.aborted) throw error;
      await pause(clock, RETRY_AFTER_MS, signal);
    }
  }
}
