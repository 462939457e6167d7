import type { Effect } from '../../component/processor.js';
import type { Deliveries } from '../../delivery/deliveries.js';
import type { ToLines } from '../../delivery/lines.js';
import type { ChannelLines } from '../../delivery/pending-records.js';
import { type EncodedHistory, HistoryEncoder, type TraceAlert } from '../../history/encoder.js';
import type { History } from '../../history/history.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { asText } from '../../lib/json.js';
import { appended } from '../../lib/lists.js';
import { memoizeLast } from '../../lib/memo.js';
import type { Pipelines, ReceivedTrace } from '../../pipelines/pipelines.js';
import type { CountedScore, PipelineResult } from '../../pipelines/result.js';
import { toWaitingRow, type WaitingRow } from '../lanes/waiting-rows.js';
import { outcomeOfRow, type RowCount, type TraceCount, traceCountOf } from '../query/stats.js';

/** The memory that an encoded row's objects take beside its text. Each counted score takes about as much. */
const OVERHEAD_BYTES = 700;
/** Rows share this list, which is safe because `appended` never changes an empty one. */
const NONE: never[] = [];
/** Consecutive rows usually have equal values here. Sharing them leaves fewer objects for the garbage collector. */
const sharedCount = memoizeLast((count: RowCount) => count);
const sharedEffects = memoizeLast((effects: readonly Effect[]) => effects);

/**
 * Everything that a transaction must store for one pass of one row. It is mostly text, and refers to neither the row nor
 * its spans, so those can be garbage collected before the commit.
 */
export interface EncodedRow {
  /** The row's id. For an alert that has no row, the id of the trace that raised it. */
  readonly id: string;
  readonly rowCount?: RowCount | undefined;
  /** The encoded standing. It is set for the first pass of a trace, and for the last pass of one that has waited. */
  readonly standing?: string | undefined;
  readonly isSession?: true | undefined;
  /** Set only for the first pass of a trace's first revision. */
  readonly traceCount?: TraceCount | undefined;
  readonly history?: EncodedHistory | undefined;
  readonly waiting?: WaitingRow | undefined;
  readonly effects: readonly Effect[];
  records: ChannelLines[];
  alerts: TraceAlert[];
  countedScores: CountedScore[];
}

/** `traces` are the batch of a first pass, and are otherwise empty. */
export type EncodeRows = (result: PipelineResult, traces: readonly ReceivedTrace[], toLines?: ToLines) => EncodedRow[];

/** The returned function encodes each row of a result, in order, and then any alerts that have no row. It stores nothing. */
export function rowEncoder(pipelines: Pipelines, deliveries: Deliveries, history: History): EncodeRows {
  return (result, traces, toLines) => {
    const historyEncoder = history.isOn ? new HistoryEncoder(history, pipelines) : undefined;
    const rows = result.progress.map((progress, index): EncodedRow => {
      const { run, isResumed, isWaiting, effects, standing } = progress;
      const received = traces[index];
      return {
        id: run?.row.id ?? standing?.id ?? '',
        // A revision is no new row. One that waits is counted all the same, so that the pending rows add up.
        rowCount:
          received?.standing && !isWaiting ? undefined : sharedCount({ isResumed, outcome: outcomeOfRow(progress) }),
        standing: standing && (received || !isWaiting) ? stringifyJson(standing) : undefined,
        isSession: standing?.isSession,
        traceCount: received && !received.standing ? run && traceCountOf(run, pipelines) : undefined,
        history: historyEncoder?.encode(progress, received !== undefined),
        // A resumed row is stored already, and `WaitingRows` updates it there.
        waiting: isWaiting && !isResumed ? toWaitingRow(progress) : undefined,
        effects: sharedEffects(effects ?? NONE),
        records: NONE,
        alerts: NONE,
        countedScores: NONE,
      };
    });

    const byId = new Map(rows.map((row) => [row.id, row]));
    const rowWith = (id: string): EncodedRow => {
      const known = byId.get(id);
      if (known) return known;
      const added = { id, effects: NONE, records: NONE, alerts: NONE, countedScores: NONE };
      byId.set(id, added);
      rows.push(added);
      return added;
    };
    for (const [channelId, runs] of result.exports) {
      for (const run of runs) {
        const row = rowWith(run.row.id || (asText(run.alerts[0]?.trace_id) ?? ''));
        const lines = deliveries.encode(channelId, (channel) => channel.select(run), toLines);
        if (lines.records > 0 || lines.error !== undefined) row.records = appended(row.records, lines);
        for (const alert of run.alerts)
          for (const each of historyEncoder?.encodeAlert(alert, run) ?? []) row.alerts = appended(row.alerts, each);
      }
    }
    for (const counted of result.countedScores) {
      const row = rowWith(counted.score.row_id);
      row.countedScores = appended(row.countedScores, counted);
    }
    return rows;
  };
}

/** Estimates the memory that an encoded row takes. */
export function sizeOf({ history, waiting, records, countedScores, traceCount, standing = '' }: EncodedRow): number {
  let bytes = OVERHEAD_BYTES * (1 + countedScores.length) + 8 * (traceCount?.numbers.length ?? 0);
  bytes += standing.length;
  if (history) bytes += history.part.length;
  if (history?.content && 'text' in history.content) bytes += history.content.text.length;
  if (waiting) bytes += waiting.jobs.reduce((sum, { run }) => sum + run.length, waiting.text.length);
  for (const { start, end } of records) bytes += end - start;
  return bytes;
}
