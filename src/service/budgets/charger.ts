import { expireAccounts } from '../../budgets/accounts.js';
import type { Host } from '../../component/host.js';
import { yieldIfDue } from '../../lib/time-slices.js';
import type { Telemetry } from '../../model/span.js';
import { Draft } from '../../store/draft.js';
import type { Change } from '../../store/state.js';
import { type OpenTrace, toTrace } from '../assembly/open-trace.js';
import type { SpanBuffer } from '../assembly/span-buffer.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { Transaction } from '../commit/transaction.js';
import type { TraceBatcher } from '../scoring/trace-batcher.js';
import type { Uptime } from '../uptime.js';

/** A bill is worked out from the whole trace, so a long trace is charged less often: once a second at 5,000 spans. */
const COOLDOWN_MS_PER_SPAN = 0.2;

/** Charging costs less than scoring and its alerts are urgent, so when both are behind it gets this many batches to one. */
const MAX_BATCHES_PER_TURN = 8;
/** Requests and probes are answered between slices of this many traces or bytes. */
const SLICE_TRACES = 64;
const SLICE_BYTES = 2 ** 20;

interface ChargerParts {
  readonly batcher: TraceBatcher;
  readonly buffer: Pick<SpanBuffer, 'load'>;
  readonly store: RetryingStore;
  readonly uptime: Uptime;
  readonly host: Host;
  begin(): Transaction;
}

/** Charges open traces to budgets as they grow, so that an alert comes while the run is still going. */
export class Charger {
  readonly #parts: ChargerParts;
  /** The traces with spans that are not yet charged. The set is not stored, because a replay of the log rebuilds it. */
  readonly #grown = new Set<OpenTrace>();
  readonly #cooldownUntil = new WeakMap<OpenTrace, number>();

  constructor(parts: ChargerParts) {
    this.#parts = parts;
  }

  noteGrown(traces: readonly OpenTrace[]): void {
    for (const trace of traces) this.#grown.add(trace);
  }

  /** Charges the traces that have grown by now, for what they have spent so far. Resolves to false if there was none. */
  async chargeGrown(): Promise<boolean> {
    const waiting = this.#grown.size;
    let charged = 0;
    for (let batches = 0; charged < waiting && batches < MAX_BATCHES_PER_TURN; batches++) {
      const size = await this.#chargeBatch();
      if (size === 0) break;
      charged += size;
    }
    return charged > 0;
  }

  /** Resolves to the number of traces in the batch. */
  async #chargeBatch(): Promise<number> {
    const { batcher, buffer, store, uptime, begin } = this.#parts;
    const now = uptime.now();
    let size = 0;
    await batcher.withOpen(this.#due(now), async (traces) => {
      size = traces.length;
      for (const trace of traces) {
        this.#grown.delete(trace);
        this.#cooldownUntil.set(trace, now + COOLDOWN_MS_PER_SPAN * trace.spanIds.size);
      }
      const transaction = begin();
      const loaded = await store.retry(() => buffer.load(traces));
      const received = traces.map((open, index) => ({
        trace: toTrace(open, loaded[index] as Telemetry),
        receivers: open.receivers,
        isReopened: open.earlier !== undefined,
        bytes: open.bytes,
      }));
      for (const slice of slicesOf(received.filter(({ trace }) => trace.spans.length > 0))) {
        await yieldIfDue();
        await transaction.ledger.chargeOpen(slice);
      }
      await transaction.commit();
    });
    return size;
  }

  /** Deletes a batch of expired accounts, including those of budgets that have left the config. */
  expireAccounts(): Promise<Change> {
    const { store, host } = this.#parts;
    return store.retry(async () => {
      const draft = new Draft(store.get);
      const early = await expireAccounts(draft, store, host.clock.date());
      if (early > 0) host.counters.add('dropped', { item: 'budget_key', reason: 'too_many_keys' }, early);
      return draft.change();
    });
  }

  *#due(now: number): Iterable<OpenTrace> {
    for (const trace of this.#grown) {
      // A trace that has closed got its final charge when it was scored.
      // A late trace is noted again if it turns out to be more than a resend.
      if (!trace.wait || trace.wait === 'late') this.#grown.delete(trace);
      else if ((this.#cooldownUntil.get(trace) ?? 0) <= now) yield trace;
    }
  }
}

function* slicesOf<Item extends { readonly bytes: number }>(items: readonly Item[]): Iterable<Item[]> {
  let [slice, bytes]: [Item[], number] = [[], 0];
  for (const item of items) {
    bytes += item.bytes;
    if (slice.push(item) < SLICE_TRACES && bytes < SLICE_BYTES) continue;
    yield slice;
    [slice, bytes] = [[], 0];
  }
  if (slice.length > 0) yield slice;
}
