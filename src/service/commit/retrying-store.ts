import type { Host } from '../../component/host.js';
import { messageOf } from '../../lib/errors.js';
import { pause } from '../../lib/pause.js';
import { type Change, commitChanges, type State } from '../../store/state.js';

const RETRY_AFTER_MS = 1000;

/** Wraps the state store, and retries until it works, as when a disk is full. Senders get 503 meanwhile. */
export class RetryingStore {
  /** Why the store cannot be used, while it cannot. */
  error: string | undefined;
  readonly #state: State;
  readonly #host: Host;
  readonly #stopping = new AbortController();

  constructor(state: State, host: Host) {
    this.#state = state;
    this.#host = host;
  }

  readonly get: State['get'] = (keys) => this.retry(() => this.#state.get(keys));

  /** A scan is not retried by itself. Wrap the whole loop in `retry`. */
  readonly scan: State['scan'] = (prefix) => this.#state.scan(prefix);

  /** Commits all of the changes or none. */
  commit(changes: readonly Change[]): Promise<void> {
    return commitChanges({ commit: (writes) => this.retry(() => this.#state.commit(writes)) }, changes);
  }

  async retry<Result>(useStorage: () => Promise<Result>): Promise<Result> {
    const { log, clock } = this.#host;
    for (;;) {
      try {
        const result = await useStorage();
        if (this.error) log.info({}, 'Storage works again');
        this.error = undefined;
        return result;
      } catch (error) {
        if (this.#state.ended?.aborted) throw error;
        if (!this.error) log.error({}, `Storage failed, and will be tried again each second: ${messageOf(error)}`);
        this.error = `storage is failing: ${messageOf(error)}`;
        if (this.#stopping.signal.aborted) throw error;
        await pause(clock, RETRY_AFTER_MS, this.#stopping.signal);
      }
    }
  }

  /** Makes every later failure final, so that shutdown can end. */
  stopRetrying(): void {
    this.#stopping.abort();
  }
}
