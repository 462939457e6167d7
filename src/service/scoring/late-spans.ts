import type { Host } from '../../component/host.js';
import type { Change } from '../../store/state.js';
import type { LoggedRequest, SpanBuffer } from '../assembly/span-buffer.js';
import { Quarantine } from '../commit/quarantine.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { Transaction } from '../commit/transaction.js';

const MAX_REQUESTS_PER_COMMIT = 16;

/** A request with spans of traces that are already scored. A resend is one too. */
interface LateRequest {
  readonly request: LoggedRequest;
  readonly traceIds: readonly string[];
}

const idOf = ({ request }: LateRequest) => String(request.position);

interface LateSpanParts {
  readonly buffer: Pick<SpanBuffer, 'readRequest'>;
  readonly store: RetryingStore;
  readonly host: Host;
  begin(): Transaction;
}

/**
 * Charges and forwards the spans that arrive after their trace was scored. They do not change its scores. A late request
 * stays in the write-ahead log until it has been handled, and handling one twice changes nothing.
 */
export class LateSpans {
  readonly #parts: LateSpanParts;
  readonly #quarantine: Quarantine;
  /** Oldest first. */
  readonly #requests: LateRequest[] = [];
  /** The requests up to this position were left by an earlier process. */
  #recoveredThrough = -1;

  constructor(parts: LateSpanParts) {
    this.#parts = parts;
    this.#quarantine = new Quarantine('late_request', parts.store, parts.host);
  }

  get oldest(): LoggedRequest | undefined {
    return this.#requests[0]?.request;
  }

  add(request: LoggedRequest, traceIds: readonly string[]): void {
    this.#requests.push({ request, traceIds });
  }

  /** Must be called after the log has been replayed. */
  async recover(): Promise<void> {
    const replayed = new Set(this.#requests.map(idOf));
    this.#recoveredThrough = this.#requests.at(-1)?.request.position ?? -1;
    await this.#quarantine.recover((id) => replayed.has(id));
  }

  /** Handles the oldest few requests in one transaction. Resolves to false if there was none. */
  async handleBatch(): Promise<boolean> {
    const batch = [...this.#quarantine.isolateSuspects(this.#requests.slice(0, MAX_REQUESTS_PER_COMMIT), idOf)];
    const [first] = batch;
    if (!first) return false;
    const transaction = this.#parts.begin();
    const changes: Change[] = [{ writes: [], apply: () => this.#requests.splice(0, batch.length) }];
    // A poisoned request keeps its count of crashes, because the next start may replay it too.
    if (this.#quarantine.poisoned.includes(idOf(first))) {
      const effect = `Its spans of finished traces are neither charged nor forwarded: ${first.traceIds.join(', ')}`;
      await this.#quarantine.report(idOf(first), async () => effect);
    } else {
      const recovered = batch.filter(({ request }) => request.position <= this.#recoveredThrough);
      changes.push(...(await this.#quarantine.watch(recovered.map(idOf))));
      for (const late of batch) await this.#addTo(transaction, late);
    }
    await transaction.commit(changes);
    return true;
  }

  async #addTo(transaction: Transaction, { request, traceIds }: LateRequest): Promise<void> {
    const fragments = await this.#parts.store.retry(() => this.#parts.buffer.readRequest(request));
    for (const id of traceIds) {
      const trace = { id, spans: fragments.get(id)?.spans ?? [], logs: [] };
      await transaction.addLate({ trace, receivers: [request.receiver] });
    }
  }
}
