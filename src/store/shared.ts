import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '../lib/backoff.js';
import type { Clock } from '../lib/clock.js';
import { stringifyJson } from '../lib/exact-json.js';
import { pause } from '../lib/pause.js';
import { fromJson, type State } from './state.js';

const RETRY_AFTER_MS = 500;
const CONFLICT_BACKOFF = { initial: 2, max: 200 };

/** A key-value store that several processes can share, changed by compare-and-swap. A lone process uses its `State`. */
export interface SharedState extends Pick<State, 'get'> {
  /** Sets the key only if it still holds `expected`, or is still absent. */
  compareAndSwap(key: string, expected: Buffer | undefined, value: Buffer): Promise<boolean>;
  /** Whether other running processes use the store. */
  readonly isShared?: boolean;
}

/** A store cannot be used just now. A write that fails with this error may still have been made. */
export class Unavailable extends Error {}

export async function readJson<Value>(state: Pick<State, 'get'>, key: string): Promise<Value | undefined> {
  const [stored] = await state.get([key]);
  return stored && fromJson<Value>(stored);
}

/** Updates a key by compare-and-swap to the `value` that `change` returns, if any. On a conflict, `change` runs again. */
export async function update<Value, Outcome extends { readonly value?: Value | undefined }>(
  state: SharedState,
  key: string,
  change: (stored: Value | undefined) => Outcome | Promise<Outcome>,
): Promise<Outcome> {
  for (let conflicts = 1; ; conflicts++) {
    const [stored] = await state.get([key]);
    const outcome = await change(stored && fromJson<Value>(stored));
    if (outcome.value === undefined) return outcome;
    const value = Buffer.from(stringifyJson(outcome.value));
    if (stored?.equals(value) || (await state.compareAndSwap(key, stored, value))) return outcome;
    if (state.isShared) await sleep(backoff(conflicts, CONFLICT_BACKOFF));
  }
}

/** Retries `use` for as long as its store is unavailable, or until the signal aborts. */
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
