import { crc32 } from 'node:zlib';
import type { AcceptResult, Decoded, Payload } from '../../component/receiver.js';
import { messageOf } from '../../lib/errors.js';
import { splitRequest } from '../../otlp/split.js';
import type { WriteAheadLog } from '../../store/wal.js';
import { splitByTrace } from '../assembly/fragments.js';
import { countArrival } from '../ingest/counts.js';
import { MAX_PENDING_BYTES } from '../ingest/ingester.js';
import type { Workspace } from '../workspace.js';
import type { Leases } from './leases.js';

/** Part of the cluster's format: what is stored under an id is looked for here. */
export const partitionOf = (id: string, partitions: number) => crc32(id) % partitions;

/** Appends each trace's part of a request to the log of its partition, whoever owns that. */
export class Router {
  readonly #logs: readonly WriteAheadLog[];
  readonly #leases: Leases;
  readonly #space: Pick<Workspace, 'host' | 'stats'>;
  readonly #pending = new Set<Promise<unknown>>();
  #pendingBytes = 0;

  constructor(logs: readonly WriteAheadLog[], leases: Leases, space: Pick<Workspace, 'host' | 'stats'>) {
    this.#logs = logs;
    this.#leases = leases;
    this.#space = space;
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
   * Gives the reason if any part is not stored. The others are stored all the same, or their traces would fall silent
   * while the sender waits. Assembly drops what then comes again.
   */
  async #store(receiver: string, payload: Payload, decoded: Decoded): Promise<string | undefined> {
    const shares = splitByTrace(decoded);
    const parts = await splitRequest(payload, shares, (id) => partitionOf(id, this.#logs.length));
    const faults = await Promise.all(
      [...parts].map(([partition, part]) => {
        const append = () => (this.#logs[partition] as WriteAheadLog).append({ ...part, receiver });
        // A second try reaches the next server sooner than the sender's would.
        return (
          this.#leases.refusals[partition] ??
          append()
            .catch(append)
            .then(() => undefined, notStored)
        );
      }),
    );
    const fault = faults.find((each) => each !== undefined);
    if (fault === undefined) countArrival(this.#space, payload, decoded, shares);
    return fault;
  }
}

function notStored(error: unknown): string {
  const advice = /maximum bytes/.test(messageOf(error))
    ? ' (its partition is at its share of service.storage.max_size)'
    : '';
  return `the request could not be stored: ${messageOf(error)}${advice}`;
}
