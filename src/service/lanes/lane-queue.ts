import { type Host, occasionalWarnings } from '../../component/host.js';
import type { Lane } from '../../component/processor.js';
import { traced } from '../../component/self-tracing.js';
import { describeForLog } from '../../lib/errors.js';
import type { Score } from '../../model/score.js';
import type { LaneJob } from '../../pipelines/progress.js';
import { deserializeRun } from '../../pipelines/serialized-run.js';
import { DiskQueue, type QueueEntry } from '../../store/disk-queue.js';
import { type Change, combine, fromJson, type State, sortable } from '../../store/state.js';

export const LANE = 'lane/';
/** This many jobs are started beyond a lane's concurrency, so that it is not idle while its scores are being committed. */
const PREFETCH_JOBS = 32;
const MAX_STARTED_BYTES = 64 * 2 ** 20;

/** The first line of a stored job. The run is on the second. */
type JobHeader = Pick<LaneJob, 'targets'> & { readonly since: number };

interface JobEntry extends QueueEntry {
  /** The number of the waiting row that the job is for. */
  readonly ticket: number;
  /** The date when the job was queued. */
  readonly since: number;
}

export interface JobResult {
  readonly queue: LaneQueue;
  readonly job: JobEntry;
  /** Undefined when the lane's evaluator has left the config, the job was damaged, or a revision has replaced the row. */
  readonly scores: readonly Score[] | undefined;
}

/** A lane rejects with this when its partition is being handed over. The job stays stored for the next owner. */
export class JobHalted extends Error {}

/** One lane's durable queue. A started job is held, and stays on disk until its scores are committed. */
export class LaneQueue {
  readonly id: string;
  readonly #lane: Lane | undefined;
  readonly #host: Host;
  readonly #warn: ReturnType<typeof occasionalWarnings>;
  readonly #superseded: ReadonlySet<number>;
  readonly #onResult: (result: JobResult) => void;
  readonly #queue: DiskQueue<JobEntry>;
  readonly #running = new Set<Promise<void>>();
  #isOpen = false;
  #uncommittedBytes = 0;
  #startedBytes = 0;

  constructor(
    id: string,
    lane: Lane | undefined,
    state: Pick<State, 'get' | 'scan'>,
    host: Host,
    superseded: ReadonlySet<number>,
    onResult: (result: JobResult) => void,
  ) {
    this.id = id;
    this.#lane = lane;
    this.#host = host;
    this.#warn = occasionalWarnings(host);
    this.#superseded = superseded;
    this.#onResult = onResult;
    this.#queue = new DiskQueue(state, `${LANE}${encodeURIComponent(id)}/`);
  }

  get length(): number {
    return this.#queue.records;
  }

  /** The date when the oldest job was queued. */
  get oldest(): number | undefined {
    return (this.#queue.held.values().next().value ?? this.#queue.front)?.since;
  }

  get isFull(): boolean {
    return this.#queue.bytes + this.#uncommittedBytes >= (this.#lane?.quota ?? 0);
  }

  /** Resolves when a running job has its result. Undefined if no job is running. */
  get nextResult(): Promise<void> | undefined {
    return this.#running.size > 0 ? Promise.race(this.#running) : undefined;
  }

  /** Returns the tickets of the stored jobs. */
  async recover(): Promise<number[]> {
    await this.#queue.recover((name, value) => {
      const { since } = fromJson<JobHeader>(value.subarray(0, value.indexOf('\n')));
      return { name, bytes: value.length, ticket: Number(name), since };
    });
    return [...this.#queue.ready.values()].map(({ ticket }) => ticket);
  }

  /** The job counts against the quota at once, and can start when the change is committed. */
  add(ticket: number, { targets, run }: LaneJob, since: number): Change {
    const value = Buffer.from(`${JSON.stringify({ targets, since } satisfies JobHeader)}\n${run}`);
    const bytes = value.length;
    this.#uncommittedBytes += bytes;
    return combine([this.#queue.add({ name: sortable(ticket), bytes, ticket, since }, value)], () => {
      this.#uncommittedBytes -= bytes;
      this.#startJobs();
    });
  }

  remove(job: JobEntry): Change {
    return combine([this.#queue.remove(job)], () => {
      this.#startedBytes -= job.bytes;
      this.#startJobs();
    });
  }

  open(): void {
    this.#isOpen = true;
    this.#startJobs();
  }

  /** Running jobs stay on disk, and are done again after the next start. */
  close(): void {
    this.#isOpen = false;
    this.#running.clear();
  }

  #startJobs(): void {
    const maxStarted = (this.#lane?.concurrency ?? 0) + PREFETCH_JOBS;
    for (const job of this.#queue.ready.values()) {
      if (!this.#isOpen || this.#queue.held.size >= maxStarted || this.#startedBytes >= MAX_STARTED_BYTES) return;
      this.#queue.hold(job);
      this.#startedBytes += job.bytes;
      const running: Promise<void> = this.#run(job)
        .then(
          (scores) => (this.#isOpen ? this.#onResult({ queue: this, job, scores }) : undefined),
          // `#run` rejects only when the partition is closing. It is still stored, for the next start or the next owner.
          () => {},
        )
        .finally(() => this.#running.delete(running));
      this.#running.add(running);
    }
  }

  async #run(job: JobEntry): Promise<readonly Score[] | undefined> {
    const [value] = await this.#queue.read([job]);
    const lane = this.#lane;
    if (!value || !lane || this.#superseded.has(job.ticket)) return undefined;
    const [header = '', run = ''] = value.toString().split('\n');
    // The store replaces a damaged job with one that has no run.
    if (run === '') return undefined;
    const { targets, since } = JSON.parse(header) as JobHeader;
    const score = async () => lane.score(deserializeRun(run), targets, since);
    return traced(this.#host, 'evaluate', { 'evalcol.evaluator': this.id }, score).catch((error) => {
      if (error instanceof JobHalted || !this.#isOpen) throw error;
      // A lane should turn its errors into scores, but a plug-in's may not. Its row goes on without a score.
      this.#host.counters.add('dropped', { item: 'job', reason: 'processor_error' });
      this.#warn(this.id, `The lane of ${this.id} failed on a row: ${describeForLog(error)}`);
      return [];
    });
  }
}
