import type { ServiceSettings } from '../../config/service-settings.js';
import type { History } from '../../history/history.js';
import type { Assembly } from '../assembly/assembly.js';
import type { FinishedTraces } from '../assembly/finished-traces.js';
import type { SpanBuffer } from '../assembly/span-buffer.js';
import type { Charger } from '../budgets/charger.js';
import type { RecentCalls } from '../budgets/recent-calls.js';
import type { Sessions } from '../sessions/sessions.js';
import type { Checkpoints } from './checkpoints.js';
import type { RetryingStore } from './retrying-store.js';

/** Most traces close well within this time, and are never spilled. */
const SPILL_AFTER_MS = 30_000;

interface MaintenanceParts {
  readonly settings: Pick<ServiceSettings, 'assembly'>;
  readonly assembly: Assembly;
  readonly buffer: SpanBuffer;
  readonly finished: FinishedTraces;
  readonly sessions: Sessions;
  readonly charger: Charger;
  readonly recentCalls: RecentCalls;
  readonly history: History;
  readonly store: RetryingStore;
  readonly checkpoints: Checkpoints;
  readonly pace: { readonly scoredThrough: number };
}

/** Spills old requests, deletes what has expired, and moves the checkpoint. Resolves to true if there may be more to do. */
export async function maintain(parts: MaintenanceParts): Promise<boolean> {
  const { settings, buffer, finished, sessions, charger, recentCalls, history, store, checkpoints, pace } = parts;
  const expired = [await sessions.expire(), await charger.expireAccounts()];
  // A trace that only waits for scoring to catch up is not long-lived, and spilling it would slow that down.
  const spillBefore = pace.scoredThrough - Math.max(SPILL_AFTER_MS, 2 * settings.assembly.quiet);
  const spill = await store.retry(() => buffer.spill(spillBefore));
  const start = checkpoints.replayStart(spill.oldestNeeded());
  // A trace must be remembered as finished for as long as a restart could replay its spans.
  const forgotten = await store.retry(() => finished.expire(start.receivedAt, (id) => parts.assembly.isReopened(id)));

  const changes = [spill, ...expired, ...history.maintain(), forgotten, recentCalls.change()];
  if (changes.some(({ writes }) => writes.length > 0) || start.position !== checkpoints.position)
    await checkpoints.commit(changes, start.position);
  await checkpoints.trimLog();
  return expired.some(({ writes }) => writes.length > 0) || (spill.writes.length > 0 && start.receivedAt < spillBefore);
}
