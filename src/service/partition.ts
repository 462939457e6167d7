import type { Host } from '../component/host.js';
import type { Consumer } from '../component/receiver.js';
import type { ServiceSettings } from '../config/service-settings.js';
import { Deliveries } from '../delivery/deliveries.js';
import type { Components } from '../pipelines/components.js';
import type { SharedState } from '../store/shared.js';
import type { Storage } from '../store/storage.js';
import { SharedBooks } from './budgets/shared-totals.js';
import { Admission } from './ingest/admission.js';
import { Follower } from './ingest/follower.js';
import { IntakeDesk } from './ingest/ingester.js';
import { WaitingRows } from './lanes/waiting-rows.js';
import { type Directory, type PartitionApi, recordsOf } from './query/partition-api.js';
import type { ServiceStats } from './query/stats.js';
import { Finisher } from './scheduler.js';
import { Rehearsals } from './scoring/speculation.js';
import { TurnPost } from './sessions/router.js';
import { Sessions } from './sessions/sessions.js';
import { createWorkspace } from './workspace.js';

export interface PartitionStatus {
  /** Why senders are being turned away, if they are. */
  readonly refusal: string | undefined;
  readonly openTraces: number;
  readonly storedBytes: number;
  /** Undelivered records, by exporter, and by `exporter#channel` for its side channels. */
  readonly backlogs: Readonly<Record<string, number>>;
  /** Rows that wait for a slow score, by processor. */
  readonly lanes: Readonly<Record<string, number>>;
  /** Rows that wait for any slow score. */
  readonly pendingRows: number;
}

export interface QueueAges {
  readonly assembly: number;
  readonly lanes: Readonly<Record<string, number>>;
  readonly exporters: Readonly<Record<string, number>>;
}

export type DeliveryReport = ReturnType<Deliveries['reports']>[number];

/** The traces of one intake log and one state, from assembly to delivery. One process alone has a single partition. */
export interface Partition {
  readonly records: PartitionApi;
  intake(receiver: string): Consumer;
  /** Begins to score and deliver. `fail` is told of a fault that it cannot work on from. */
  start(fail: (error: unknown) => void): void;
  status(): PartitionStatus;
  /** For how many milliseconds the oldest item of each queue has waited. */
  ages(): QueueAges;
  reports(): DeliveryReport[];
  settled(): Promise<void>;
  /** Ends the scoring and delivering, while spans are still taken. Only a shutdown finishes a trace early. */
  windDown(reason: 'shutdown' | 'handover'): Promise<void>;
  /** Waits for the requests that it has taken. */
  drain(): Promise<void>;
}

export interface PartitionTerms {
  readonly settings: ServiceSettings;
  readonly components: Pick<Components, 'pipelines' | 'outlets' | 'observers'>;
  readonly storage: Storage;
  readonly host: Host;
  readonly stats: ServiceStats;
  /** The budgets and pass rates, where other processes add to them too. */
  readonly totals?: SharedState | undefined;
  /** The other partitions, which keep some of its traces' sessions. */
  readonly peers?: Directory | undefined;
}

/** Recovers from the back, so that each stage is ready before anything reaches it. */
export async function openPartition(terms: PartitionTerms): Promise<Partition> {
  const { settings, components, storage, host, stats, totals, peers } = terms;
  const { pipelines, outlets, observers } = components;
  const forwarders = outlets.filter(({ channel }) => channel.selectLate).map(({ id }) => id);
  const needs = { hasBudgets: pipelines.budgets.length > 0, forwardsSpans: forwarders.length > 0 };
  const space = createWorkspace(settings, storage, host, stats, needs);

  const deliveries = new Deliveries(outlets, storage.state, host);
  const desk = new IntakeDesk(space);
  const waiting = new WaitingRows(space, pipelines);
  const sessions = new Sessions(space);
  const sharedBooks = totals && new SharedBooks(totals, space);
  const turnPost = peers && new TurnPost(space, sessions, peers);
  const relays = [sharedBooks?.relay, turnPost?.relay].filter((relay) => relay !== undefined);
  const turns = turnPost?.relay ?? sessions;
  const destinations = { pipelines, deliveries, forwarders, waiting, sessions, turns, sharedBooks };
  const rehearsals = new Rehearsals(space, destinations);
  desk.onGrown = (traces) => rehearsals.noteGrown(traces);
  const finisher = new Finisher(space, desk, destinations, rehearsals);
  const admission = new Admission(space, desk, finisher, relays);
  const follower = storage.wal.isShared ? new Follower(space, desk, admission) : undefined;

  await space.history.recover();
  await space.finished.recover();
  await deliveries.recover();
  for (const relay of relays) await relay.recover();
  await desk.recover();
  await finisher.recover();
  await admission.watchDisk();

  return {
    records: recordsOf(space, destinations, observers, (sender, packets) =>
      finisher.submit(async () => (await turnPost?.receive(sender, packets)) ?? []),
    ),
    intake: (receiver) => ({
      refusal: () => admission.refusal(),
      async accept(payload, decoded) {
        const reason = admission.refusal();
        if (reason !== undefined) return { status: 'busy', reason };
        const receipt = await desk.accept(receiver, payload, decoded);
        await admission.pace();
        return receipt;
      },
    }),
    start(fail) {
      deliveries.start();
      rehearsals.start();
      sharedBooks?.start(finisher);
      turnPost?.start();
      waiting.onResult = () => void finisher.workThriftily().catch(fail);
      waiting.open();
      space.uptime.start(() => {
        void admission.watchDisk();
        finisher.workThriftily().catch(fail);
      });
      follower?.start(fail);
    },
    status: () => ({
      refusal: admission.refusal() ?? follower?.refusal(),
      openTraces: space.assembly.size,
      storedBytes: storage.wal.size + space.keeper.parkedBytes,
      backlogs: deliveries.backlogs,
      lanes: waiting.backlogs,
      pendingRows: waiting.size,
    }),
    ages() {
      const [uptime, date] = [space.uptime.now(), host.clock.date()];
      const lanes = Object.entries(waiting.oldest).map(([id, since = date]) => [id, Math.max(0, date - since)]);
      const exporters = Object.fromEntries(deliveries.reports().map(({ id, age }) => [id, age ?? 0]));
      return { exporters, assembly: uptime - (space.assembly.oldest ?? uptime), lanes: Object.fromEntries(lanes) };
    },
    reports: () => deliveries.reports(),
    async settled() {
      await admission.watchDisk();
      await desk.drain();
      await rehearsals.idle();
      await finisher.work();
      await deliveries.settled();
    },
    async windDown(reason) {
      await follower?.stop();
      space.uptime.stop();
      await desk.drain();
      await rehearsals.stop();
      try {
        await finisher.stop(reason === 'shutdown');
      } finally {
        await Promise.all(relays.map((relay) => relay.stop()));
        await waiting.close();
        await deliveries.stop();
      }
    },
    drain: () => desk.drain(),
  };
}
