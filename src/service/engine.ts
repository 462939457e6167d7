import type { Host } from '../component/host.js';
import type { Observer } from '../component/processor.js';
import type { Config } from '../config/load.js';
import { createComponents } from '../pipelines/components.js';
import type { Storage } from '../store/storage.js';
import { openPartition, type Partition, type PartitionStatus } from './partition.js';
import { createInspector, type Inspector } from './query/inspector.js';
import type { PartitionDirectory } from './query/partition-api.js';
import type { ServiceStats } from './query/stats.js';

export interface EngineStatus extends PartitionStatus {
  /** In a cluster, the partitions that this replica scores. */
  readonly partitions?: readonly number[];
}

/** Everything behind the receivers, for one config: a lone partition, or a replica of a cluster. A reload replaces it. */
export interface Engine extends Pick<Partition, 'consumer' | 'start' | 'ages' | 'settled' | 'windDown'> {
  readonly directory: PartitionDirectory;
  readonly observers: ReadonlyMap<string, Observer>;
  readonly inspector: Inspector;
  status(): EngineStatus;
  /** Waits for the requests in flight, and closes the storage. */
  close(): Promise<void>;
}

/** The engine takes ownership of the storage, and closes it even if opening fails. */
export async function openEngine(config: Config, host: Host, storage: Storage, stats: ServiceStats): Promise<Engine> {
  try {
    const open =
      config.service.cluster?.share === 'all' ? (await import('./cluster/replica.js')).openReplica : openAlone;
    return await open(config, host, storage, stats);
  } catch (error) {
    await storage.close();
    throw error;
  }
}

/** An engine that keeps all of its traces in its own storage. */
async function openAlone(config: Config, host: Host, storage: Storage, stats: ServiceStats): Promise<Engine> {
  const { service: settings } = config;
  const { state } = storage;
  const shared =
    settings.cluster && (await import('./cluster/shared-store.js')).sharedStoreOf(config, settings.cluster, host);
  const caps = shared?.ledgers ?? state;
  try {
    await shared?.link.check();
    const components = createComponents(config, host, { caps, verdicts: state });
    const { pipelines, observers } = components;
    await pipelines.start(state);
    const totals = shared?.totals(pipelines.budgets);
    const partition = await openPartition({ settings, components, storage, host, stats, totals });
    const { api, reports } = partition;
    const directory = { at: () => api, nearest: () => api, all: () => [api] };
    return {
      ...partition,
      directory,
      observers,
      inspector: createInspector({ config, host, stats, pipelines, directory, caps, reports }),
      async close() {
        await partition.drain();
        await shared?.link.close();
        await storage.close();
      },
    };
  } catch (error) {
    await shared?.link.close();
    throw error;
  }
}
