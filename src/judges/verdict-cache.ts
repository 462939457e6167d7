import type { Judgement } from '../component/judge.js';
import { readJson, type SharedState, update } from '../store/shared.js';

/** A request's hash picks its slot, and a newer verdict overwrites the slot. So the cache is bounded without eviction. */
const SLOTS = 2 ** 17;

interface Slot extends Judgement {
  readonly request: string;
  readonly time: number;
}

const slotOf = (request: string) => `verdict/${Number.parseInt(request.slice(0, 8), 16) % SLOTS}`;

/** Returns the judgement for the request with this hex hash, if one was cached at `since` or later. */
export async function cachedJudgement(
  state: SharedState,
  request: string,
  since: number,
): Promise<Judgement | undefined> {
  const slot = await readJson<Slot>(state, slotOf(request));
  return slot?.request === request && slot.time >= since ? { value: slot.value, reasoning: slot.reasoning } : undefined;
}

export async function cacheJudgement(
  state: SharedState,
  request: string,
  time: number,
  judgement: Judgement,
): Promise<void> {
  const slot: Slot = { request, time, value: judgement.value, reasoning: judgement.reasoning };
  await update(state, slotOf(request), () => ({ value: slot }));
}
