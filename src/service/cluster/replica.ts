import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Host } from '../../component/host.js';
import type { Observer } from '../../component/processor.js';
import { formatSize } from '../../component/settings.js';
import type { ClusterSettings } from '../../config/cluster-settings.js';
import type { Config } from '../../config/load.js';
import { OUTBOX } from '../../delivery/outbox.js';
import { SetupError } from '../../lib/errors.js';
import { Bucket } from '../../nats/bucket.js';
import { StreamWal } from '../../nats/stream-wal.js';
import { createComponents } from '../../pipelines/components.js';
import { CheckedState } from '../../store/checked-state.js';
import { DamageReporter } from '../../store/damage.js';
import type { Storage } from '../../store/storage.js';
import { splitByTrace } from '../assembly/fragments.js';
import { SPILLED } from '../assembly/spilled.js';
import type { Engine } from '../engine.js';
import { LANE } from '../lanes/lane-queue.js';
import { openPartition } from '../partition.js';
import { createInspector } from '../query/inspector.js';
import type { PartitionDirectory } from '../query/partition-api.js';
import type { ServiceStats } from '../query/stats.js';
import { clusterDirectory } from './directory.js';
import { Leases } from './leases.js';
import { Ownership } from './ownership.js';
import { PartitionQuotas } from './partition-quotas.js';
import { RefusalRelay } from './refusal-relay.js';
import { Router } from './router.js';
import { sharedStoreOf } from './shared-store.js';
import { agesOfAll, reportsOfAll, statusOfAll } from './sums.js';

const KEEP_HEARTBEATS_MS = 3_600_000;

/** An engine that accepts any span for the cluster, and scores the partitions that it leases. `local` holds only copies. */
export async function openReplica(config: Config, host: Host, local: Storage, stats: ServiceStats): Promise<Engine> {
  const cluster = config.service.cluster as ClusterSettings;
  const { name, partitions, lease } = cluster;
  const storageDirectory = config.resolvePath(config.service.storage.directory);
  const copies = join(storageDirectory, 'partitions');
  const damage = new DamageReporter(host, storageDirectory);
  const { link, ledgers, totals: totalsOf } = sharedStoreOf(config, cluster, host);
  const components = createComponents(config, host, ledgers);
  const { pipelines } = components;
  const quotas = new PartitionQuotas(config, components, partitions, host.clock);
  const settings = quotas.settings(() => Math.max(1, ownership.size));
  const totals = totalsOf(pipelines.budgets);

  const table = new Bucket(link, `${name}_leases`);
  const beats = new Bucket(link, `${name}_beats`, lease + KEEP_HEARTBEATS_MS);
  const leases = new Leases({ table, beats }, cluster, host);
  const logOf = (partition: number) => new StreamWal(link, `${name}.intake.${partition}`, settings.storage.max_size);
  const logs = Array.from({ length: partitions }, (_, partition) => logOf(partition));
  const router = new Router(logs, leases, host, stats);
  const directory = clusterDirectory(link, cluster, (partition) => ownership.partition(partition)?.api);
  const relay = new RefusalRelay(directory, host.clock);
  let fail = (_error: unknown) => {};
  const ownership: Ownership = new Ownership(leases, lease, {
    cluster: name,
    link,
    host,
    logOf,
    isLeased: () => leases.areValid,
    directoryOf: (partition) => join(copies, String(partition)),
    fail: (error) => fail(error),
    async standDownReason() {
      const { min_free } = settings.storage;
      const isFull = (await local.freeBytes().catch(() => Infinity)) < min_free;
      return isFull ? `the disk has less than ${formatSize(min_free)} free (service.storage.min_free)` : undefined;
    },
    open: (log, state, isOurs) =>
      openPartition({
        settings,
        host,
        stats,
        totals,
        peers: directory,
        storage: { ...local, wal: log, state: new CheckedState(state, damage), freeBytes: async () => Infinity },
        components: quotas.components(isOurs),
      }),
  });

  try {
    await link.check();
    await ownership.check();
    await rm(copies, { recursive: true, force: true });
    await pipelines.start(local.state);
    await warnOfLeftovers(local, host);
  } catch (error) {
    await link.close();
    throw error;
  }

  const working = () => [...ownership.working.values()];
  const refusal = () => ownership.refusal ?? router.refusal();
  const reports = () => reportsOfAll(working().flatMap((each) => each.reports()));
  return {
    directory,
    observers: new Map([...components.observers.keys()].map((id) => [id, atOwner(directory, id)])),
    inspector: createInspector({ config, host, stats, pipelines, directory, caps: ledgers, reports }),
    consumer: (receiver) => ({
      refusal,
      async accept(payload, decoded) {
        const reason = refusal();
        const result =
          reason === undefined
            ? await router.accept(receiver, payload, decoded)
            : ({ status: 'busy', reason } as const);
        if (result.status === 'busy') relay.add(splitByTrace(decoded));
        return result;
      },
      noteRefused: async (decoded) => relay.add(decoded && splitByTrace(decoded)),
    }),
    start(onError) {
      fail = onError;
      ownership.start();
    },
    status() {
      const own = statusOfAll(working().map((each) => each.status()));
      const anywhere = refusal() ?? own.refusal ?? ownership.standDownReason ?? Object.values(leases.refusals)[0];
      return { ...own, refusal: anywhere, partitions: [...ownership.working.keys()].sort((a, b) => a - b) };
    },
    ages: () => agesOfAll(working().map((each) => each.ages())),
    settled: async () => void (await Promise.all(working().map((each) => each.settled()))),
    async windDown() {
      await ownership.leave();
      await pipelines.close();
    },
    async close() {
      await router.drain();
      await relay.stop();
      await link.close();
      await local.close();
    },
  };
}

/** Sends an observer's calls to the replica that will score the run, because snapshots are kept in its memory. */
function atOwner(directory: PartitionDirectory, processor: string): Observer {
  const observe = (action: keyof Observer) => async (id: string) => {
    const { report, refusal } = await directory.at(id).observe({ processor, action, id });
    if (!report) throw new SetupError(refusal);
    return report;
  };
  return { start: observe('start'), finish: observe('finish') };
}

async function warnOfLeftovers({ wal: log, state }: Storage, host: Host): Promise<void> {
  let hasWork = log.size > 0;
  for (const table of [SPILLED, LANE, OUTBOX])
    hasWork ||= !(await state.scan(table)[Symbol.asyncIterator]().next()).done;
  if (hasWork)
    host.log.warn(
      {},
      'The storage directory holds unfinished work from before service.cluster was set. It stays there until evalcol runs on it without that',
    );
}
