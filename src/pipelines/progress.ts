import type { Effect } from '../component/processor.js';
import type { Balance } from '../model/budget.js';
import type { Run } from '../model/run.js';
import type { Score } from '../model/score.js';
import type { FrozenRun } from './serialized-run.js';

/** Where a run enters a pipeline again, and as what. */
export interface Place {
  readonly pipeline: string;
  /** The ids of the processors that it has passed. */
  readonly after: readonly string[];
  readonly run: FrozenRun;
}

/** A run for a lane to score, as it was when it reached the lane's evaluator. */
export interface Job {
  readonly lane: string;
  readonly targets: readonly number[] | undefined;
  readonly run: FrozenRun;
}

/** By the id of a budget's processor. */
export type Standings = Readonly<Record<string, readonly Balance[]>>;

interface Header {
  readonly places: readonly Omit<Place, 'run'>[];
  readonly decided: [string, readonly Score[]][];
  readonly standings?: Standings | undefined;
  readonly queued: string[];
  readonly done: string[];
}

/**
 * How far one row has got, in all pipelines. While a slow score is awaited this is stored. When the score comes, the
 * row passes through again from its places, and what is noted here keeps anything from being done twice.
 */
export class Progress {
  /** By processor id. */
  readonly decided: Map<string, readonly Score[]>;
  readonly standings: Standings | undefined;
  /** In each pipeline, the first stage that is waiting. */
  places: Place[] = [];
  /** Those that the latest pass added. */
  jobs: Job[] = [];
  /** As it entered the latest pass, so perhaps not masked. Undefined if no pipeline took it. */
  run: Run | undefined;
  /** By processor id: why the latest pass left it out. */
  omissions: Map<string, string> | undefined;
  /** What a rehearsal has left undone. */
  effects: Effect[] | undefined;
  /** Whether it has waited for a slow score. */
  isResumed = false;
  #queued: Set<string> | undefined;
  #forgotten: Map<string, readonly Score[]> | undefined;
  #done: Set<string> | undefined;

  constructor(standings?: Standings, decided?: Header['decided']) {
    this.standings = standings;
    this.decided = new Map(decided);
  }

  static at(places: Place[]): Progress {
    return Object.assign(new Progress(), { places });
  }

  /** Whether any lane still owes this row a score. */
  get isWaiting(): boolean {
    return Boolean(this.#queued?.size);
  }

  isQueuedFor(lane: string): boolean {
    return this.#queued?.has(lane) ?? false;
  }

  omit(processor: string, why: string): void {
    this.omissions = (this.omissions ?? new Map()).set(processor, why);
  }

  postpone(effect: Effect): void {
    if (!this.effects?.push(effect)) this.effects = [effect];
  }

  queue(job: Job): void {
    this.#queued = (this.#queued ?? new Set()).add(job.lane);
    this.jobs.push(job);
  }

  /** With no scores, the lane is gone and nothing was decided. */
  settle(lane: string, scores: readonly Score[] | undefined): void {
    this.#queued?.delete(lane);
    if (scores) this.decided.set(lane, scores);
  }

  /** True the first time that it is asked about a deed. */
  once(deed: string): boolean {
    this.#done ??= new Set();
    return this.#done.size < this.#done.add(deed).size;
  }

  /** What an exporter has not had yet of the run, if anything. It then counts as had. */
  updateFor(exporter: string, run: Run): Run | undefined {
    // Nearly every row passes once, and needs no record of it.
    const { row, spanRows, awaited, revision } = run;
    if (!this.#queued) return { row, spanRows, scores: run.scores, alerts: run.alerts, awaited, revision, isNew: true };
    const isUnsent = ({ id }: { readonly id: string }) => this.once(`${exporter}\n${id}`);
    const [isNew, scores, alerts] = [this.once(exporter), run.scores.filter(isUnsent), run.alerts.filter(isUnsent)];
    return isNew || scores.length + alerts.length > 0 ? { ...run, scores, alerts, isNew } : undefined;
  }

  /** Drops the scores from before every place, which are in its run already, as a `redact` has left them. */
  forgetPassed(): void {
    for (const [id, scores] of this.decided) {
      if (scores.length === 0 || !this.places.every(({ after }) => after.includes(id))) continue;
      this.decided.delete(id);
      this.#forgotten = (this.#forgotten ?? new Map()).set(id, scores);
    }
  }

  /** By processor id: what was decided by the end of the latest pass, forgotten or not. */
  get scores(): ReadonlyMap<string, readonly Score[]> {
    return this.#forgotten ? new Map([...this.#forgotten, ...this.decided]) : this.decided;
  }

  /** A line of JSON, then a line for each place's run. */
  encode(): string {
    const header: Header = {
      places: this.places.map(({ pipeline, after }) => ({ pipeline, after })),
      decided: [...this.decided],
      standings: this.standings,
      queued: [...(this.#queued ?? [])],
      done: [...(this.#done ?? [])],
    };
    return [JSON.stringify(header), ...this.places.map(({ run }) => run)].join('\n');
  }

  static decode(text: string): Progress {
    const [first = '', ...runs] = text.split('\n');
    const { places, decided, standings, queued, done } = JSON.parse(first) as Header;
    const progress = new Progress(standings, decided);
    progress.places = places.map((place, index) => ({ ...place, run: runs[index] as FrozenRun }));
    progress.isResumed = true;
    progress.#queued = new Set(queued);
    progress.#done = new Set(done);
    return progress;
  }
}
