import { setMaxListeners } from 'node:events';
import type { Clock } from '../../lib/clock.js';
import { sumOf } from '../../lib/lists.js';
import { pause } from '../../lib/pause.js';
import type { Fragments } from '../assembly/fragments.js';
import { noteOf, type RefusalNote } from '../ingest/refusals.js';
import type { PartitionApi, PartitionDirectory } from '../query/partition-api.js';

/** This is well within a quiet period, which starts again when a partition has moved or NATS has been down. */
const RETRY_MS = 500;
const MAX_WAITING_BYTES = 16 * 2 ** 20;
const TRACE_BYTES = 200;

interface Waiting {
  readonly traces: RefusalNote['traces'][number][];
  /** When the first request with unknown ids was refused. */
  unreadSince: number | undefined;
}

const bytesOf = (traces: RefusalNote['traces']) => sumOf(traces, ([, items]) => TRACE_BYTES + items.length);

/** Tells the partitions' owners what this replica has refused. It waits in memory, because NATS may be why it was refused. */
export class RefusalRelay {
  readonly #directory: PartitionDirectory;
  readonly #clock: Clock;
  readonly #stopping = new AbortController();
  readonly #waiting = new Map<PartitionApi, Waiting>();
  readonly #sending = new Map<PartitionApi, Promise<void>>();
  #bytes = 0;

  constructor(directory: PartitionDirectory, clock: Clock) {
    this.#directory = directory;
    this.#clock = clock;
    setMaxListeners(0, this.#stopping.signal);
  }

  /** Without `fragments`, the request's ids could not be read, and every partition is told. */
  add(fragments: Fragments | undefined): void {
    const now = this.#clock.now();
    if (!fragments) for (const owner of this.#directory.all()) this.#waitingFor(owner).unreadSince ??= now;
    for (const trace of noteOf(fragments).traces) {
      const waiting = this.#waitingFor(this.#directory.at(trace[0]));
      if (this.#bytes >= MAX_WAITING_BYTES) waiting.unreadSince ??= now;
      else {
        waiting.traces.push(trace);
        this.#bytes += bytesOf([trace]);
      }
    }
    for (const owner of this.#waiting.keys())
      if (!this.#sending.has(owner)) this.#sending.set(owner, this.#send(owner));
  }

  /** Makes one last attempt to send what is waiting. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#sending.values());
  }

  #waitingFor(owner: PartitionApi): Waiting {
    const waiting = this.#waiting.get(owner) ?? { traces: [], unreadSince: undefined };
    this.#waiting.set(owner, waiting);
    return waiting;
  }

  async #send(owner: PartitionApi): Promise<void> {
    const { signal } = this.#stopping;
    for (let waiting = this.#waiting.get(owner); waiting; waiting = this.#waiting.get(owner)) {
      this.#waiting.delete(owner);
      const { traces, unreadSince } = waiting;
      for (let isLastTry = false; !isLastTry; await pause(this.#clock, RETRY_MS, signal)) {
        isLastTry = signal.aborted;
        const unreadFor = unreadSince === undefined ? undefined : Math.ceil(this.#clock.now() - unreadSince);
        const isTaken = await owner.takeRefusals({ traces, unreadFor }).then(
          () => true,
          () => false,
        );
        if (isTaken) break;
      }
      this.#bytes -= bytesOf(traces);
    }
    this.#sending.delete(owner);
  }
}
