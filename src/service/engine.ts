import type { Host } from '../component/host.js';
import type { Observer } from '../component/processor.js';
import type { Config } from '../config/load.js';
import { createComponents } from '../pipelines/components.js';
import type { Storage } from '../store/storage.js';
import { openPartition, type Partition, type PartitionStatus } from './partition.js';
import { createInspector, type Inspector } from './query/inspector.js';
import type { Directory } from './query/partition-api.js';
import type { ServiceStats } from './query/stats.js';

export interface EngineStatus extends PartitionStatus {
  /** In a cluster, those that this replica scores. */
  readonly partitions?: readonly number[];
}

/** All of the service that stands behind its receivers, for one config. A reload replaces it. */
export interface Engine extends Pick<Partition, 'intake' | 'start' | 'ages' | 'settled' | 'windDown'> {
  readonly directory: Directory;
  readonly observers: ReadonlyMap<string, Observer>;
  readonly inspector: Inspector;
  status(): EngineStatus;
  /** Waits for the requests that it has taken, and closes the storage. */
  close(): Promise<void>;
}

/** The storage is the engine's to close. */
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
  const commons =
    settings.cluster && (await import('./cluster/shared-store.js')).commonsOf(config, settings.cluster, host);
  const caps = commons?.ledgers ?? state;
  try {
    await commons?.link.check();
    const components = createComponents(config, host, { caps, verdicts: state });
    const { pipelines, observers } = components;
    await pipelines.start(state);
    const totals = commons?.totals(pipelines.budgets);
    const partition = await openPartition({ settings, components, storage, host, stats, totals });
    const { records, reports } = partition;
    const directory = { at: () => records, nearest: () => records, all: () => [records] };
    return {
      ...partition,
      directory,
      observers,
      inspector: createInspector({ config, host, stats, pipelines, directory, caps, reports }),
      async close() {
        await partition.drain();
        await commons?.link.close();
        await storage.close();
      },
    };
  } catch (error) {
    await commons?.link.close();
    throw error;
  }
}
