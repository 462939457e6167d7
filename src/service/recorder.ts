import { Journal } from '../history/journal.js';
import type { Closing } from '../history/notes.js';
import { Books } from '../pipelines/books/books.js';
import type { Tally } from '../pipelines/pass.js';
import type { Outcome, Pipelines, ReceivedTrace } from '../pipelines/pipelines.js';
import type { Turn } from '../pipelines/session.js';
import { Draft } from '../store/draft.js';
import type { Change, State } from '../store/state.js';
import type { RowCount } from './census.js';
import type { Deliveries } from './delivery/deliveries.js';
import { Forwarding } from './delivery/forwarding.js';
import { type Entry, entriesOf } from './entries.js';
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
export function startRecord(to: Destinations, space: Workspace) {
  const { pipelines, deliveries, forwarders, waiting, turns, sharedBooks } = to;
  const { storage, committer, settings, host, warn, history, census } = space;
  const read: State['get'] = (keys) => committer.persist(() => storage.state.get(keys));
  const ledger = sharedBooks?.open();
  const books = new Books(read, pipelines, host, ledger);
  const outgoing = deliveries.draft();
  const forwarded = new Draft(read);
  const forwarding = new Forwarding(forwarded, {
    outlets: forwarders,
    mostSpans: settings.limits.max_spans_per_trace,
    send: (outlet, id, spans) =>
      outgoing.add(
        id,
        deliveries.bundle(outlet, (channel) => channel.selectLate?.(pipelines.maskFor(outlet, spans))),
      ),
    drop(spans) {
      host.counters.add('dropped', { item: 'forwarded_span', reason: 'trace_limit' }, spans);
      warn('late limit', `${spans} late span(s) were not forwarded: their trace is over its limits`);
    },
  });
  const journal = history.isOn ? new Journal(history, host) : undefined;
  const changes: Change[] = [];
  const allTurns: Turn[] = [];
  const rows: RowCount[] = [];
  const tallies: Tally[] = [];

  /** `closing` comes with the first pass of a trace. */
  const enter = (entry: Entry, closing: Closing | undefined): void => {
    for (const effect of entry.effects) effect();
    if (entry.row) rows.push(entry.row);
    if (entry.trace) census.countTrace(entry.trace);
    if (entry.story) journal?.add(entry.story, entry.id, closing);
    for (const alert of entry.alerts) journal?.addAlert(alert);
    for (const bundle of entry.bundles) outgoing.add(entry.id, bundle);
    if (entry.waiting) changes.push(...waiting.keep(entry.waiting));
    for (const tally of entry.tallies) tallies.push(tally);
  };

  /** `scored` are the traces of a first pass, in its order. */
  const add = async (outcome: Outcome, scored: readonly ClosedTrace[] = []): Promise<void> => {
    for (const [index, entry] of entriesOf(outcome, scored, to, space).entries()) enter(entry, scored[index]?.closing);
    allTurns.push(...outcome.turns);
    for (const [index, { trace }] of forwarders.length > 0 ? scored.entries() : [])
      forwarding.noteScored(trace, outcome.progress[index]?.isWaiting ?? false);
    for (const outlet of forwarders)
      for (const { row, isNew, revision } of outcome.updates.get(outlet) ?? [])
        if (isNew && revision === undefined) await forwarding.noteSent(row.id, outlet);
  };
  return {
    books,
    add,
    enter,
    /** For spans that came after their trace was scored. */
    async addLate(received: ReceivedTrace): Promise<void> {
      await books.chargeLate(received);
      if (forwarders.length > 0) journal?.addLate(received.trace.id);
      await forwarding.addLate(received.trace);
    },
    async finish(): Promise<Change[]> {
      await books.count({ tallies });
      const { change, outcome: alerts } = books.finish();
      await add(alerts);
      const kept = allTurns.length > 0 ? [await turns.add(allTurns)] : [];
      changes.push(census.countRows(rows));
      if (ledger) changes.push(ledger.change());
      for (const [budget, key] of books.charged) census.noteCharged(budget, key);
      const { changes: queued, receiptsOf } = outgoing.finish();
      return [...changes, change, forwarded.change(), ...kept, ...queued, ...(journal?.finish(receiptsOf) ?? [])];
    },
  };
}
