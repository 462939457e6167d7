import type { Claims } from '../../budgets/claims.js';
import { Ledger } from '../../budgets/ledger.js';
import type { Host } from '../../component/host.js';
import type { Deliveries } from '../../delivery/deliveries.js';
import type { PendingRecords } from '../../delivery/pending-records.js';
import type { History } from '../../history/history.js';
import type { CloseInfo } from '../../history/notes.js';
import { HistoryWriter } from '../../history/writer.js';
import type { CallRecord } from '../../model/call-record.js';
import type { Trace } from '../../model/span.js';
import type { Pipelines, ReceivedTrace } from '../../pipelines/pipelines.js';
import type { CountedScore, PipelineResult } from '../../pipelines/result.js';
import type { Turn } from '../../pipelines/session.js';
import { Draft } from '../../store/draft.js';
import type { Change } from '../../store/state.js';
import { STANDING } from '../assembly/finished-traces.js';
import type { TraceRecord } from '../assembly/trace-record.js';
import type { RecentCalls } from '../budgets/recent-calls.js';
import type { SharedTotals } from '../budgets/shared-totals.js';
import type { WaitingRows } from '../lanes/waiting-rows.js';
import type { RowCount, ServiceStats } from '../query/stats.js';
import { storeStanding } from '../sessions/standings.js';
import type { Checkpoints } from './checkpoints.js';
import type { EncodedRow, EncodeRows } from './encoded-row.js';
import { Forwarding, type ForwardingOptions } from './forwarding.js';
import { unpackCalls } from './packed-calls.js';
import type { RetryingStore } from './retrying-store.js';

/** Everything that a transaction can write to. */
export interface TransactionParts {
  readonly pipelines: Pipelines;
  readonly encodeRows: EncodeRows;
  readonly deliveries: Deliveries;
  readonly waitingRows: WaitingRows;
  /** Takes turns to their sessions, which may be in another partition. */
  readonly sessions: { add(turns: readonly Turn[]): Change | Promise<Change> };
  /** Takes the calls of finished traces to the spend totals, which another partition may keep. */
  readonly spend: { add(calls: readonly CallRecord[]): Change };
  readonly finished: { mayHave(traceId: string): boolean };
  readonly recentCalls: RecentCalls;
  readonly claims: Claims;
  readonly sharedTotals: SharedTotals | undefined;
  /** Set if any channel forwards spans. */
  readonly forwarding: ForwardingOptions | undefined;
  readonly history: History;
  readonly stats: ServiceStats;
  readonly store: RetryingStore;
  readonly checkpoints: Checkpoints;
  readonly host: Host;
}

export interface ClosedTrace extends ReceivedTrace {
  readonly closeInfo: CloseInfo;
}

/**
 * This is where a score is committed. A transaction collects what the pipelines have produced, and stores all of them in
 * one atomic write: records for the outboxes, jobs for the lanes, turns, charges, alerts and history.
 *
 * Only one transaction is open at a time, because each reads what the previous one wrote. The scheduler ensures that.
 */
export class Transaction {
  readonly ledger: Ledger;
  /** For each trace that has just closed, the part of its record that its first pass gives. */
  readonly scored = new Map<string, Pick<TraceRecord, 'standing' | 'ticket'>>();
  readonly #parts: TransactionParts;
  readonly #sharedTotals: ReturnType<SharedTotals['open']> | undefined;
  /** By channel id. */
  readonly #records: ReadonlyMap<string, PendingRecords>;
  readonly #draft: Draft;
  readonly #forwarding: Forwarding | undefined;
  readonly #history: HistoryWriter | undefined;
  readonly #changes: Change[] = [];
  readonly #turns: Turn[] = [];
  readonly #calls: CallRecord[] = [];
  readonly #rowCounts: RowCount[] = [];
  readonly #countedScores: CountedScore[] = [];

  constructor(parts: TransactionParts) {
    const { pipelines, deliveries, sharedTotals, forwarding, history, store, host } = parts;
    this.#parts = parts;
    this.#sharedTotals = sharedTotals?.open();
    this.ledger = new Ledger(store.get, pipelines, host, parts.claims, this.#sharedTotals);
    this.#records = deliveries.pending();
    this.#draft = new Draft(store.get);
    this.#history = history.isOn ? new HistoryWriter(history, host) : undefined;
    this.#forwarding =
      forwarding &&
      new Forwarding(this.#draft, forwarding, (channelId, traceId, spans) => {
        const lines = deliveries.encode(
          channelId,
          (each) => each.selectLate?.(pipelines.maskSpans(channelId, spans)) ?? [],
        );
        this.#records.get(channelId)?.add(traceId, lines);
      });
  }

  /** Adds what the pipelines produced for a batch. `traces` are given if they have just closed, and not for resumed rows. */
  async addResult(result: PipelineResult, traces: readonly ClosedTrace[] = []): Promise<void> {
    for (const [index, row] of this.#parts.encodeRows(result, traces).entries())
      this.addRow(row, traces[index]?.closeInfo);
    for (const { recounts = [] } of result.progress)
      for (const [[evaluator, outcome], amount] of recounts)
        this.add({
          writes: [],
          apply: () => this.#parts.host.counters.add('evaluations', { evaluator, outcome }, amount),
        });
    this.#turns.push(...result.turns);
    await this.#forwarding?.addResult(result, traces);
  }

  /** Adds a row that is encoded already. `closeInfo` is given if the row's trace has just closed. */
  addRow(row: EncodedRow, closeInfo: CloseInfo | undefined): void {
    for (const effect of row.effects) effect();
    if (row.rowCount) this.#rowCounts.push(row.rowCount);
    if (row.traceCount) {
      this.#parts.stats.noteService(row.traceCount.service);
      for (const call of unpackCalls(row.id, row.traceCount)) this.#calls.push(call);
    }
    if (row.history) this.#history?.add(row.history, row.id, closeInfo);
    for (const alert of row.alerts) this.#history?.addAlert(alert);
    for (const lines of row.records) this.#records.get(lines.channelId)?.add(row.id, lines);
    const waiting = row.waiting && this.#parts.waitingRows.add(row.waiting);
    if (waiting) this.add(waiting);
    if (closeInfo) this.scored.set(row.id, { standing: row.standing, ticket: waiting?.ticket });
    else if (row.isSession) {
      if (waiting || row.standing) this.add(storeStanding(row.id, { standing: row.standing, ticket: waiting?.ticket }));
    } else if (row.standing && this.#parts.finished.mayHave(row.id))
      this.add({ writes: [{ key: STANDING + row.id, value: Buffer.from(row.standing) }] });
    for (const counted of row.countedScores) this.#countedScores.push(counted);
  }

  add(change: Change): void {
    this.#changes.push(change);
  }

  /** Forwards a reopened trace's late spans, and corrects the spend by `calls`. */
  async addLate(trace: Trace, calls: readonly CallRecord[]): Promise<void> {
    for (const call of calls) this.#calls.push(call);
    if (!this.#forwarding) return;
    this.#history?.addLate(trace.id);
    await this.#forwarding.addLate(trace);
  }

  /** Commits what was added, together with `changes`. With a `position`, the checkpoint moves there. */
  async commit(changes: readonly Change[] = [], position?: number): Promise<void> {
    const { sessions, spend, recentCalls, stats, checkpoints } = this.#parts;
    await this.ledger.countScores(this.#countedScores);
    const { change: charges, alerts } = this.ledger.finish();
    // The ledger's alerts go to exporters as a pipeline result that has no rows.
    await this.addResult(alerts);
    for (const [budget, key] of this.ledger.charged) stats.noteCharged(budget, key);

    const all = [...changes, ...this.#changes, stats.countRows(this.#rowCounts), charges, this.#draft.change()];
    if (this.#turns.length > 0) all.push(await sessions.add(this.#turns));
    all.push(spend.add(this.#calls), recentCalls.change());
    if (this.#sharedTotals) all.push(this.#sharedTotals.change());
    const outboxes = [...this.#records.values()];
    for (const records of outboxes) all.push(records.enqueue());
    // History stores where each row's records were queued, so that `explain` can say whether they were delivered.
    const receiptsOf = (id: string) => outboxes.map((each) => each.receiptOf(id)).filter((each) => each !== undefined);
    await checkpoints.commit([...all, ...(this.#history?.finish(receiptsOf) ?? [])], position);
  }
}
