import { once } from 'node:events';
import { mkdir, rm } from 'node:fs/promises';
import type { Host } from '../../component/host.js';
import { messageOf } from '../../lib/errors.js';
import { pause } from '../../lib/pause.js';
import { answer } from '../../nats/calls.js';
import type { Link } from '../../nats/link.js';
import { StreamState } from '../../nats/stream-state.js';
import { LmdbState } from '../../store/lmdb-state.js';
import type { State } from '../../store/state.js';
import type { WriteAheadLog } from '../../store/wal.js';
import type { Partition } from '../partition.js';
import { type Question, respond, subjectOf } from './directory.js';

/** This is longer than a partition's own waits for its lanes and outboxes, so only a stuck commit can outlast it. */
const MAX_HANDOVER_MS = 25_000;

export interface WorkerOptions {
  readonly cluster: string;
  readonly link: Link;
  readonly host: Host;
  isLeased(): boolean;
  /** The directory for the local copy of a partition's state. */
  directoryOf(partition: number): string;
  logOf(partition: number): WriteAheadLog;
  open(log: WriteAheadLog, state: State, isOurs: () => boolean): Promise<Partition>;
  /** Called with an error that shows a bug in evalcol. */
  fail(error: unknown): void;
}

/** Runs one partition on this replica: loads its state from NATS, and works until it is handed over or fenced off. */
export class PartitionWorker {
  /** Set while the partition is running. */
  partition: Partition | undefined;
  /** Resolves when the worker has ended, to the reason if the partition could not be opened. */
  readonly ended: Promise<string | undefined>;
  readonly #number: number;
  readonly #options: WorkerOptions;
  readonly #leaving = new AbortController();
  readonly #lost = new AbortController();
  #state: StreamState | undefined;

  constructor(number: number, options: WorkerOptions) {
    this.#number = number;
    this.#options = options;
    this.ended = this.#run().then(
      () => undefined,
      (error) => (this.isLeaving ? undefined : `partition ${number} cannot be opened: ${messageOf(error)}`),
    );
  }

  get isLeaving(): boolean {
    return this.#leaving.signal.aborted;
  }

  get refusal(): string | undefined {
    return this.#state?.failure ?? this.partition?.status().refusal;
  }

  /** Lets the work in flight end first, so that the next owner repeats none of it. */
  handOver(): void {
    if (this.isLeaving) return;
    this.#leaving.abort();
    const timeout = this.partition ? MAX_HANDOVER_MS : 0;
    void pause(this.#options.host.clock, timeout, this.#lost.signal).then(() => this.abandon('it is handed over'));
  }

  abandon(reason: string): void {
    this.#leaving.abort();
    this.#lost.abort(new Error(reason));
  }

  async #run(): Promise<void> {
    const { cluster, link, directoryOf, logOf } = this.#options;
    const directory = directoryOf(this.#number);
    const log = logOf(this.#number);
    try {
      await rm(directory, { recursive: true, force: true });
      await mkdir(directory, { recursive: true, mode: 0o700 });
      const copy = new LmdbState(directory, { isCopy: true });
      this.#state = await StreamState.open(link, `${cluster}.state.${this.#number}`, copy, this.#lost.signal);
      await this.#work(log, this.#state);
    } finally {
      this.#lost.abort(new Error('it is closed'));
      void log.close();
      await this.#state?.close();
      await rm(directory, { recursive: true, force: true });
    }
  }

  async #work(log: WriteAheadLog, state: StreamState): Promise<void> {
    const { cluster, link, host, isLeased, open, fail } = this.#options;
    const isOurs = () => isLeased() && !state.ended.aborted;
    const partition = await open(log, state, isOurs);
    const stopAnswering = await answer(link, subjectOf(cluster, this.#number), isOurs, (question: Question) =>
      respond(partition.api, question),
    );
    const stopped = (error: unknown) => (state.ended.aborted || this.isLeaving ? undefined : fail(error));
    partition.start(stopped);
    this.partition = partition;

    const { signal } = this.#leaving;
    if (!signal.aborted && !state.ended.aborted)
      await Promise.race([once(signal, 'abort'), once(state.ended, 'abort')]);
    if (state.ended.aborted)
      host.log.warn(
        { partition: this.#number },
        `Stopped work on partition ${this.#number}, since ${messageOf(state.ended.reason)}. What was not committed is done again`,
      );
    stopAnswering();
    this.partition = undefined;
    await partition.windDown('handover').catch(stopped);
  }
}
