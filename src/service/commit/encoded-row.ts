import type { Effect } from '../../component/processor.js';
import type { Deliveries } from '../../delivery/deliveries.js';
import type { ToLines } from '../../delivery/lines.js';
import type { Bundle } from '../../delivery/pending-records.js';
import { Narrator, type Story, type ToldAlert } from '../../history/encoder.js';
import { asText } from '../../lib/json.js';
import { appended } from '../../lib/lists.js';
import { memoizeLast } from '../../lib/memo.js';
import type { PipelineResult, Pipelines, ReceivedTrace } from '../../pipelines/pipelines.js';
import type { Tally } from '../../pipelines/stage.js';
import { toWaitingRow, type WaitingRow } from '../lanes/waiting-rows.js';
import { outcomeOf, type RowCount, type TraceCount, traceCountOf } from '../query/stats.js';
import type { Workspace } from '../workspace.js';

/** What an entry's objects take beside its text, and the same for each score that it tallies. */
const OVERHEAD_BYTES = 700;
/** Shared, and safe because `appended` never adds to an empty list. */
const NONE: never[] = [];
/** Neighbouring rows mostly fare alike, and the garbage collector's work goes by the number of objects that wait. */
const sharedCount = memoizeLast((count: RowCount) => count);
const sharedEffects = memoizeLast((effects: readonly Effect[]) => effects);

/** What one pass leaves of one row, for a commit to take. It is mostly text, and holds on to neither row nor spans. */
export interface Entry {
  /** The row's, or for an alert that travels with no row, that of the trace which raised it. */
  readonly id: string;
  readonly row: RowCount | undefined;
  /** Only for the first pass of a trace. */
  readonly trace: TraceCount | undefined;
  readonly story: Story | undefined;
  readonly waiting: WaitingRow | undefined;
  readonly effects: readonly Effect[];
  bundles: Bundle[];
  alerts: ToldAlert[];
  tallies: Tally[];
}

/**
 * Writes an outcome up: an entry for each row that passed, in order, and then any for alerts. `traces` are those of a
 * first pass. Nothing is counted or stored yet.
 */
export function entriesOf(
  outcome: PipelineResult,
  traces: readonly ReceivedTrace[],
  { pipelines, deliveries }: { readonly pipelines: Pipelines; readonly deliveries: Deliveries },
  { history }: Workspace,
  toLines?: ToLines,
): Entry[] {
  const narrator = history.isOn ? new Narrator(history, pipelines) : undefined;
  const entries = outcome.passed.map((progress, index): Entry => {
    const { run, isResumed, isWaiting, effects } = progress;
    const received = traces[index];
    return {
      id: run?.row.id ?? '',
      row: sharedCount({ isResumed, outcome: outcomeOf(progress) }),
      trace: received && run && traceCountOf(received, run.row, pipelines),
      story: narrator?.tell(progress, received !== undefined),
      waiting: isWaiting && outcome.progress[index] ? toWaitingRow(progress) : undefined,
      effects: sharedEffects(effects ?? NONE),
      bundles: NONE,
      alerts: NONE,
      tallies: NONE,
    };
  });

  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  const entryOf = (id: string): Entry => {
    const entry = byId.get(id) ?? withoutRow(id);
    if (byId.size < byId.set(id, entry).size) entries.push(entry);
    return entry;
  };
  for (const [outlet, updates] of outcome.updates) {
    for (const update of updates) {
      const entry = entryOf(update.row.id || (asText(update.alerts[0]?.trace_id) ?? ''));
      const bundle = deliveries.bundle(outlet, (channel) => channel.select(update), toLines);
      if (bundle.records > 0 || bundle.fault !== undefined) entry.bundles = appended(entry.bundles, bundle);
      for (const alert of update.alerts)
        for (const told of narrator?.tellAlert(alert, update) ?? []) entry.alerts = appended(entry.alerts, told);
    }
  }
  for (const tally of outcome.tallies) {
    const entry = entryOf(tally.score.row_id);
    entry.tallies = appended(entry.tallies, tally);
  }
  return entries;
}

/** About what it takes in memory. */
export function sizeOf({ story, waiting, bundles, tallies }: Entry): number {
  let bytes = OVERHEAD_BYTES * (1 + tallies.length);
  if (story) bytes += story.part.length + (story.content && 'text' in story.content ? story.content.text.length : 0);
  if (waiting) bytes += waiting.jobs.reduce((sum, { run }) => sum + run.length, waiting.text.length);
  for (const { start, end } of bundles) bytes += end - start;
  return bytes;
}

function withoutRow(id: string): Entry {
  const [row, trace, story, waiting] = [undefined, undefined, undefined, undefined];
  return { id, row, trace, story, waiting, effects: NONE, bundles: NONE, alerts: NONE, tallies: NONE };
}
