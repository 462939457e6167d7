import type { Host } from '../../component/host.js';
import { messageOf } from '../../lib/errors.js';
import { pause } from '../../lib/pause.js';
import type { Change, State } from '../../store/state.js';

const RETRY_AFTER_MS = 1000;

/** Uses the store until it works. Senders get 503 meanwhile, and nothing is lost. */
export class Committer {
  readonly #state: State;
  readonly #host: Host;
  readonly #stopping = new AbortController();
  /** Why the store cannot be used, while it cannot. */
  fault: string | undefined;

  constructor(state: State, host: Host) {
    this.#state = state;
    this.#host = host;
  }

  /** All of the changes or none. */
  async commit(changes: readonly Change[]): Promise<void> {
    const writes = changes.flatMap((change) => change.writes);
    await this.persist(() => this.#state.commit(writes));
    for (const change of changes) change.apply();
  }

  async persist<Result>(use: () => Promise<Result>): Promise<Result> {
    const { log, clock } = this.#host;
    for (;;) {
      try {
        const result = await use();
        if (this.fault) log.info({}, 'Storage works again');
        this.fault = undefined;
        return result;
      } catch (error) {
        if (this.#state.ended?.aborted) throw error;
        if (!this.fault) log.error({}, `Storage failed, and will be tried again each second: ${messageOf(error)}`);
        this.fault = `storage is failing: ${messageOf(error)}`;
        if (this.#stopping.signal.aborted) throw error;
        await pause(clock, RETRY_AFTER_MS, this.#stopping.signal);
      }
    }
  }

  /** From now on a failure is final, so that shutdown ends. */
  stopRetrying(): void {
    this.#stopping.abort();
  }
}
