import type { Effect, Evaluation } from '../component/processor.js';
import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { addIfNew } from '../lib/lists.js';
import type { Balance } from '../model/budget.js';
import type { Run } from '../model/run.js';
import type { Score } from '../model/score.js';
import type { SerializedRun } from './serialized-run.js';
import type { Standing } from './standing.js';

/** Where a run will enter a pipeline again, and the run as it was at that point. */
export interface ResumePoint {
  readonly pipeline: string;
  /** The ids of the processors that the run has passed. */
  readonly after: readonly string[];
  readonly run: SerializedRun;
}

/** A run for a lane to score, as it was when it reached the lane's evaluator. */
export interface LaneJob {
  readonly lane: string;
  readonly targets: readonly number[] | undefined;
  readonly run: SerializedRun;
}

/** The accounts that a run was charged to, by the id of the budget's processor. */
export type Balances = Readonly<Record<string, readonly Balance[]>>;

/** The first line of a stored waiting row. The storage format fixes these names: `places` are resume points, `standings` are balances, and `told` is the standing. */
interface StoredHeader {
  readonly places: readonly Omit<ResumePoint, 'run'>[];
  readonly decided: [string, readonly Score[]][];
  readonly standings?: Balances | undefined;
  readonly queued: string[];
  readonly done: string[];
  readonly told?: Standing | undefined;
}

/**
 * How far one row has got, in all pipelines. One trip through the pipelines is called a pass. This record is stored while
 * the row waits for a slow score. The row then makes another pass from its resume points, and nothing is done twice.
 */
export class RowProgress {
  /** The scores that each processor gave the row, by processor id. The list is empty if it gave none. */
  readonly decided: Map<string, readonly Score[]>;
  readonly balances: Balances | undefined;
  /** At most one for each pipeline: the first stage at which the row waits. */
  resumePoints: ResumePoint[] = [];
  /** The jobs that the latest pass added. */
  jobs: LaneJob[] = [];
  /** The run as it first entered a pipeline, so it may be unmasked. It is not stored. Undefined if no pipeline took it. */
  run: Run | undefined;
  /** Why processors left the row out in the latest pass, by processor id. */
  omissions: Map<string, string> | undefined;
  /** The side effects that speculative scoring has deferred. */
  effects: Effect[] | undefined;
  /** What has been exported and counted so far. The row of a dataset has none. */
  standing: Standing | undefined;
  /** The evaluations of a revision's latest pass, which are not counted as they are made. */
  evaluations: Evaluation[] | undefined;
  /** How the latest pass of a revision changes the counts of evaluations. */
  recounts: readonly [Evaluation, number][] | undefined;
  /** Whether the row has been stored to wait for a slow score. */
  isResumed = false;
  // Most rows never wait, so these are allocated only when needed.
  #queuedIn: Set<string> | undefined;
  #answered: Set<string> | undefined;
  #done: Set<string> | undefined;
  #pruned: Map<string, readonly Score[]> | undefined;

  constructor(balances?: Balances, decided?: StoredHeader['decided']) {
    this.balances = balances;
    this.decided = new Map(decided);
  }

  /** Whether any lane still owes this row a score. */
  get isWaiting(): boolean {
    return Boolean(this.#queuedIn?.size);
  }

  /** Whether a processor has failed on the row, in any pass. */
  get hasFailed(): boolean {
    return this.#done?.has('#failed') ?? false;
  }

  /** Returns true unless this processor has failed on the row before. */
  noteFailure(processorId: string): boolean {
    this.isFirstTime('#failed');
    this.omit(processorId, `${processorId} failed on the row, which went no further`);
    return this.isFirstTime(`failed in ${processorId}`);
  }

  isQueuedIn(lane: string): boolean {
    return this.#queuedIn?.has(lane) ?? false;
  }

  omit(processorId: string, reason: string): void {
    this.omissions = (this.omissions ?? new Map()).set(processorId, reason);
  }

  defer(effect: Effect): void {
    if (this.effects) this.effects.push(effect);
    else this.effects = [effect];
  }

  addJob(job: LaneJob): void {
    this.#queuedIn = (this.#queuedIn ?? new Set()).add(job.lane);
    this.jobs.push(job);
  }

  /** `scores` is undefined if the lane's evaluator has left the config. */
  finishJob(lane: string, scores: readonly Score[] | undefined): void {
    this.#queuedIn?.delete(lane);
    if (!scores) return;
    this.decided.set(lane, scores);
    this.#answered = (this.#answered ?? new Set()).add(lane);
  }

  /** Returns true once after each `finishJob` that brought scores. */
  takeAnswer(lane: string): boolean {
    return this.#answered?.delete(lane) ?? false;
  }

  /** Makes a waiting row go no further, because a revision of its trace takes its place. Returns its standing. */
  supersede(): Standing | undefined {
    const { standing } = this;
    this.standing = undefined;
    this.resumePoints = [];
    this.decided.clear();
    return standing;
  }

  /** Returns true only the first time that it is called with `key`, in all of the row's passes. */
  isFirstTime(key: string): boolean {
    this.#done ??= new Set();
    return addIfNew(this.#done, key);
  }

  /** Returns the part of the run that a channel has not had yet, if any, and marks that part as exported. */
  takeUnexported(channelId: string, run: Run): Run | undefined {
    // A row that never waits passes once, so nothing has to be marked.
    if (!this.#queuedIn) return run;
    const isUnexported = ({ id }: { readonly id: string }) => this.isFirstTime(`${channelId}\n${id}`);
    const isNew = this.isFirstTime(channelId);
    const [scores, alerts] = [run.scores.filter(isUnexported), run.alerts.filter(isUnexported)];
    return isNew || scores.length + alerts.length > 0 ? { ...run, scores, alerts, isNew } : undefined;
  }

  /**
   * Drops the scores of processors that come before every resume point, so that they are not stored unmasked. The runs
   * at the resume points hold those scores already, as any `redact` has left them.
   */
  pruneDecided(): void {
    for (const [id, scores] of this.decided) {
      if (scores.length === 0 || !this.resumePoints.every(({ after }) => after.includes(id))) continue;
      this.decided.delete(id);
      this.#pruned = (this.#pruned ?? new Map()).set(id, scores);
    }
  }

  /** `decided`, together with what the latest pass has pruned from it. */
  get scores(): ReadonlyMap<string, readonly Score[]> {
    return this.#pruned ? new Map([...this.#pruned, ...this.decided]) : this.decided;
  }

  /** Encodes a header line, and then a line for the run at each resume point. */
  encode(): string {
    const header: StoredHeader = {
      places: this.resumePoints.map(({ pipeline, after }) => ({ pipeline, after })),
      decided: [...this.decided],
      standings: this.balances,
      queued: [...(this.#queuedIn ?? [])],
      done: [...(this.#done ?? [])],
      told: this.standing,
    };
    return [stringifyJson(header), ...this.resumePoints.map(({ run }) => run)].join('\n');
  }

  static decode(text: string): RowProgress {
    const [first = '', ...runs] = text.split('\n');
    const { places, decided, standings, queued, done, told } = parseExactly(first) as StoredHeader;
    const progress = new RowProgress(standings, decided);
    progress.resumePoints = places.map((point, index) => ({ ...point, run: runs[index] as SerializedRun }));
    progress.standing = told;
    progress.isResumed = true;
    progress.#queuedIn = new Set(queued);
    progress.#done = new Set(done);
    return progress;
  }
}
