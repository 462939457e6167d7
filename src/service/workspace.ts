import type { ServiceSettings } from '../config/service-settings.js';
import { History } from '../history/history.js';
import { type Host, occasionalWarnings } from '../component/host.js';
import { CHARGED } from '../pipelines/ledger.js';
import type { Storage } from '../store/storage.js';
import { Assembly } from './assembly/assembly.js';
import { FinishedTraces } from './assembly/finished-traces.js';
import { LateSpans } from './assembly/late-spans.js';
import { SpanKeeper } from './assembly/span-buffer.js';
import type { Census } from './query/stats.js';
import { Committer } from './commit/retrying-store.js';
import { FORWARDED } from './commit/forwarding.js';
import { Uncharged } from './budgets/charger.js';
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
  readonly census: Census;
}

export function createWorkspace(
  settings: ServiceSettings,
  storage: Storage,
  host: Host,
  census: Census,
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
    census,
    late: new LateSpans(hasBudgets || forwardsSpans),
  };
}
