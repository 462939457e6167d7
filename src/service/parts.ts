import { CHARGED } from '../budgets/ledger.js';
import type { LedgerEntry } from '../budgets/ledger-entry.js';
import { type Host, occasionalWarnings } from '../component/host.js';
import type { ServiceSettings } from '../config/service-settings.js';
import { Deliveries } from '../delivery/deliveries.js';
import { History } from '../history/history.js';
import type { CallRecord } from '../model/call-record.js';
import type { Components } from '../pipelines/components.js';
import type { Turn } from '../pipelines/session.js';
import type { SharedState } from '../store/shared.js';
import type { Change } from '../store/state.js';
import type { Storage } from '../store/storage.js';
import { Assembler } from './assembly/assembler.js';
import { Assembly } from './assembly/assembly.js';
import { FinishedTraces } from './assembly/finished-traces.js';
import { MissingParents } from './assembly/missing-parents.js';
import type { OpenTrace } from './assembly/open-trace.js';
import { SpanBuffer } from './assembly/span-buffer.js';
import { Charger } from './budgets/charger.js';
import { RecentCalls } from './budgets/recent-calls.js';
import { sharedClaims } from './budgets/shared-claims.js';
import { SharedTotals } from './budgets/shared-totals.js';
import { Checkpoints } from './commit/checkpoints.js';
import { rowEncoder } from './commit/encoded-row.js';
import { FORWARDED, type ForwardingOptions } from './commit/forwarding.js';
import { maintain } from './commit/maintenance.js';
import { PartitionOutbox } from './commit/partition-outbox.js';
import { Retention } from './commit/retention.js';
import { RetryingStore } from './commit/retrying-store.js';
import { Transaction } from './commit/transaction.js';
import { ArrivalClock } from './ingest/arrival-clock.js';
import { createIngestion } from './ingest/ingestion.js';
import { WaitingRows } from './lanes/waiting-rows.js';
import type { PartitionDirectory } from './query/partition-api.js';
import type { ServiceStats } from './query/stats.js';
import { Scheduler } from './scheduler.js';
import { Reopener } from './scoring/reopener.js';
import { Reviser } from './scoring/reviser.js';
import { Speculation } from './scoring/speculation.js';
import { TraceBatcher } from './scoring/trace-batcher.js';
import { TraceScorer } from './scoring/trace-scorer.js';
import { Sessions } from './sessions/sessions.js';
import { TurnSender } from './sessions/turn-sender.js';
import { createSpanPath } from './span-path.js';
import { Uptime } from './uptime.js';

export interface PartitionOptions {
  readonly settings: ServiceSettings;
  readonly components: Pick<Components, 'pipelines' | 'channels' | 'observers'>;
  readonly storage: Storage;
  readonly host: Host;
  readonly stats: ServiceStats;
  /** Set if other processes add to the same budgets and pass rates. */
  readonly totals?: SharedState | undefined;
  /** Set in a cluster, where other partitions keep the sessions and the spend of some of this one's traces. */
  readonly peers?: PartitionDirectory | undefined;
}

/** Constructs the parts of a partition, and gives each what it uses. Nothing is read or started yet. */
export function createParts({ settings, components, storage, host, stats, totals, peers }: PartitionOptions) {
  const { pipelines, channels } = components;
  const { wal, state, setAside } = storage;
  const { clock } = host;
  const hasBudgets = pipelines.budgets.length > 0;
  const forwarding = forwardingOptions(components, settings, host);

  // What the results of scoring are written to.
  const uptime = new Uptime(clock);
  const arrivals = new ArrivalClock(uptime);
  const store = new RetryingStore(state, host);
  const deliveries = new Deliveries(channels, state, host);
  const history = new History(settings.history, state, host);
  const waitingRows = new WaitingRows(pipelines, store, host);
  const sessions = new Sessions(settings.sessions, store, arrivals, host);
  const turnOutbox = peers && new PartitionOutbox<Turn>('turns', state, host);
  const turnSender = turnOutbox && new TurnSender(turnOutbox);
  const chargeOutbox = totals && new PartitionOutbox<LedgerEntry>('charges', state, host);
  const callOutbox = peers && new PartitionOutbox<CallRecord>('calls', state, host);
  const partitionOutboxes = [chargeOutbox, turnOutbox, callOutbox].filter((each) => each !== undefined);
  const sharedTotals =
    totals &&
    chargeOutbox &&
    new SharedTotals({ shared: totals, outbox: chargeOutbox, store, clock, isReplica: !!peers });
  const recentCalls = new RecentCalls(state, uptime, host);
  const claims = totals ? sharedClaims({ shared: totals, store, host, isReplica: !!peers }) : recentCalls.claims;
  const spend = {
    add(calls: readonly CallRecord[]): Change {
      const added = calls.filter(({ isWithdrawn }) => !isWithdrawn);
      const surplus = [...recentCalls.surplusOf(added), ...calls.filter(({ isWithdrawn }) => isWithdrawn)];
      return { writes: [], apply: () => stats.countSpend(added, surplus) };
    },
  };

  // Nearly every part uses some of these four. Its own `Parts` interface says which.
  const basics = { store, uptime, host, clock };

  // Ingestion and assembly.
  const assembly = new Assembly(settings);
  const buffer = new SpanBuffer(storage, () => settings.limits.span_memory);
  // A trace's charges and its forwarded spans are stored under these key prefixes, and are deleted with its mark.
  const perTracePrefixes = [...(hasBudgets ? [CHARGED] : []), ...(forwarding ? [FORWARDED] : [])];
  const finished = new FinishedTraces(state, settings.assembly, perTracePrefixes);
  const traces = { assembly, buffer, finished, parents: new MissingParents(state) };
  const onGrown = (grown: readonly OpenTrace[]) => {
    if (hasBudgets) charger.noteGrown(grown);
    speculation.noteGrown(grown);
  };
  const assembler: Assembler = new Assembler({ ...basics, ...traces, settings, uptime: arrivals, onGrown });
  const ingestion = createIngestion({
    ...{ ...basics, ...traces, settings, storage, assembler, arrivals, partitionOutboxes, hasBudgets },
    work: () => scheduler.wake({ force: true }),
    storeCheckpoint: () => scheduler.runExclusive(() => checkpoints.commit([])),
  });
  const { watermark, pace, refusals } = ingestion;

  // Committing.
  const retention = new Retention({ ...traces, settings, storage });
  const checkpoints: Checkpoints = new Checkpoints({ ...basics, wal, assembler, watermark, retention });
  const encodeRows = rowEncoder(pipelines, deliveries, history);
  const outputs = {
    deliveries,
    waitingRows,
    sharedTotals,
    recentCalls,
    claims,
    forwarding,
    history,
    stats,
    checkpoints,
  };
  const begin = () =>
    new Transaction({
      ...basics,
      ...outputs,
      pipelines,
      encodeRows,
      finished,
      sessions: turnSender ?? sessions,
      spend: callOutbox ?? spend,
    });

  // Scoring.
  const speculation = new Speculation({ ...basics, ...traces, settings, pipelines, encodeRows, waitingRows, refusals });
  const batcher = new TraceBatcher({ ...basics, ...traces, assembler, speculation, checkpoints, setAside });
  const reviser = new Reviser({ ...basics, settings, pipelines, finished, waitingRows });
  const scorer = new TraceScorer({ ...basics, ...traces, pipelines, speculation, reviser, refusals });
  const charger = new Charger({ ...basics, batcher, buffer, begin });
  const reopener = new Reopener({ ...basics, ...traces, batcher, refusals, history, onGrown });
  const scoring = { pipelines, speculation, batcher, scorer, charger, reopener, reviser, sessions, begin };

  // The path of a span, and the loop that drives it.
  const spanPath = createSpanPath({ ...ingestion, ...scoring, buffer, checkpoints, stats, host });
  const scheduler: Scheduler = new Scheduler({
    ...basics,
    ...scoring,
    settings,
    spanPath,
    assembly,
    waitingRows,
    watermark,
    maintain: () =>
      maintain({ ...basics, ...traces, settings, sessions, charger, recentCalls, history, checkpoints, pace }),
  });

  const control = { spanPath, assembler, scheduler, spend, turnOutbox, callOutbox, partitionOutboxes };
  return { ...basics, ...traces, ...ingestion, ...outputs, ...scoring, ...control };
}

function forwardingOptions(
  { channels }: PartitionOptions['components'],
  { limits }: ServiceSettings,
  host: Host,
): ForwardingOptions | undefined {
  const channelIds = channels.filter(({ channel }) => channel.selectLate).map(({ id }) => id);
  const warn = occasionalWarnings(host);
  const drop = (spans: number) => {
    host.counters.add('dropped', { item: 'forwarded_span', reason: 'trace_limit' }, spans);
    warn('late limit', `${spans} late span(s) were not forwarded: their trace is over its limits`);
  };
  return channelIds.length > 0 ? { channelIds, maxSpans: limits.max_spans_per_trace, drop } : undefined;
}
