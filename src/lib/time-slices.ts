/** How long work may keep the event loop before probes and requests get a turn. */
const SLICE_MS = 10;

let yieldedAt = 0;

/**
 * Gives the event loop a turn if it has not had one from here lately. An `await` alone does not do that. The time is the
 * machine's and not a `Clock`'s, because it measures work done and changes no result.
 */
export async function yieldIfDue(): Promise<void> {
  if (performance.now() - yieldedAt < SLICE_MS) return;
  await new Promise(setImmediate);
  yieldedAt = performance.now();
}
