import { crc32 } from 'node:zlib';
import type { Host } from '../../component/host.js';
import type { AcceptResult, Decoded, Payload } from '../../component/receiver.js';
import { messageOf } from '../../lib/errors.js';
import { splitRequest } from '../../otlp/split.js';
import type { WriteAheadLog } from '../../store/wal.js';
import { splitByTrace } from '../assembly/fragments.js';
import { countReceived } from '../ingest/counts.js';
import { MAX_PENDING_BYTES } from '../ingest/ingester.js';
import type { ServiceStats } from '../query/stats.js';
import type { Leases } from './leases.js';

/** This function is part of the cluster's format. If it changed, what is stored under an id would not be found. */
export const partitionOf = (id: string, partitions: number) => crc32(id) % partitions;

/** A replica's steps 1 and 2: splits a request by partition, and appends each part to that partition's log in NATS. */
export class Router {
  readonly #logs: readonly WriteAheadLog[];
  readonly #leases: Leases;
  readonly #host: Host;
  readonly #stats: ServiceStats;
  readonly #pending = new Set<Promise<unknown>>();
  #pendingBytes = 0;

  constructor(logs: readonly WriteAheadLog[], leases: Leases, host: Host, stats: ServiceStats) {
    this.#logs = logs;
    this.#leases = leases;
    this.#host = host;
    this.#stats = stats;
  }

  refusal(): string | undefined {
    return this.#pendingBytes >= MAX_PENDING_BYTES ? 'requests are arriving faster than NATS takes them' : undefined;
  }

  async accept(receiver: string, payload: Payload, decoded: Decoded): Promise<AcceptResult> {
    const stored = this.#store(receiver, payload, decoded).catch(messageOf);
    this.#pending.add(stored);
    this.#pendingBytes += decoded.bytes;
    const reason = await stored;
    this.#pending.delete(stored);
    this.#pendingBytes -= decoded.bytes;
    return reason === undefined ? { status: 'accepted', rejected: 0 } : { status: 'busy', reason };
  }

  async drain(): Promise<void> {
    await Promise.all(this.#pending);
  }

  /**
   * Returns the reason if any part is not stored. The other parts are still stored, or their traces would go quiet and
   * close while the sender waits to retry. Assembly then drops the spans that arrive twice.
   */
  async #store(receiver: string, payload: Payload, decoded: Decoded): Promise<string | undefined> {
    const fragments = splitByTrace(decoded);
    const parts = await splitRequest(payload, fragments, (id) => partitionOf(id, this.#logs.length));
    const errors = await Promise.all(
      [...parts].map(([partition, part]) => {
        const append = () => (this.#logs[partition] as WriteAheadLog).append({ ...part, receiver });
        // One immediate retry reaches the next NATS server sooner than the sender's own retry would.
        return (
          this.#leases.refusals[partition] ??
          append()
            .catch(append)
            .then(() => undefined, notStored)
        );
      }),
    );
    const error = errors.find((each) => each !== undefined);
    if (error === undefined) countReceived(this.#host, this.#stats, payload, decoded, fragments);
    return error;
  }
}

function notStored(error: unknown): string {
  const advice = /maximum bytes/.test(messageOf(error))
    ? ' (its partition is at its share of service.storage.max_size)'
    : '';
  return `the request could not be stored: ${messageOf(error)}${advice}`;
}
