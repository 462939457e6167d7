import pLimit from 'p-limit';
import type { Host } from '../component/host.js';
import type { Observer } from '../component/processor.js';
import type { Consumer } from '../component/receiver.js';
import type { Config } from '../config/load.js';
import { messageOf, SetupError } from '../lib/errors.js';
import type { Fields } from '../lib/json.js';
import { lazy } from '../lib/memo.js';
import { openStorage, type Storage } from '../store/storage.js';
import { type EngineStatus, openEngine } from './engine.js';
import { type Listeners, listen, type Urls } from './listeners.js';
import type { QueueAges } from './partition.js';
import { allOutboxes, type Outboxes } from './query/all-outboxes.js';
import type { Inspector } from './query/inspector.js';
import { ServiceStats } from './query/stats.js';

export interface ServiceStatus extends EngineStatus {
  readonly isShuttingDown: boolean;
}

export interface Service {
  /** By receiver id, then by protocol. */
  readonly urls: Urls;
  /** Resolves only if the service meets an error that it cannot recover from. What was accepted is safe on disk. */
  readonly failed: Promise<unknown>;
  /** The queues and dead letters of the exporters. */
  readonly outbox: Outboxes;
  /** The absolute path of its storage directory. */
  readonly storage: string;
  /** The processors that take snapshots around runs, by id. */
  readonly observers: ReadonlyMap<string, Observer>;
  status(): ServiceStatus;
  ages(): QueueAges;
  /** Asks about history, budgets and queues. If a reload interrupts `look`, it is called again. */
  inspect<Result>(look: (inspector: Inspector) => Promise<Result>): Promise<Result>;
  /** How much of a budget is left for a key. Undefined if there is no budget of that name. */
  allowance(budget: string, key: string): Promise<Fields | undefined>;
  /** Resolves once every trace that is due has been scored, and delivered unless its exporter is failing. Slow scores may be still to come. */
  settled(): Promise<void>;
  /** Switches to another config, keeping every open trace. If that cannot start, it rejects and keeps the old config. */
  reload(config: Config): Promise<void>;
  /** Stops receiving, scores the traces that have a root, and delivers what it can. */
  stop(): Promise<void>;
}

const storageOf = ({ resolvePath, service }: Config) => resolvePath(service.storage.directory);
const clusterIdentityOf = ({ service: { cluster } }: Config) =>
  [cluster?.name, cluster?.share, cluster?.partitions].join();

export async function startService(
  first: Config,
  host: Host,
  open: (directory: string, host: Host) => Promise<Storage> = openStorage,
): Promise<Service> {
  const stats = new ServiceStats(host);
  const engineFor = async (config: Config) => {
    if (config.pipelines.every(({ receivers }) => receivers.length === 0))
      throw new SetupError('No pipeline has a receiver, so nothing could arrive. Add "receivers: { otlp: }"');
    return openEngine(config, host, await open(storageOf(config), host), stats);
  };
  let config = first;
  let engine = await engineFor(config);
  /** Set while a reload is between engines. Requests wait for it, and are not refused. */
  let handover: Promise<unknown> | undefined;
  let isShuttingDown = false;
  let isBroken = false;
  const withEngine = <Result>(work: () => Promise<Result>): Promise<Result> =>
    handover ? handover.then(() => withEngine(work)) : work();

  const stopReason = () => (isShuttingDown || isBroken ? 'evalcol is shutting down' : undefined);
  const consumerFor = (receiver: string): Consumer => ({
    refusal: () => stopReason() ?? (handover ? undefined : engine.consumer(receiver).refusal()),
    accept: (payload, decoded) =>
      withEngine(async () => {
        const reason = stopReason();
        if (!reason) return engine.consumer(receiver).accept(payload, decoded);
        await engine.consumer(receiver).noteRefused(decoded);
        return { status: 'busy', reason };
      }),
    noteRefused: (decoded) => withEngine(() => engine.consumer(receiver).noteRefused(decoded)),
  });

  let listeners: Listeners;
  try {
    listeners = await listen(config, host, consumerFor);
  } catch (error) {
    await engine.close();
    throw error;
  }
  let fail = (_error: unknown) => {};
  const failed = new Promise((resolve) => {
    fail = resolve;
  });
  engine.start(fail);

  /** Stops a part of the service, and starts it under `next`. If that fails, restores it under the old config, and throws. */
  const replace = async (next: Config, stop: () => Promise<void>, make: (config: Config) => Promise<void>) => {
    await stop();
    await make(next).catch(async (error) => {
      await make(config).catch((cause) => {
        isBroken = true;
        fail(new SetupError(`The old config could not be started again: ${messageOf(cause)}`));
      });
      throw error;
    });
  };
  const replaceEngine = async (next: Config) => {
    await engine.windDown('handover').catch(fail);
    const replaced = replace(next, engine.close, async (each) => {
      engine = await engineFor(each);
      engine.start(fail);
    });
    handover = replaced
      .catch(() => {})
      .finally(() => {
        handover = undefined;
      });
    return handover.then(() => replaced);
  };
  const reload = async (next: Config) => {
    if (stopReason()) throw new SetupError('evalcol is stopping');
    if (storageOf(next) !== storageOf(config))
      throw new SetupError('A change of service.storage.directory needs a restart');
    if (clusterIdentityOf(next) !== clusterIdentityOf(config))
      throw new SetupError(
        'Joining or leaving a cluster, or a change of its name, share or partitions, needs a restart',
      );
    const keepsListeners = listeners.matches(next);
    await replaceEngine(next);
    try {
      if (!keepsListeners)
        await replace(next, listeners.stop, async (each) => {
          listeners = await listen(each, host, consumerFor);
        });
    } catch (error) {
      await replaceEngine(config);
      throw error;
    }
    config = next;
  };

  const inspect: Service['inspect'] = (look) =>
    withEngine(() => {
      const asked = engine;
      return look(asked.inspector).catch((error) =>
        handover || asked !== engine ? inspect(look) : Promise.reject(error),
      );
    });

  const oneAtATime = pLimit(1);
  return {
    failed,
    storage: storageOf(config),
    get urls() {
      return listeners.urls;
    },
    get observers() {
      return engine.observers;
    },
    outbox: {
      list: (...given) => withEngine(() => allOutboxes(engine.directory).list(...given)),
      clear: (...given) => withEngine(() => allOutboxes(engine.directory).clear(...given)),
    },
    status: () => ({ ...engine.status(), ...(stopReason() && { refusal: stopReason() }), isShuttingDown }),
    ages: () => engine.ages(),
    inspect,
    allowance: (budget, key) => withEngine(() => engine.inspector.allowance(budget, key)),
    settled: () => withEngine(() => engine.settled()),
    reload: (next) => oneAtATime(reload, next),
    stop: lazy(() => {
      isShuttingDown = true;
      return oneAtATime(async () => {
        await listeners.stop();
        if (!isBroken) await engine.windDown('shutdown').finally(engine.close);
      });
    }),
  };
}
