import { type Host, occasionalWarnings } from '../../component/host.js';
import type { History } from '../../history/history.js';
import type { Telemetry } from '../../model/span.js';
import type { Assembly } from '../assembly/assembly.js';
import type { FinishedTraces } from '../assembly/finished-traces.js';
import { IdSet } from '../assembly/id-set.js';
import type { MissingParents } from '../assembly/missing-parents.js';
import { itemCountOf, type OpenTrace } from '../assembly/open-trace.js';
import type { SpanBuffer } from '../assembly/span-buffer.js';
import { logDigest, NO_RECORD, type TraceRecord } from '../assembly/trace-record.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { Refusals } from '../ingest/refusals.js';
import type { TraceBatcher } from './trace-batcher.js';

interface ReopenerParts {
  readonly assembly: Assembly;
  readonly buffer: SpanBuffer;
  readonly finished: FinishedTraces;
  readonly parents: MissingParents;
  readonly batcher: TraceBatcher;
  readonly refusals: Pick<Refusals, 'unchecked' | 'lacksItems'>;
  readonly history: Pick<History, 'noteLate'>;
  readonly store: RetryingStore;
  readonly host: Host;
  onGrown(traces: readonly OpenTrace[]): void;
}

const MAX_REFUSED_PER_BATCH = 512;

/**
 * Reopens finished traces, which then close and are scored as any other. It stores nothing: late requests stay in the
 * write-ahead log until their trace has closed again, so a restart reopens the same traces.
 */
export class Reopener {
  readonly #parts: ReopenerParts;
  readonly #warn: ReturnType<typeof occasionalWarnings>;

  constructor(parts: ReopenerParts) {
    this.#parts = parts;
    this.#warn = occasionalWarnings(parts.host);
  }

  /** Compares one batch of late traces with their records, and drops the resends. Resolves to false if there was none. */
  reopenLate(): Promise<boolean> {
    const { assembly, buffer, finished, batcher, store, onGrown } = this.#parts;
    return batcher.withOpen(assembly.late(), async (traces) => {
      const records = await store.retry(() => finished.recordsOf(traces.map(({ id }) => id)));
      const sizes = traces.map(itemCountOf);
      const loaded = await store.retry(() => buffer.load(traces));
      // A trace that has grown meanwhile is left for the next batch.
      const compared = traces.filter((trace, index) => {
        if (sizes[index] !== itemCountOf(trace)) return false;
        this.#reopen(trace, records.get(trace.id)?.record ?? NO_RECORD, loaded[index] as Telemetry);
        return true;
      });
      onGrown(compared.filter(({ hasGrown }) => hasGrown));
      const resends = compared.filter(({ hasGrown }) => !hasGrown);
      for (const trace of resends) assembly.remove(trace);
      const release = buffer.release(resends);
      if (release.writes.length > 0) await store.commit([release]);
      else release.apply?.();
    });
  }

  /** Reopens one commit's traces whose missing parents did not come in time. Resolves to false if there was none. */
  async reopenOverdue(now: number): Promise<boolean> {
    const { assembly, finished, parents, store } = this.#parts;
    const overdue = finished.overdue(now);
    if (!overdue) return false;
    const records = await store.retry(() => finished.recordsOf(overdue.ids));
    const undecided: string[] = [];
    for (const [id, { record, page }] of records) {
      // A trace on a later page has been revised since.
      if (page !== overdue.page || !record.parents) continue;
      if (assembly.find(id)?.wait === 'late') undecided.push(id);
      else if (!assembly.has(id))
        assembly.reopenUnchanged(id, { ...record, parents: parents.giveUp(record.parents) }, now);
    }
    overdue.ids = undecided;
    return true;
  }

  /** Reopens one batch of the finished traces that lack part of a refused request. Resolves to false if there was none. */
  async reopenRefused(now: number): Promise<boolean> {
    const { assembly, finished, refusals, store } = this.#parts;
    const ids: string[] = [];
    for (const id of refusals.unchecked) {
      refusals.unchecked.delete(id);
      if (finished.mayHave(id) && ids.push(id) >= MAX_REFUSED_PER_BATCH) break;
    }
    if (ids.length === 0) return false;
    for (const [id, { record }] of await store.retry(() => finished.recordsOf(ids))) {
      // An open trace is checked when it closes, but a late one never closes if it proves to be a resend.
      if (assembly.find(id)?.wait === 'late') refusals.unchecked.add(id);
      if (assembly.has(id) || record.isFinal || record.refusal) continue;
      if (refusals.lacksItems(id, IdSet.parse(record.spanIds), record.logs)) assembly.reopenUnchanged(id, record, now);
    }
    return true;
  }

  #reopen(trace: OpenTrace, record: TraceRecord, { spans, logs: arrived }: Telemetry): void {
    const { assembly, history, host } = this.#parts;
    const known = new Set(record.logs);
    const logs = known.size > 0 ? arrived.filter((each) => !known.has(logDigest(each))) : arrived;
    const { duplicates, overLimit } = assembly.reopen(trace, record, { spans, logs });
    // The process that received a recovered trace has counted it.
    if (trace.isRecovered) return;
    const count = (item: string, reason: string, amount: number) =>
      amount > 0 && host.counters.add('dropped', { item, reason }, amount);
    count('span', 'duplicate', duplicates);
    count('log_record', 'duplicate', arrived.length - logs.length);
    count(spans.length > 0 ? 'span' : 'log_record', 'trace_limit', overLimit);
    if (!record.isFinal || !trace.hasGrown) return;
    count('span', 'late', spans.length - duplicates);
    count('log_record', 'late', logs.length);
    history.noteLate(trace.id, spans.length - duplicates + logs.length);
    const why = record.isBlank ? 'no record of it was kept' : 'it has reached service.assembly.max_revisions';
    this.#warn(
      'late',
      `Items came for trace ${trace.id}, and are only charged and forwarded. Its scores are final, because ${why}`,
    );
  }
}
