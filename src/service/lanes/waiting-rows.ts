import { formatSize } from '../../component/settings.js';
import type { PipelineResult, Pipelines } from '../../pipelines/pipelines.js';
import { type Job, Progress } from '../../pipelines/progress.js';
import { thaw } from '../../pipelines/serialized-run.js';
import { type Change, sortable } from '../../store/state.js';
import { Suspects } from '../commit/quarantine.js';
import type { Workspace } from '../workspace.js';
import { LANE, LaneQueue, type Result } from './lane-queue.js';

const WAITING = 'waiting/';
const RESULTS_AT_ONCE = 128;

/** A row that is to wait: its encoded progress, and the jobs that are not yet queued. */
export interface WaitingRow {
  readonly text: string;
  readonly jobs: readonly Job[];
}

export const toWaitingRow = (progress: Progress): WaitingRow => ({ text: progress.encode(), jobs: progress.jobs });

/** The rows that wait for a slow score, each under a ticket, and the queues of the lanes that owe them one. */
export class WaitingRows {
  /** Called when a lane has a result to `collect`. */
  onResult = () => {};
  /** Rows that are stored as waiting. */
  size = 0;
  readonly #space: Workspace;
  readonly #pipelines: Pipelines;
  readonly #queues = new Map<string, LaneQueue>();
  readonly #suspects: Suspects;
  #results: Result[] = [];
  #nextTicket = 0;
  #firstOwnTicket = 0;

  constructor(space: Workspace, pipelines: Pipelines) {
    this.#space = space;
    this.#pipelines = pipelines;
    this.#suspects = new Suspects('row', space);
    for (const id of pipelines.lanes.keys()) this.#queueOf(id);
    pipelines.admit = (id) => {
      if (!this.#queueOf(id).isFull) return undefined;
      const reason = `its queue is full at ${formatSize(pipelines.lanes.get(id)?.quota ?? 0)} (queue.max_size)`;
      space.host.counters.add('dropped', { item: 'job', reason: 'queue_full' });
      space.warn(
        `full ${id}`,
        `Evaluator ${id} is skipping rows: ${reason}. Raise its concurrency, or lower its sample`,
      );
      return reason;
    };
  }

  /** Jobs not yet recorded, by processor id. */
  get backlogs(): Record<string, number> {
    return Object.fromEntries([...this.#queues].map(([id, { length }]) => [id, length]));
  }

  /** When the oldest job of each lane was queued, by processor id. */
  get oldest(): Record<string, number | undefined> {
    return Object.fromEntries([...this.#queues].map(([id, { oldest }]) => [id, oldest]));
  }

  /** Resolves when there is a result to `collect`. Undefined if none is to come. */
  get nextResult(): Promise<void> | undefined {
    if (this.#results.length > 0) return Promise.resolve();
    const coming = [...this.#queues.values()].flatMap(({ nextResult }) => nextResult ?? []);
    return coming.length > 0 ? Promise.race(coming) : undefined;
  }

  async recover(): Promise<void> {
    // Every waiting row has a job, so the jobs show which tickets are taken.
    const tickets = new Set<string | undefined>();
    for await (const { key, value } of this.#space.storage.state.scan(LANE)) {
      const [, id = '', ticket] = key.split('/');
      this.#queueOf(decodeURIComponent(id)).recovered(Number(ticket), value);
      this.size = tickets.add(ticket).size;
      this.#nextTicket = Math.max(this.#nextTicket, Number(ticket) + 1);
    }
    this.#firstOwnTicket = this.#nextTicket;
    await this.#suspects.recover();
    for (const { id, length } of this.#queues.values()) {
      if (this.#pipelines.lanes.has(id)) continue;
      this.#space.host.counters.add('dropped', { item: 'job', reason: 'no_evaluator' }, length);
      this.#space.host.log.warn(
        {},
        `Evaluator ${id} has left the config. The ${length} row(s) that waited for it go on`,
      );
    }
  }

  open(): void {
    for (const queue of this.#queues.values()) queue.open();
  }

  async close(): Promise<void> {
    for (const { id, length } of this.#queues.values()) {
      if (length > 0) this.#space.host.log.warn({}, `Evaluator ${id} has ${length} row(s) waiting, which stay queued`);
    }
    for (const queue of this.#queues.values()) queue.close();
    await this.#pipelines.close();
  }

  hasRoomFor({ jobs }: WaitingRow): boolean {
    return !jobs.some(({ lane }) => this.#queueOf(lane).isFull);
  }

  /** Stores a row that is waiting, and queues its new jobs. */
  keep({ text, jobs }: WaitingRow, held?: number): Change[] {
    const ticket = held ?? this.#nextTicket++;
    const stored = { key: WAITING + sortable(ticket), value: Buffer.from(text) };
    return [
      { writes: [stored], apply: () => this.#resize(held === undefined ? 1 : 0) },
      ...jobs.map((job) => this.#queueOf(job.lane).add(ticket, job, this.#space.host.clock.date())),
    ];
  }

  /** Passes the rows that have new scores through the rest of their pipelines. Commit the changes with the outcomes. */
  async collect(): Promise<{ outcomes: PipelineResult[]; changes: Change[] }> {
    const { storage, committer } = this.#space;
    const due = new Set(this.#results.slice(0, RESULTS_AT_ONCE).map(({ ticket }) => ticket));
    const tickets = new Set(this.#suspects.apart(due, String));
    const done = await this.#suspects.watch([...tickets].filter((each) => each < this.#firstOwnTicket).map(String));
    const results = this.#results.filter(({ ticket }) => tickets.has(ticket));
    this.#results = this.#results.filter(({ ticket }) => !tickets.has(ticket));
    const outcomes: PipelineResult[] = [];
    const changes = [...done, ...results.map(({ lane, ticket }) => this.#queueOf(lane).remove(ticket))];
    for (const ticket of tickets) {
      const key = WAITING + sortable(ticket);
      const [value] = await committer.persist(() => storage.state.get([key]));
      if (!value) continue;
      if (this.#suspects.condemned.includes(String(ticket))) {
        changes.push(await this.#setAside(ticket, value));
        continue;
      }
      const progress = Progress.decode(value.toString());
      for (const result of results) if (result.ticket === ticket) progress.settle(result.lane, result.scores);
      outcomes.push({ ...(await this.#pipelines.resume(progress)), progress: [] });
      changes.push(
        ...(progress.isWaiting
          ? this.keep(toWaitingRow(progress), ticket)
          : [{ writes: [{ key }], apply: () => this.#resize(-1) }]),
      );
    }
    return { outcomes, changes };
  }

  async #setAside(ticket: number, value: Buffer): Promise<Change> {
    await this.#suspects.report(String(ticket), async () => {
      const [place] = Progress.decode(value.toString()).places;
      return `Its id is ${place && thaw(place.run).row.id}, and it gets no further scores`;
    });
    return {
      writes: [{ key: WAITING + sortable(ticket) }],
      apply: () => {
        this.#resize(-1);
        this.#space.host.counters.add('rows_done', { outcome: 'failed' });
      },
    };
  }

  #resize(rows: number): void {
    this.size += rows;
  }

  #queueOf(id: string): LaneQueue {
    const { storage, committer } = this.#space;
    const queue =
      this.#queues.get(id) ??
      new LaneQueue(
        id,
        this.#pipelines.lanes.get(id),
        this.#space.host,
        (keys) => committer.persist(() => storage.state.get(keys)),
        (result) => {
          this.#results.push(result);
          this.onResult();
        },
      );
    this.#queues.set(id, queue);
    return queue;
  }
}
