import type { Change } from '../../store/state.js';
import type { KeptRequest } from './span-buffer.js';

/** A request with spans of traces that were already scored. Resends are among them. */
export interface LateRequest {
  readonly request: KeptRequest;
  readonly traceIds: readonly string[];
}

/** The late requests, oldest first. They stay in the intake log until they are dealt with. */
export class LateSpans {
  readonly #isWanted: boolean;
  readonly #requests: LateRequest[] = [];

  /** With nothing to charge them to or forward them to, it notes none. */
  constructor(isWanted: boolean) {
    this.#isWanted = isWanted;
  }

  get requests(): readonly LateRequest[] {
    return this.#requests;
  }

  get oldest(): KeptRequest | undefined {
    return this.#requests[0]?.request;
  }

  note(request: KeptRequest, traceIds: readonly string[]): void {
    if (this.#isWanted && traceIds.length > 0) this.#requests.push({ request, traceIds });
  }

  /** Lets go of so many of the oldest. */
  release(count: number): Change {
    return { writes: [], apply: () => void this.#requests.splice(0, count) };
  }
}
