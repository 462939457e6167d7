import type { Judgement } from '../component/judge.js';
import { readJson, type SharedState, update } from '../store/shared.js';

/** A request's hash picks its slot, and a newer verdict takes the slot over. That bounds the table with no upkeep. */
const SLOTS = 2 ** 17;

interface Slot extends Judgement {
  readonly request: string;
  readonly time: number;
}

const slotOf = (request: string) => `verdict/${Number.parseInt(request.slice(0, 8), 16) % SLOTS}`;

/** The ruling for the request with this hex hash, if one was given at `since` or later. */
export async function cachedRuling(state: SharedState, request: string, since: number): Promise<Judgement | undefined> {
  const slot = await readJson<Slot>(state, slotOf(request));
  return slot?.request === request && slot.time >= since ? { value: slot.value, reasoning: slot.reasoning } : undefined;
}

export async function cacheRuling(state: SharedState, request: string, time: number, ruling: Judgement): Promise<void> {
  const slot: Slot = { request, time, value: ruling.value, reasoning: ruling.reasoning };
  await update(state, slotOf(request), () => ({ value: slot }));
}
