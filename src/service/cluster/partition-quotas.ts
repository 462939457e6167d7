import { setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Channel, SendResult } from '../../component/exporter.js';
import type { Lane } from '../../component/processor.js';
import type { Config } from '../../config/load.js';
import type { ServiceSettings } from '../../config/service-settings.js';
import { LONGEST_RETRY_AFTER_MS, retryFor } from '../../delivery/queue-sender.js';
import type { Clock } from '../../lib/clock.js';
import { pause } from '../../lib/pause.js';
import type { Components } from '../../pipelines/components.js';
import { Pipelines } from '../../pipelines/pipelines.js';
import type { PartitionTerms } from '../partition.js';

const LOOK_AGAIN_MS = 250;
/** With less, a history could never save up for one trace. */
const LEAST_CONTENT_PER_SECOND = 0.01;

/**
 * What each partition gets of a replica's settings and components. A quota on what is stored is the whole cluster's,
 * and is divided evenly. Memory, an exporter's turn and a lane's concurrency are the replica's, and its partitions share them.
 */
export class Allotment {
  readonly #config: Config;
  readonly #components: Components;
  readonly #partitions: number;
  readonly #clock: Clock;
  readonly #turns = new Map<Channel | Lane, LimitFunction>();
  readonly #holds = new Map<
    Channel,
    { readonly until: number; readonly retry: Extract<SendResult, { status: 'retry' }> }
  >();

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
    const { storage, history, sessions, limits } = service;
    const { content_per_second: content } = history;
    return {
      ...service,
      storage: { ...storage, max_size: this.share(storage.max_size) },
      sessions: { ...sessions, max_size: this.share(sessions.max_size) },
      history: {
        ...history,
        max_size: this.share(history.max_size),
        content_per_second: Math.max(content / this.#partitions, Math.min(content, LEAST_CONTENT_PER_SECOND)),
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

  /** They send and spend only while `isOurs`, since a fence can stop a commit but not a request to someone else. */
  components(isOurs: () => boolean): PartitionTerms['components'] {
    const { processors, observers, pipelines: whole } = this.#components;
    const outlets = this.#components.outlets.map(({ channel, settings, ...outlet }) => ({
      ...outlet,
      channel: this.#channel(channel, isOurs),
      settings: { ...settings, queue: { max_size: this.share(settings.queue.max_size) } },
    }));
    const pipelines = new Pipelines(this.#config.pipelines, processors, outlets, whole.evaluators);
    for (const [id, lane] of whole.lanes) pipelines.lanes.set(id, this.#lane(lane, isOurs));
    return { pipelines, outlets, observers };
  }

  #channel(channel: Channel, isOurs: () => boolean): Channel {
    const inTurn = this.#turnsAt(channel, 1);
    return {
      ...channel,
      select: (update) => channel.select(update),
      selectLate: channel.selectLate?.bind(channel),
      send: (shipment) =>
        inTurn(async (): Promise<SendResult> => {
          if (!isOurs() || shipment.signal.aborted)
            return { status: 'retry', reason: "this replica's lease has run out" };
          // A backend's Retry-After goes for all partitions.
          const held = this.#holds.get(channel);
          if (held && held.until > this.#clock.now()) return { ...held.retry, afterMs: held.until - this.#clock.now() };
          const delivery = await channel.send(shipment).catch(retryFor);
          if (delivery.status === 'retry' && delivery.afterMs) {
            const until = this.#clock.now() + Math.min(delivery.afterMs, LONGEST_RETRY_AFTER_MS);
            this.#holds.set(channel, { until, retry: { status: 'retry', reason: delivery.reason } });
          }
          return delivery;
        }),
    };
  }

  /** Closing it leaves the lane running for the other partitions. A job that is halted rejects, and stays stored. */
  #lane(lane: Lane, isOurs: () => boolean): Lane {
    const inTurn = this.#turnsAt(lane, lane.concurrency);
    const ending = new AbortController();
    const { signal } = ending;
    setMaxListeners(0, signal);
    return {
      concurrency: lane.concurrency,
      quota: this.share(lane.quota),
      score: (run, targets, since) =>
        inTurn(async () => {
          const proceed = async () => {
            while (!isOurs() && !signal.aborted) await pause(this.#clock, LOOK_AGAIN_MS, signal);
            isHalted ||= signal.aborted;
            return !isHalted;
          };
          let isHalted = false;
          const scores = (await proceed()) ? await lane.score(run, targets, since, proceed) : [];
          if (isHalted) throw signal.reason;
          return scores;
        }),
      windDown: () => ending.abort(),
      close: async () => ending.abort(),
    };
  }

  #turnsAt(shared: Channel | Lane, concurrency: number): LimitFunction {
    const turns = this.#turns.get(shared) ?? pLimit(concurrency);
    this.#turns.set(shared, turns);
    return turns;
  }
}
