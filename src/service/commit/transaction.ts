import type { Deliveries } from '../../delivery/deliveries.js';
import type { DeliveryDraft } from '../../delivery/pending-records.js';
import type { Closing } from '../../history/notes.js';
import { Journal } from '../../history/writer.js';
import { Books } from '../../pipelines/ledger.js';
import type { PipelineResult, Pipelines, ReceivedTrace } from '../../pipelines/pipelines.js';
import type { Turn } from '../../pipelines/session.js';
import type { Tally } from '../../pipelines/stage.js';
import { Draft } from '../../store/draft.js';
import type { Change, State } from '../../store/state.js';
import type { SharedBooks } from '../budgets/shared-totals.js';
import type { WaitingRows } from '../lanes/waiting-rows.js';
import type { RowCount } from '../query/stats.js';
import type { Sessions } from '../sessions/sessions.js';
import type { Workspace } from '../workspace.js';
import { type Entry, entriesOf } from './encoded-row.js';
import { Forwarding } from './forwarding.js';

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
export class Recorder {
  readonly books: Books;
  readonly #to: Destinations;
  readonly #space: Workspace;
  readonly #ledger: ReturnType<SharedBooks['open']> | undefined;
  readonly #outgoing: DeliveryDraft;
  readonly #forwarded: Draft;
  readonly #forwarding: Forwarding;
  readonly #journal: Journal | undefined;
  readonly #changes: Change[] = [];
  readonly #turns: Turn[] = [];
  readonly #rows: RowCount[] = [];
  readonly #tallies: Tally[] = [];

  constructor(to: Destinations, space: Workspace) {
    const { pipelines, deliveries, forwarders, sharedBooks } = to;
    const { storage, committer, settings, host, warn, history } = space;
    const read: State['get'] = (keys) => committer.persist(() => storage.state.get(keys));
    this.#to = to;
    this.#space = space;
    this.#ledger = sharedBooks?.open();
    this.books = new Books(read, pipelines, host, this.#ledger);
    this.#outgoing = deliveries.draft();
    this.#forwarded = new Draft(read);
    this.#forwarding = new Forwarding(this.#forwarded, {
      outlets: forwarders,
      mostSpans: settings.limits.max_spans_per_trace,
      send: (outlet, id, spans) =>
        this.#outgoing.add(
          id,
          deliveries.bundle(outlet, (channel) => channel.selectLate?.(pipelines.maskFor(outlet, spans))),
        ),
      drop(spans) {
        host.counters.add('dropped', { item: 'forwarded_span', reason: 'trace_limit' }, spans);
        warn('late limit', `${spans} late span(s) were not forwarded: their trace is over its limits`);
      },
    });
    this.#journal = history.isOn ? new Journal(history, host) : undefined;
  }

  /** `closing` comes with the first pass of a trace. */
  enter(entry: Entry, closing: Closing | undefined): void {
    for (const effect of entry.effects) effect();
    if (entry.row) this.#rows.push(entry.row);
    if (entry.trace) this.#space.stats.countTrace(entry.trace);
    if (entry.story) this.#journal?.add(entry.story, entry.id, closing);
    for (const alert of entry.alerts) this.#journal?.addAlert(alert);
    for (const bundle of entry.bundles) this.#outgoing.add(entry.id, bundle);
    if (entry.waiting) this.#changes.push(...this.#to.waiting.keep(entry.waiting));
    for (const tally of entry.tallies) this.#tallies.push(tally);
  }

  /** `scored` are the traces of a first pass, in its order. */
  async add(outcome: PipelineResult, scored: readonly ClosedTrace[] = []): Promise<void> {
    const { forwarders } = this.#to;
    for (const [index, entry] of entriesOf(outcome, scored, this.#to, this.#space).entries())
      this.enter(entry, scored[index]?.closing);
    this.#turns.push(...outcome.turns);
    for (const [index, { trace }] of forwarders.length > 0 ? scored.entries() : [])
      this.#forwarding.noteScored(trace, outcome.progress[index]?.isWaiting ?? false);
    for (const outlet of forwarders)
      for (const { row, isNew, revision } of outcome.updates.get(outlet) ?? [])
        if (isNew && revision === undefined) await this.#forwarding.noteSent(row.id, outlet);
  }

  /** For spans that came after their trace was scored. */
  async addLate(received: ReceivedTrace): Promise<void> {
    await this.books.chargeLate(received);
    if (this.#to.forwarders.length > 0) this.#journal?.addLate(received.trace.id);
    await this.#forwarding.addLate(received.trace);
  }

  async finish(): Promise<Change[]> {
    const { books } = this;
    const { stats } = this.#space;
    await books.count({ tallies: this.#tallies });
    const { change, outcome: alerts } = books.finish();
    await this.add(alerts);
    const kept = this.#turns.length > 0 ? [await this.#to.turns.add(this.#turns)] : [];
    this.#changes.push(stats.countRows(this.#rows));
    if (this.#ledger) this.#changes.push(this.#ledger.change());
    for (const [budget, key] of books.charged) stats.noteCharged(budget, key);
    const queued = this.#outgoing.finish();
    const told = this.#journal?.finish(this.#outgoing) ?? [];
    return [...this.#changes, change, this.#forwarded.change(), ...kept, ...queued, ...told];
  }
}
