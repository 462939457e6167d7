import type { Host } from '../../component/host.js';
import type { Lane } from '../../component/processor.js';
import { traced } from '../../component/self-tracing.js';
import type { Score } from '../../model/score.js';
import type { Job } from '../../pipelines/progress.js';
import { thaw } from '../../pipelines/serialized-run.js';
import { type Change, type State, sortable } from '../../store/state.js';

export const LANE = 'lane/';
/** Beyond a lane's concurrency, so that it need not stand idle while its scores are committed. */
const JOBS_IN_HAND = 32;
const BYTES_IN_HAND = 64 * 2 ** 20;

type Header = Pick<Job, 'targets'> & { readonly since: number };

export interface Result {
  readonly lane: string;
  /** The number of the waiting row. */
  readonly ticket: number;
  /** Undefined when the lane's evaluator has left the config. */
  readonly scores: readonly Score[] | undefined;
}

/** One lane's durable queue, oldest first. A job stays on disk until its scores are committed. */
export class LaneQueue {
  readonly id: string;
  readonly #lane: Lane | undefined;
  readonly #host: Host;
  readonly #read: State['get'];
  readonly #onResult: (result: Result) => void;
  /** Sizes, by ticket. */
  readonly #unstarted = new Map<number, number>();
  readonly #started = new Map<number, number>();
  /** Dates, by ticket, oldest first. */
  readonly #queuedAt = new Map<number, number>();
  readonly #running = new Set<Promise<void>>();
  #isOpen = false;
  #bytes = 0;

  constructor(id: string, lane: Lane | undefined, host: Host, read: State['get'], onResult: (result: Result) => void) {
    this.id = id;
    this.#lane = lane;
    this.#host = host;
    this.#read = read;
    this.#onResult = onResult;
  }

  get length(): number {
    return this.#unstarted.size + this.#started.size;
  }

  get oldest(): number | undefined {
    return this.#queuedAt.values().next().value;
  }

  get isFull(): boolean {
    return this.#bytes >= (this.#lane?.quota ?? 0);
  }

  /** Resolves when a job under way has its result. Undefined if none is under way. */
  get nextResult(): Promise<void> | undefined {
    return this.#running.size > 0 ? Promise.race(this.#running) : undefined;
  }

  recovered(ticket: number, value: Buffer): void {
    this.#bytes += value.length;
    this.#unstarted.set(ticket, value.length);
    this.#queuedAt.set(ticket, (JSON.parse(value.toString('utf8', 0, value.indexOf('\n'))) as Header).since);
  }

  /** The job counts against the quota at once, and starts when the change is committed. */
  add(ticket: number, { targets, run }: Job, since: number): Change {
    const value = Buffer.from(`${JSON.stringify({ targets, since })}\n${run}`);
    this.#bytes += value.length;
    return {
      writes: [{ key: this.#key(ticket), value }],
      apply: () => {
        this.#unstarted.set(ticket, value.length);
        this.#queuedAt.set(ticket, since);
        this.#fill();
      },
    };
  }

  remove(ticket: number): Change {
    return {
      writes: [{ key: this.#key(ticket) }],
      apply: () => {
        this.#bytes -= this.#started.get(ticket) ?? 0;
        this.#started.delete(ticket);
        this.#queuedAt.delete(ticket);
        this.#fill();
      },
    };
  }

  open(): void {
    this.#isOpen = true;
    this.#fill();
  }

  /** Jobs under way are left on disk, and done again after the next start. */
  close(): void {
    this.#isOpen = false;
    this.#running.clear();
  }

  #fill(): void {
    for (const [ticket, bytes] of this.#unstarted) {
      if (!this.#isOpen || this.#started.size >= (this.#lane?.concurrency ?? 0) + JOBS_IN_HAND) return;
      if ([...this.#started.values()].reduce((sum, each) => sum + each, 0) >= BYTES_IN_HAND) return;
      this.#unstarted.delete(ticket);
      this.#started.set(ticket, bytes);
      const running: Promise<void> = this.#work(ticket)
        .then(
          (scores) => (this.#isOpen ? this.#onResult({ lane: this.id, ticket, scores }) : undefined),
          // Only a store that is closing fails to read. The job is still in it.
          () => {},
        )
        .finally(() => this.#running.delete(running));
      this.#running.add(running);
    }
  }

  async #work(ticket: number): Promise<readonly Score[] | undefined> {
    const [value] = await this.#read([this.#key(ticket)]);
    if (!value || !this.#lane) return undefined;
    const [header = '', run = ''] = value.toString().split('\n');
    const { targets, since } = JSON.parse(header) as Header;
    const lane = this.#lane;
    return traced(this.#host, 'evaluate', { 'evalcol.evaluator': this.id }, () =>
      lane.score(thaw(run), targets, since),
    );
  }

  #key(ticket: number): string {
    return `${LANE}${encodeURIComponent(this.id)}/${sortable(ticket)}`;
  }
}
