export interface BackoffPolicy {
  /** The wait after the first failure, in milliseconds. */
  readonly initial: number;
  /** The wait doubles with each failure, up to this. */
  readonly max: number;
}

/** The most that we wait because a server's `Retry-After` header asks for it, where a person is waiting too. */
export const MAX_INTERACTIVE_WAIT_MS = 5 * 60_000;

/**
 * Milliseconds to wait after `failures` failures in a row. Jitter takes up to half off, so that clients which failed
 * together do not all retry together.
 */
export function backoff(failures: number, { initial, max }: BackoffPolicy): number {
  return Math.round(Math.min(initial * 2 ** (failures - 1), max) * (1 - Math.random() / 2));
}
