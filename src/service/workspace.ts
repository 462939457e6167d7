import { type Host, occasionalWarnings } from '../component/host.js';
import type { ServiceSettings } from '../config/service-settings.js';
import { History } from '../history/history.js';
import { CHARGED } from '../pipelines/ledger.js';
import type { Storage } from '../store/storage.js';
import { Assembly } from './assembly/assembly.js';
import { FinishedTraces } from './assembly/finished-traces.js';
import { LateSpans } from './assembly/late-spans.js';
import { SpanKeeper } from './assembly/span-buffer.js';
import { Uncharged } from './budgets/charger.js';
import { FORWARDED } from './commit/forwarding.js';
import { Committer } from './commit/retrying-store.js';
import type { ServiceStats } from './query/stats.js';
import { Uptime } from './uptime.js';

/** What the two halves of the service share: the intake opens traces, and the finisher closes them. */
export interface Workspace {
  readonly settings: ServiceSettings;
  readonly host: Host;
  /** Says each thing at most once in a while. */
  readonly warn: ReturnType<typeof occasionalWarnings>;
  readonly storage: Storage;
  readonly committer: Committer;
  readonly uptime: Uptime;
  readonly assembly: Assembly;
  readonly keeper: SpanKeeper;
  readonly finished: FinishedTraces;
  readonly uncharged: Uncharged;
  readonly late: LateSpans;
  readonly history: History;
  readonly stats: ServiceStats;
}

export function createWorkspace(
  settings: ServiceSettings,
  storage: Storage,
  host: Host,
  stats: ServiceStats,
  { hasBudgets, forwardsSpans }: { readonly hasBudgets: boolean; readonly forwardsSpans: boolean },
): Workspace {
  const traceTables = [...(hasBudgets ? [CHARGED] : []), ...(forwardsSpans ? [FORWARDED] : [])];
  return {
    settings,
    host,
    warn: occasionalWarnings(host),
    storage,
    committer: new Committer(storage.state, host),
    uptime: new Uptime(host.clock),
    assembly: new Assembly(settings),
    keeper: new SpanKeeper(storage, () => settings.limits.span_memory),
    finished: new FinishedTraces(storage.state, settings.assembly.remember, traceTables),
    uncharged: new Uncharged(hasBudgets),
    history: new History(settings.history, storage.state, host),
    stats,
    late: new LateSpans(hasBudgets || forwardsSpans),
  };
}
