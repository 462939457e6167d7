import type { AccountKey } from '../../budgets/accounts.js';
import type { Claims } from '../../budgets/claims.js';
import { Ledger } from '../../budgets/ledger.js';
import type { Host } from '../../component/host.js';
import type { Observer } from '../../component/processor.js';
import type { Deliveries } from '../../delivery/deliveries.js';
import type { QueueReceipt } from '../../delivery/pending-records.js';
import { outline } from '../../history/content.js';
import type { History } from '../../history/history.js';
import { type Query, search } from '../../history/search.js';
import { messageOf, SetupError } from '../../lib/errors.js';
import type { CallRecord } from '../../model/call-record.js';
import type { SpanOutline } from '../../model/outline.js';
import type { Telemetry } from '../../model/span.js';
import { windowAt } from '../../model/window.js';
import type { Pipelines } from '../../pipelines/pipelines.js';
import type { Turn } from '../../pipelines/session.js';
import { Unavailable } from '../../store/shared.js';
import type { State } from '../../store/state.js';
import type { Assembly } from '../assembly/assembly.js';
import type { FinishedTraces } from '../assembly/finished-traces.js';
import { toTrace, type Wait } from '../assembly/open-trace.js';
import type { SpanBuffer } from '../assembly/span-buffer.js';
import type { SharedTotals } from '../budgets/shared-totals.js';
import type { Packets } from '../commit/routing.js';
import type { RefusalNote } from '../ingest/refusals.js';
import type { Uptime } from '../uptime.js';

/** The spans of a larger open trace are not shown. */
const MAX_PREVIEW_BYTES = 8 * 2 ** 20;

export interface OpenTraceReport {
  readonly wait: Wait;
  /** These two are the milliseconds since the trace's first span, and since its last. */
  readonly age: number;
  readonly quietFor: number;
  readonly spanCount: number;
  readonly spans: readonly SpanOutline[];
}

/**
 * What can be asked of a partition. Each argument and each result is one JSON value, because the partition may be on
 * another replica. The names of the methods are the protocol between replicas, and must not change.
 */
export type PartitionApi = ReturnType<typeof createPartitionApi>;

/** Finds the partitions of a service. */
export interface PartitionDirectory {
  /** The partition that keeps a trace, or a session's notes. The same partition is always the same object. */
  at(id: string): PartitionApi;
  /** A partition that is quick to reach, for a question that any can answer. */
  nearest(): PartitionApi;
  all(): readonly PartitionApi[];
}

interface ApiParts {
  readonly assembly: Assembly;
  readonly buffer: SpanBuffer;
  readonly finished: FinishedTraces;
  readonly pipelines: Pipelines;
  readonly observers: ReadonlyMap<string, Observer>;
  readonly deliveries: Deliveries;
  readonly history: History;
  readonly sharedTotals: SharedTotals | undefined;
  readonly claims: Claims;
  readonly state: State;
  readonly uptime: Uptime;
  readonly host: Host;
  /** Stores turns that another partition has sent. */
  readonly takeTurns: (message: Packets<Turn>) => Promise<void>;
  /** Adds calls that another partition has sent to the spend totals. */
  readonly takeCalls: (message: Packets<CallRecord>) => Promise<void>;
  /** Records requests that a replica has refused. */
  readonly takeRefusals: (note: RefusalNote) => Promise<void>;
}

export function createPartitionApi(parts: ApiParts) {
  const { assembly, buffer, finished, pipelines, observers, deliveries, history, sharedTotals, uptime } = parts;
  const openTrace = async (id: string): Promise<OpenTraceReport | undefined> => {
    const found = assembly.find(id);
    if (!found) return undefined;
    const { trace, wait } = found;
    const [age, quietFor] = [uptime.now() - trace.firstSeen, uptime.now() - trace.lastSeen];
    // The load can fail, because the trace may close meanwhile and its part of the log be deleted.
    const [telemetry]: (Telemetry | undefined)[] =
      trace.bytes <= MAX_PREVIEW_BYTES ? await buffer.load([trace]).catch(() => []) : [];
    const run = telemetry?.spans.length ? pipelines.preview(toTrace(trace, telemetry)) : undefined;
    return { wait, age, quietFor, spanCount: trace.spanIds.size, spans: run ? outline(pipelines.masks.run(run)) : [] };
  };
  return {
    trace: async (id: string) => ({
      open: await openTrace(id),
      isBeingScored: finished.isFinishing(id),
      notes: await history.notesOn(id),
      content: await history.contentOf(id),
    }),
    notesOn: (id: string) => history.notesOn(id),
    search: (query: Query) => search(history, query),
    track: ({ receipts, ids }: { receipts: readonly QueueReceipt[]; ids: readonly string[] }) =>
      deliveries.track(receipts, ids),
    listOutbox: ({ exporter }: { exporter: string | undefined }) => deliveries.admin.list(exporter),
    clearOutbox: ({ action, exporter }: { action: 'retry' | 'discard'; exporter: string | undefined }) =>
      deliveries.admin.clear(action, exporter),
    takeTurns: parts.takeTurns,
    takeCalls: parts.takeCalls,
    takeRefusals: parts.takeRefusals,

    /** The balance of a budget's key, in the window that holds `time`. */
    async standing({ name, key, time }: { name: string; key: AccountKey; time: number }) {
      const budget = pipelines.budgets.find((each) => each.budget.name === name)?.budget;
      if (!budget) throw new Unavailable(`the replica that keeps the key has no budget "${name}" yet`);
      const ledger = new Ledger(
        (keys) => parts.state.get(keys),
        pipelines,
        parts.host,
        parts.claims,
        sharedTotals?.open(false),
      );
      const { spent, isOver, gaps, isOwnShare, isLost } = await ledger.balance(
        budget,
        key,
        windowAt(time, budget.window),
      );
      if (isOwnShare) throw new Unavailable('the shared total cannot be read from NATS');
      return { spent, isOver, gaps, ...(isLost && { isLost }) };
    },

    async observe({ processor, action, id }: { processor: string; action: keyof Observer; id: string }) {
      try {
        const observer = observers.get(processor);
        if (!observer) throw new SetupError(`the replica that keeps the trace has no ${processor} yet`);
        return { report: await observer[action](id) };
      } catch (error) {
        if (!(error instanceof SetupError)) throw error;
        return { refusal: messageOf(error) };
      }
    },
  };
}
