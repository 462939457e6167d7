import { type Closing, Journal } from '../history/journal.js';
import { asText } from '../model/json.js';
import { Books } from '../pipelines/books/books.js';
import type { Outcome, Pipelines, ReceivedTrace } from '../pipelines/pipelines.js';
import type { Turn } from '../pipelines/session.js';
import { Draft } from '../store/draft.js';
import type { Change, State } from '../store/state.js';
import type { Deliveries } from './delivery/deliveries.js';
import { Forwarding } from './delivery/forwarding.js';
import type { SharedBooks } from './shared-books.js';
import type { Sessions } from './waiting/sessions.js';
import type { WaitingRows } from './waiting/waiting-rows.js';
import type { Workspace } from './workspace.js';

/** Everything that a pass through the pipelines can leave behind. */
export interface Destinations {
  readonly pipelines: Pipelines;
  readonly deliveries: Deliveries;
  /** The ids of the outlets that take spans. */
  readonly forwarders: readonly string[];
  readonly waiting: WaitingRows;
  readonly sessions: Sessions;
  /** Takes turns to their sessions, wherever those are kept. */
  readonly turns: { add(turns: readonly Turn[]): Change | Promise<Change> };
  readonly sharedBooks: SharedBooks | undefined;
}

export interface ClosedTrace extends ReceivedTrace {
  readonly closing: Closing;
}

/** Turns the outcomes of passes into the changes of one commit. Rows become text as they are added. */
export function startRecord(
  { pipelines, deliveries, forwarders, waiting, turns, sharedBooks }: Destinations,
  { storage, committer, settings, host, warn, history, census }: Workspace,
) {
  const read: State['get'] = (keys) => committer.persist(() => storage.state.get(keys));
  const ledger = sharedBooks?.open();
  const books = new Books(read, pipelines, host, ledger);
  const outgoing = deliveries.draft();
  const forwarded = new Draft(read);
  const forwarding = new Forwarding(forwarded, {
    outlets: forwarders,
    mostSpans: settings.limits.max_spans_per_trace,
    send: (outlet, id, spans) =>
      outgoing.add(outlet, id, (channel) => channel.selectLate?.(pipelines.maskFor(outlet, spans))),
    drop(spans) {
      host.counters.add('dropped', { item: 'forwarded_span', reason: 'trace_limit' }, spans);
      warn('late limit', `${spans} late span(s) were not forwarded: their trace is over its limits`);
    },
  });
  const journal = history.isOn ? new Journal(history, pipelines, host) : undefined;
  const changes: Change[] = [];
  const allTurns: Turn[] = [];

  /** `scored` are the traces of a first pass, in its order. */
  const add = async (outcome: Outcome, scored: readonly ClosedTrace[] = []): Promise<void> => {
    for (const [index, progress] of outcome.passed.entries()) {
      const closed = scored[index];
      if (closed && progress.run) census.countTrace(closed, progress.run.row, pipelines);
      journal?.add(progress, closed?.closing);
    }
    changes.push(census.countRows(outcome.passed));
    for (const [index, { trace }] of forwarders.length > 0 ? scored.entries() : [])
      forwarding.noteScored(trace, outcome.progress[index]?.isWaiting ?? false);
    for (const [outlet, updates] of outcome.updates) {
      const isForwarder = forwarders.includes(outlet);
      for (const update of updates) {
        // A budget's alert travels with no row, but names the trace that raised it.
        const owner = update.row.id || (asText(update.alerts[0]?.trace_id) ?? '');
        outgoing.add(outlet, owner, (channel) => channel.select(update));
        for (const alert of update.alerts) journal?.addAlert(alert, update);
        if (isForwarder && update.isNew && update.revision === undefined)
          await forwarding.noteSent(update.row.id, outlet);
      }
    }
    for (const each of outcome.progress) if (each.isWaiting) changes.push(...waiting.keep(each));
    allTurns.push(...outcome.turns);
    await books.count(outcome);
  };
  return {
    books,
    add,
    /** For spans that came after their trace was scored. */
    async addLate(received: ReceivedTrace): Promise<void> {
      await books.chargeLate(received);
      if (forwarders.length > 0) journal?.addLate(received.trace.id);
      await forwarding.addLate(received.trace);
    },
    async finish(): Promise<Change[]> {
      const { change, outcome: alerts } = books.finish();
      await add(alerts);
      const kept = allTurns.length > 0 ? [await turns.add(allTurns)] : [];
      if (ledger) changes.push(ledger.change());
      for (const [budget, key] of books.charged) census.noteCharged(budget, key);
      const { changes: queued, receiptsOf } = outgoing.finish();
      return [...changes, change, forwarded.change(), ...kept, ...queued, ...(journal?.finish(receiptsOf) ?? [])];
    },
  };
}
