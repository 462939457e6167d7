import type { Judgement } from '../component/judge.js';
import type { Clock } from '../lib/clock.js';
import { readJson, retryWhileUnavailable, type SharedState, update } from '../store/shared.js';

/** A request's hash picks its slot, and a newer verdict overwrites the slot. So the cache is bounded without eviction. */
const SLOTS = 2 ** 17;

interface Slot extends Judgement {
  readonly request: string;
  readonly time: number;
}

const slotOf = (request: string) => `verdict/${Number.parseInt(request.slice(0, 8), 16) % SLOTS}`;

/** Caches judgements by the hex hash of their request. */
export function verdictCache(state: SharedState, clock: Clock, stopping: AbortSignal) {
  return {
    async get(request: string, maxAge: number): Promise<Judgement | undefined> {
      const slot = await retryWhileUnavailable(clock, stopping, () => readJson<Slot>(state, slotOf(request)));
      return slot?.request === request && slot.time >= clock.date() - maxAge ? slot : undefined;
    },
    /** A failed write is ignored, because it costs only a repeated call. */
    async put(request: string, judgement: Judgement): Promise<void> {
      const slot: Slot = { request, time: clock.date(), ...judgement };
      await update(state, slotOf(request), () => ({ value: slot })).catch(() => {});
    },
  };
}
