import type { Key } from '../../budgets/accounts.js';
import type { Observer } from '../../component/processor.js';
import { outline } from '../../history/content.js';
import type { Receipt } from '../../history/notes.js';
import { type Query, search } from '../../history/search.js';
import { messageOf, SetupError } from '../../lib/errors.js';
import type { SpanOutline } from '../../model/outline.js';
import type { Telemetry } from '../../model/span.js';
import { windowAt } from '../../model/window.js';
import { Books } from '../../pipelines/ledger.js';
import type { Turn } from '../../pipelines/session.js';
import { Unavailable } from '../../store/shared.js';
import type { Wait } from '../assembly/open-trace.js';
import { toTrace } from '../assembly/open-trace.js';
import type { Packet } from '../commit/partition-outbox.js';
import type { Destinations } from '../commit/transaction.js';
import type { Workspace } from '../workspace.js';

const LARGEST_PREVIEW = 8 * 2 ** 20;

export interface OpenTraceReport {
  readonly wait: Wait;
  /** Milliseconds since its first span, and since its last. */
  readonly age: number;
  readonly quietFor: number;
  readonly spanCount: number;
  readonly spans: readonly SpanOutline[];
}

/** What can be asked of a partition. Each question and each answer is one JSON value, since it may be on another replica. */
export type PartitionApi = ReturnType<typeof recordsOf>;

/** Finds the partitions of a service. */
export interface Directory {
  /** The one that keeps a trace, or a session's notes. It is the same object for the same partition. */
  at(id: string): PartitionApi;
  /** One that is quick to reach, for what any can answer. */
  nearest(): PartitionApi;
  all(): readonly PartitionApi[];
}

export function recordsOf(
  { assembly, keeper, finished, history, uptime, storage, host }: Workspace,
  { pipelines, deliveries, sharedBooks }: Destinations,
  observers: ReadonlyMap<string, Observer>,
  takeTurns: (sender: string, packets: readonly Packet<Turn>[]) => Promise<void>,
) {
  const openTrace = async (id: string): Promise<OpenTraceReport | undefined> => {
    const found = assembly.find(id);
    if (!found) return undefined;
    const { trace, wait } = found;
    const [age, quietFor] = [uptime.now() - trace.firstSeen, uptime.now() - trace.lastSeen];
    // It may close meanwhile, and its spans be freed.
    const [telemetry]: (Telemetry | undefined)[] =
      trace.bytes <= LARGEST_PREVIEW ? await keeper.gather([trace]).catch(() => []) : [];
    const run = telemetry?.spans.length ? await pipelines.preview(toTrace(trace, telemetry)) : undefined;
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
    track: ({ receipts, ids }: { receipts: readonly Receipt[]; ids: readonly string[] }) =>
      deliveries.track(receipts, ids),
    listOutbox: ({ exporter }: { exporter: string | undefined }) => deliveries.office.list(exporter),
    clearOutbox: ({ action, exporter }: { action: 'retry' | 'discard'; exporter: string | undefined }) =>
      deliveries.office.clear(action, exporter),

    /** Where a key stands in the window that holds `time`. */
    async standing({ name, key, time }: { name: string; key: Key; time: number }) {
      const budget = pipelines.budgets.find((each) => each.budget.name === name)?.budget;
      if (!budget) throw new Unavailable(`the replica that keeps the key has no budget "${name}" yet`);
      const books = new Books((keys) => storage.state.get(keys), pipelines, host, sharedBooks?.open(false));
      const { spent, isOver, gaps, isOwnShare } = await books.standing(budget, key, windowAt(time, budget.window));
      if (isOwnShare) throw new Unavailable('the shared total cannot be read from NATS');
      return { spent, isOver, gaps };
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

    takeTurns: ({ sender, packets }: { sender: string; packets: readonly Packet<Turn>[] }) =>
      takeTurns(sender, packets),
  };
}
