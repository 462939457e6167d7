import { pause } from '../../lib/pause.js';
import { Unavailable } from '../../store/shared.js';
import type { Workspace } from '../workspace.js';
import type { Admission } from './admission.js';
import type { IntakeDesk } from './ingester.js';

/** Traces fall due only when a look has ended, so this also sets how many share a commit. */
const LOOK_EVERY_MS = 250;
const REFUSE_AT_LAG_MS = 10_000;

/** Keeps assembly up with an intake log that other processes append to. */
export class Follower {
  readonly #space: Workspace;
  readonly #intake: IntakeDesk;
  readonly #admission: Admission;
  readonly #stopping = new AbortController();
  #following: Promise<void> | undefined;
  /** Why the last look failed, if it did. */
  #fault: string | undefined;

  constructor(space: Workspace, intake: IntakeDesk, admission: Admission) {
    this.#space = space;
    this.#intake = intake;
    this.#admission = admission;
  }

  /** Why no more should be appended. The number of open traces is no reason, since that would keep their roots out too. */
  refusal(): string | undefined {
    const { uptime } = this.#space;
    if (uptime.now() - this.#intake.heardUntil() < REFUSE_AT_LAG_MS) return undefined;
    return this.#fault ?? 'spans are arriving faster than they can be read. Add a replica';
  }

  start(fail: (error: unknown) => void): void {
    this.#following = this.#follow().catch(fail);
  }

  async stop(): Promise<void> {
    this.#stopping.abort(new Unavailable('evalcol is stopping'));
    await this.#following;
  }

  async #follow(): Promise<void> {
    const { assembly, uptime, host } = this.#space;
    const { signal } = this.#stopping;
    const pace = () => this.#admission.pace().then(() => signal.throwIfAborted());
    while (!signal.aborted) {
      // What could not be read could not be written either, and its senders will try again.
      if (this.#fault) assembly.restartWaits(uptime.now());
      try {
        await this.#intake.catchUp(pace);
        this.#fault = undefined;
      } catch (error) {
        if (!(error instanceof Unavailable)) throw error;
        this.#fault = error.message;
      }
      await pause(host.clock, LOOK_EVERY_MS, signal);
    }
  }
}
