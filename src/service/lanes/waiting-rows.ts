import { type Host, occasionalWarnings } from '../../component/host.js';
import { formatSize } from '../../component/settings.js';
import type { Pipelines } from '../../pipelines/pipelines.js';
import { type LaneJob, RowProgress } from '../../pipelines/progress.js';
import type { PipelineResult } from '../../pipelines/result.js';
import { deserializeRun } from '../../pipelines/serialized-run.js';
import type { Standing } from '../../pipelines/standing.js';
import { type Change, combine, sortable } from '../../store/state.js';
import { Quarantine } from '../commit/quarantine.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import { type JobResult, LANE, LaneQueue } from './lane-queue.js';

const MAX_RESULTS_PER_COMMIT = 128;

/** A row that must wait for slow scores: its encoded progress, and the jobs that are not yet queued. */
export interface WaitingRow {
  readonly text: string;
  readonly jobs: readonly LaneJob[];
}

export const toWaitingRow = (progress: RowProgress): WaitingRow => ({ text: progress.encode(), jobs: progress.jobs });

const keyOf = (ticket: number) => `waiting/${sortable(ticket)}`;

/** The rows that wait on disk for a slow score, each under a number called its ticket, and the queues of their lanes. */
export class WaitingRows {
  /** Called when a lane has a result for `resume`. */
  onResult = () => {};
  /** How many rows are waiting. */
  size = 0;
  readonly #pipelines: Pipelines;
  readonly #store: RetryingStore;
  readonly #host: Host;
  readonly #queues = new Map<string, LaneQueue>();
  readonly #quarantine: Quarantine;
  /** The tickets of rows that a revision has replaced. Their jobs need not be started. */
  readonly #superseded = new Set<number>();
  #results: JobResult[] = [];
  #nextTicket = 0;
  /** The tickets below this one were left by an earlier process. */
  #firstOwnTicket = 0;

  constructor(pipelines: Pipelines, store: RetryingStore, host: Host) {
    this.#pipelines = pipelines;
    this.#store = store;
    this.#host = host;
    this.#quarantine = new Quarantine('row', store, host);
    for (const id of pipelines.lanes.keys()) this.#queueOf(id);
    const warn = occasionalWarnings(host);
    pipelines.laneRefusal = (id) => {
      if (!this.#queueOf(id).isFull) return undefined;
      const reason = `its queue is full at ${formatSize(pipelines.lanes.get(id)?.quota ?? 0)} (queue.max_size)`;
      host.counters.add('dropped', { item: 'job', reason: 'queue_full' });
      warn(`full ${id}`, `Evaluator ${id} is skipping rows: ${reason}. Raise its concurrency, or lower its sample`);
      return reason;
    };
  }

  get queues(): readonly Pick<LaneQueue, 'id' | 'length' | 'oldest'>[] {
    return [...this.#queues.values()];
  }

  /** Resolves when there is a result for `resume`. Undefined if no job is running. */
  get nextResult(): Promise<void> | undefined {
    if (this.#results.length > 0) return Promise.resolve();
    const coming = [...this.#queues.values()].flatMap(({ nextResult }) => nextResult ?? []);
    return coming.length > 0 ? Promise.race(coming) : undefined;
  }

  async recover(): Promise<void> {
    // The store may have jobs for an evaluator that has left the config. It gets a queue too, so that its rows go on.
    for await (const { key } of this.#store.scan(LANE)) this.#queueOf(decodeURIComponent(key.split('/')[1] ?? ''));
    // Every waiting row has at least one job, so the jobs show which tickets are taken.
    const tickets = new Set<number>();
    for (const queue of this.#queues.values()) {
      for (const ticket of await queue.recover()) tickets.add(ticket);
      const { id, length } = queue;
      if (this.#pipelines.lanes.has(id)) continue;
      this.#host.counters.add('dropped', { item: 'job', reason: 'no_evaluator' }, length);
      this.#host.log.warn({}, `Evaluator ${id} has left the config. The ${length} row(s) that waited for it go on`);
    }
    for (const ticket of tickets) this.#nextTicket = Math.max(this.#nextTicket, ticket + 1);
    this.size = tickets.size;
    this.#firstOwnTicket = this.#nextTicket;
    await this.#quarantine.recover();
  }

  start(): void {
    for (const queue of this.#queues.values()) queue.open();
  }

  async stop(): Promise<void> {
    for (const queue of this.#queues.values()) {
      const { id, length } = queue;
      if (length > 0) this.#host.log.warn({}, `Evaluator ${id} has ${length} row(s) waiting, which stay queued`);
      queue.close();
    }
    await this.#pipelines.close();
  }

  hasRoomFor({ jobs }: WaitingRow): boolean {
    return !jobs.some(({ lane }) => this.#queueOf(lane).isFull);
  }

  /** Stores a row that starts to wait, and queues its jobs. */
  add(row: WaitingRow): Change & { readonly ticket: number } {
    const ticket = this.#nextTicket++;
    return { ...combine([this.#write(ticket, row)], () => this.size++), ticket };
  }

  /**
   * If a trace's row still waits under this ticket, returns its standing, and the change after which it exports nothing
   * more. The ticket may be another row's by now, because a restart uses free tickets again.
   */
  async supersede(ticket: number, traceId: string): Promise<{ standing: Standing; change: Change } | undefined> {
    const [value] = await this.#store.get([keyOf(ticket)]);
    const progress = value && RowProgress.decode(value.toString());
    const standing = progress?.supersede();
    if (!progress || standing?.id !== traceId) return undefined;
    return {
      standing,
      change: combine([this.#write(ticket, toWaitingRow(progress))], () => this.#superseded.add(ticket)),
    };
  }

  /** Passes rows with new slow scores through the rest of their pipelines. Commit the changes with the results. */
  async resume(): Promise<{ results: PipelineResult[]; changes: Change[] }> {
    const ready = new Set(this.#results.slice(0, MAX_RESULTS_PER_COMMIT).map(({ job }) => job.ticket));
    const tickets = new Set(this.#quarantine.isolateSuspects(ready, String));
    const changes = await this.#quarantine.watch(
      [...tickets].filter((each) => each < this.#firstOwnTicket).map(String),
    );
    const finishedJobs = this.#results.filter(({ job }) => tickets.has(job.ticket));
    this.#results = this.#results.filter(({ job }) => !tickets.has(job.ticket));
    changes.push(...finishedJobs.map(({ queue, job }) => queue.remove(job)));

    const results: PipelineResult[] = [];
    for (const ticket of tickets) {
      const [value] = await this.#store.get([keyOf(ticket)]);
      if (!value) continue;
      // The store replaces a damaged row with an empty value.
      if (value.length === 0) {
        changes.push(
          combine([this.#delete(ticket)], () => this.#host.counters.add('rows_done', { outcome: 'failed' })),
        );
        continue;
      }
      if (this.#quarantine.poisoned.includes(String(ticket))) {
        changes.push(await this.#setAside(ticket, value));
        continue;
      }
      const progress = RowProgress.decode(value.toString());
      for (const { queue, job, scores } of finishedJobs)
        if (job.ticket === ticket) progress.finishJob(queue.id, scores);
      results.push(await this.#pipelines.resume(progress));
      changes.push(progress.isWaiting ? this.#write(ticket, toWaitingRow(progress)) : this.#delete(ticket));
    }
    return { results, changes };
  }

  #write(ticket: number, { text, jobs }: WaitingRow): Change {
    const queued = jobs.map((job) => this.#queueOf(job.lane).add(ticket, job, this.#host.clock.date()));
    return combine([{ writes: [{ key: keyOf(ticket), value: Buffer.from(text) }] }, ...queued]);
  }

  #delete(ticket: number): Change {
    this.#superseded.delete(ticket);
    return { writes: [{ key: keyOf(ticket) }], apply: () => this.size-- };
  }

  async #setAside(ticket: number, value: Buffer): Promise<Change> {
    await this.#quarantine.report(String(ticket), async () => {
      const [point] = RowProgress.decode(value.toString()).resumePoints;
      return `Its id is ${point && deserializeRun(point.run).row.id}, and it gets no further scores`;
    });
    return combine([this.#delete(ticket)], () => this.#host.counters.add('rows_done', { outcome: 'failed' }));
  }

  #queueOf(id: string): LaneQueue {
    let queue = this.#queues.get(id);
    if (!queue) {
      queue = new LaneQueue(id, this.#pipelines.lanes.get(id), this.#store, this.#host, this.#superseded, (result) => {
        this.#results.push(result);
        this.onResult();
      });
      this.#queues.set(id, queue);
    }
    return queue;
  }
}
