import type { ServiceSettings } from '../../config/service-settings.js';
import type { Clock } from '../../lib/clock.js';
import { pause } from '../../lib/pause.js';
import { yieldIfDue } from '../../lib/time-slices.js';
import type { Assembly } from '../assembly/assembly.js';
import type { Uptime } from '../uptime.js';

/** Under ordinary load, a due trace waits a fraction of this for its batch. */
const BEHIND_AFTER_MS = 1000;
const RECHECK_MS = 50;
/** The memory that an open trace takes apart from its spans. */
const OPEN_TRACE_BYTES = 2048;
/** While it is ahead for the budgets, assembly tracks this many times the spans that `limits.span_memory` holds. */
const CHARGE_AHEAD_FACTOR = 16;

interface PaceParts {
  readonly settings: Pick<ServiceSettings, 'limits'>;
  readonly assembly: Assembly;
  readonly buffer: { readonly requestBytes: number };
  readonly hasBudgets: boolean;
  readonly uptime: Uptime;
  readonly clock: Clock;
  watermark(): number;
  /** Resolves when the scheduler has done the work that is due. */
  work(): Promise<void>;
}

/** Keeps assembly a bounded distance ahead of scoring, so that a backlog takes disk and not memory. */
export class Pace {
  readonly #parts: PaceParts;

  constructor(parts: PaceParts) {
    this.#parts = parts;
  }

  /** The time up to which every accepted request is in assembly, and every trace that was due has been closed. */
  get scoredThrough(): number {
    return this.#parts.assembly.dueSince(this.#parts.watermark());
  }

  /** For how many milliseconds scoring is behind. */
  get lag(): number {
    return Math.max(0, this.#parts.uptime.now() - this.scoredThrough);
  }

  /** Whether traces are overdue, and so many are open that scoring them all would take a while. */
  get isBehind(): boolean {
    const { settings, assembly, buffer, watermark } = this.#parts;
    return buffer.requestBytes >= settings.limits.span_memory / 4 && assembly.hasDue(watermark() - BEHIND_AFTER_MS);
  }

  /** Whether assembly can take another request. It always can while no trace is due, or no trace could ever close. */
  get hasRoom(): boolean {
    const { settings, assembly, buffer, hasBudgets, watermark } = this.#parts;
    const { span_memory, max_open_traces } = settings.limits;
    if (assembly.size >= max_open_traces) return !assembly.hasDue(watermark());
    if (!this.isBehind) return true;
    // Only a trace in assembly is charged, so with budgets assembly runs further ahead, at the cost of more reads.
    const isSmall =
      assembly.size * OPEN_TRACE_BYTES < span_memory && buffer.requestBytes < CHARGE_AHEAD_FACTOR * span_memory;
    return hasBudgets && isSmall;
  }

  /** Resolves when assembly has room, or the signal aborts. */
  async room(signal: AbortSignal): Promise<void> {
    await yieldIfDue();
    while (!signal.aborted && !this.hasRoom) {
      const done = new AbortController();
      const abort = () => done.abort();
      signal.addEventListener('abort', abort, { signal: done.signal });
      await Promise.race([this.#parts.work(), pause(this.#parts.clock, RECHECK_MS, done.signal)]).finally(abort);
    }
  }
}
