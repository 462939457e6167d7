import { setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Channel, SendResult } from '../../component/exporter.js';
import type { Lane } from '../../component/processor.js';
import type { Config } from '../../config/load.js';
import type { ServiceSettings } from '../../config/service-settings.js';
import type { Retry } from '../../delivery/events.js';
import { MAX_RETRY_AFTER_MS, trySend } from '../../delivery/queue-sender.js';
import type { Clock } from '../../lib/clock.js';
import { pause } from '../../lib/pause.js';
import type { Components } from '../../pipelines/components.js';
import { JobHalted } from '../lanes/lane-queue.js';
import type { PartitionOptions } from '../parts.js';

const POLL_MS = 250;
/** At a lower rate, history's token bucket could never hold the one token that a trace needs. */
const MIN_CONTENT_PER_SECOND = 0.01;

/**
 * Divides a replica's limits among its partitions. A storage quota is for the whole cluster, and is divided evenly among
 * all partitions. Memory, a lane's concurrency, and a channel's one send at a time are shared by this replica's.
 */
export class PartitionQuotas {
  readonly #config: Config;
  readonly #components: Components;
  readonly #partitions: number;
  readonly #clock: Clock;
  readonly #limits = new Map<Channel | Lane, LimitFunction>();
  readonly #retryAfters = new Map<Channel, { readonly until: number; readonly retry: Retry }>();

  constructor(config: Config, components: Components, partitions: number, clock: Clock) {
    this.#config = config;
    this.#components = components;
    this.#partitions = partitions;
    this.#clock = clock;
  }

  share(quota: number): number {
    return Math.ceil(quota / this.#partitions);
  }

  /** `held` says how many partitions the replica has just now. */
  settings(held: () => number): ServiceSettings {
    const { service } = this.#config;
    const { storage, assembly, history, sessions, limits } = service;
    const { content_per_second: content } = history;
    return {
      ...service,
      storage: { ...storage, max_size: this.share(storage.max_size) },
      assembly: { ...assembly, max_kept_size: this.share(assembly.max_kept_size) },
      sessions: { ...sessions, max_size: this.share(sessions.max_size) },
      history: {
        ...history,
        max_size: this.share(history.max_size),
        content_per_second: Math.max(content / this.#partitions, Math.min(content, MIN_CONTENT_PER_SECOND)),
      },
      limits: {
        ...limits,
        get span_memory() {
          return limits.span_memory / held();
        },
        get result_memory() {
          return limits.result_memory / held();
        },
      },
    };
  }

  /** These components send and spend only while `isOurs`. Fencing stops a former owner's commits, but not its HTTP calls. */
  components(isOurs: () => boolean): PartitionOptions['components'] {
    const channels = this.#components.channels.map(({ channel, settings, ...rest }) => ({
      ...rest,
      channel: this.#channel(channel, isOurs),
      settings: { ...settings, queue: { max_size: this.share(settings.queue.max_size) } },
    }));
    const pipelines = this.#components.createPipelines(channels);
    for (const [id, lane] of pipelines.lanes) pipelines.lanes.set(id, this.#lane(lane, isOurs));
    return { pipelines, channels, observers: this.#components.observers };
  }

  #channel(channel: Channel, isOurs: () => boolean): Channel {
    const limited = this.#limitFor(channel, 1);
    return {
      ...channel,
      select: (run) => channel.select(run),
      selectLate: channel.selectLate?.bind(channel),
      send: (batch) =>
        limited(async (): Promise<SendResult> => {
          if (!isOurs() || batch.signal.aborted) return { status: 'retry', reason: "this replica's lease has run out" };
          // A backend's Retry-After applies to every partition.
          const held = this.#retryAfters.get(channel);
          if (held && held.until > this.#clock.now()) return { ...held.retry, afterMs: held.until - this.#clock.now() };
          const result = await trySend(channel, batch);
          if (result.status === 'retry' && result.afterMs) {
            const until = this.#clock.now() + Math.min(result.afterMs, MAX_RETRY_AFTER_MS);
            this.#retryAfters.set(channel, { until, retry: { status: 'retry', reason: result.reason } });
          }
          return result;
        }),
    };
  }

  /** Closing this wrapper leaves the lane running for the other partitions. A halted job rejects, and so stays stored. */
  #lane(lane: Lane, isOurs: () => boolean): Lane {
    const limited = this.#limitFor(lane, lane.concurrency);
    const ending = new AbortController();
    const { signal } = ending;
    setMaxListeners(0, signal);
    return {
      concurrency: lane.concurrency,
      quota: this.share(lane.quota),
      score: (run, targets, since) =>
        limited(async () => {
          const proceed = async () => {
            while (!isOurs() && !signal.aborted) await pause(this.#clock, POLL_MS, signal);
            isHalted ||= signal.aborted;
            return !isHalted;
          };
          let isHalted = false;
          const scores = (await proceed()) ? await lane.score(run, targets, since, proceed) : [];
          if (isHalted) throw new JobHalted();
          return scores;
        }),
      windDown: () => ending.abort(),
      close: async () => ending.abort(),
    };
  }

  #limitFor(shared: Channel | Lane, concurrency: number): LimitFunction {
    const limit = this.#limits.get(shared) ?? pLimit(concurrency);
    this.#limits.set(shared, limit);
    return limit;
  }
}
