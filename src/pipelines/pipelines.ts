import type { Effect, Lane, Normalizer, Processor } from '../component/processor.js';
import type { Pipeline } from '../config/pipelines.js';
import type { Clock } from '../lib/clock.js';
import { pushTo } from '../lib/lists.js';
import type { Budget, Spending } from '../model/budget.js';
import { makeRow, type Row } from '../model/row.js';
import { awaitsAny, type Run, runOf } from '../model/run.js';
import type { Alert } from '../model/score.js';
import type { Span, Trace } from '../model/span.js';
import { fromExactJson, putJson, type State } from '../store/state.js';
import { applyOperator } from './apply-operator.js';
import { type Masks, masksOf } from './masks.js';
import { type Balances, RowProgress } from './progress.js';
import { type CountedScore, mergeRuns, type PipelineResult } from './result.js';
import { revisedRun } from './revised-run.js';
import { RevisionPass } from './revision.js';
import { deserializeRun } from './serialized-run.js';
import type { Turn } from './session-turn.js';
import { type BatchContext, createStage, type StagePosition } from './stage.js';
import { firstStanding, noteSent, type Standing } from './standing.js';
import { type EvaluatorInfo, type PipelineComponents, type WiredPipeline, wire } from './wiring.js';

export interface ReceivedTrace {
  readonly trace: Trace;
  /** The ids of the receivers that any of the trace's spans came through. */
  readonly receivers: readonly string[];
  readonly balances?: Balances;
  readonly override?: RowOverride | undefined;
  /** Set if the trace has closed before, and has been reopened. */
  readonly isReopened?: boolean;
  /** Set if the trace has been scored before: the standing with which this revision begins. */
  readonly standing?: Standing | undefined;
}

/** Changes a trace's row before the processors see it. An experiment uses this to add its example. */
export interface RowOverride {
  /** The id that the row gets. */
  readonly id: string;
  apply(run: Run): Run;
}

export interface PipelineRuntime {
  readonly clock: Clock;
  /** Reports that a processor failed on a row, which then goes no further in that pipeline. The effect may throw. */
  reportError(processorId: string, rowId: string, error: unknown): Effect;
}

/** Runs that enter one pipeline together, at the stage with index `from`. */
interface PipelineInput {
  readonly pipeline: WiredPipeline;
  readonly from: number;
  readonly runs: readonly Run[];
}

/** Runs batches through the configured processors. Live and offline scoring share it, so it does no I/O of its own. */
export class Pipelines {
  /** By processor id. */
  readonly lanes = new Map<string, Lane>();
  /** Says why a lane cannot take another run, if it cannot. The owner of the lanes' queues sets this. */
  laneRefusal: (lane: string) => string | undefined = () => undefined;
  /** Each budget, with the normalizer of the first pipeline that has it. */
  readonly budgets: { readonly id: string; readonly budget: Budget; readonly normalize: Normalizer }[] = [];
  readonly evaluators: readonly EvaluatorInfo[];
  /** The ids of the processors that make no scores. These may drop a row. */
  readonly transforms: readonly string[];
  /** The masking of every pipeline, for what is shown outside any one of them. */
  readonly masks: Masks;
  /** Whether every processor allows speculative scoring. */
  readonly isPure: boolean;
  readonly #pipelines: readonly WiredPipeline[];
  readonly #processors: ReadonlyMap<string, Processor>;
  readonly #receivers: ReadonlySet<string>;
  readonly #runtime: PipelineRuntime;

  constructor(pipelines: readonly Pipeline[], components: PipelineComponents, runtime: PipelineRuntime) {
    const { processors, evaluators } = components;
    this.#pipelines = pipelines.map((pipeline) => wire(pipeline, components));
    this.#processors = processors;
    this.#receivers = new Set(pipelines.flatMap(({ receivers }) => receivers));
    this.#runtime = runtime;
    this.evaluators = evaluators;
    this.transforms = [...processors.keys()].filter((id) => !evaluators.some((each) => each.id === id));
    this.masks = masksOf(processors.values());
    this.isPure = [...processors.values()].every(({ isPure }) => isPure);
    for (const [id, { lane, budget }] of processors) {
      const [first] = this.#pipelinesWith(id);
      if (lane) this.lanes.set(id, lane);
      if (budget && first) this.budgets.push({ id, budget, normalize: first.normalize });
    }
  }

  get names(): string[] {
    return this.#pipelines.map(({ name }) => name);
  }

  /** Lets each processor fetch what it needs before the first run. */
  async start(state: State): Promise<void> {
    for (const [id, processor] of this.#processors) {
      const key = `kept/${encodeURIComponent(id)}`;
      await processor.start?.({
        read: () => state.get([key]).then(([stored]) => stored && fromExactJson(stored)),
        write: (value) => state.commit([putJson(key, value)]),
      });
    }
  }

  /**
   * Normalizes traces, and passes them through each pipeline that receives them. A speculative run needs `isPure`. It
   * leaves each row's side effects in its `RowProgress`, and assumes that every lane has room.
   */
  run(batch: readonly ReceivedTrace[], { isSpeculative = false } = {}): Promise<PipelineResult> {
    const rows = new Map<string, RowProgress>();
    for (const { trace, override, balances, standing } of batch) {
      const progress = new RowProgress(balances);
      progress.standing = standing ?? firstStanding(trace.id);
      rows.set((override ?? trace).id, progress);
    }
    const context = this.#contextFor((run) => rows.get(run.row.id) as RowProgress, isSpeculative);
    const inputs = this.#pipelines.map((pipeline) => {
      const own = batch.filter((each) => this.#receives(pipeline, each));
      const firsts = own.filter(({ standing }) => !standing).map(({ trace }) => trace);
      const normalized = pipeline.normalize.toRuns(firsts).values();
      const runs = own.map(({ trace, override, standing }) => {
        if (standing) return revisedRun(trace, standing, pipeline.normalize);
        const made = normalized.next().value as Run;
        const run = override?.apply(made) ?? made;
        const hint = pipeline.normalize.hintOn(run);
        if (hint) context.effect(run, hint);
        return run;
      });
      return { pipeline, from: 0, runs };
    });
    return this.#process(inputs, [...rows.values()], context);
  }

  /** Passes the rows of a dataset through every pipeline. Their ids must differ. */
  runRows(batch: readonly { readonly row: Row; readonly balances: Balances }[]): Promise<PipelineResult> {
    const rows = new Map(batch.map(({ row, balances }) => [row.id, new RowProgress(balances)]));
    const inputs = this.#pipelines.map((pipeline) => {
      return { pipeline, from: 0, runs: batch.map(({ row }) => pipeline.normalize.adopt(row)) };
    });
    const context = this.#contextFor((run) => rows.get(run.row.id) as RowProgress);
    return this.#process(inputs, [...rows.values()], context);
  }

  /** Passes a row through from its resume points: after a slow score, or as a session that has gone idle. */
  resume(progress: RowProgress): Promise<PipelineResult> {
    const { resumePoints } = progress;
    // If all of the row's pipelines have been renamed or removed, it goes through every pipeline.
    const isOrphan = !resumePoints.some(({ pipeline }) => this.names.includes(pipeline));
    const inputs = this.#pipelines.flatMap((pipeline) => {
      const point = isOrphan ? resumePoints[0] : resumePoints.find((each) => each.pipeline === pipeline.name);
      if (!point) return [];
      const run = deserializeRun(point.run);
      const isUnchanged = point.after.every((id, index) => id === pipeline.processors[index]);
      // If the earlier processors have changed, the run starts over, so that it does not miss a new `redact`.
      return isUnchanged
        ? { pipeline, from: point.after.length, runs: [run] }
        : { pipeline, from: 0, runs: [{ ...run, scores: [] }] };
    });
    progress.resumePoints = [];
    progress.jobs = [];
    const context = this.#contextFor(() => progress);
    return this.#process(inputs, [progress], context);
  }

  /** Addresses alerts to the exporters of their processors' pipelines. An alert has no row, so no `when` applies. */
  routeAlerts(alerts: readonly { readonly stage: string; readonly alert: Alert }[]): PipelineResult {
    const exports = new Map<string, Run[]>();
    for (const { stage, alert } of alerts) {
      const run = { ...runOf(makeRow({})), alerts: [alert], isNew: false };
      for (const id of new Set(this.#pipelinesWith(stage).flatMap(({ exporters }) => exporters)))
        pushTo(exports, id, run);
    }
    return { exports, progress: [], turns: [], countedScores: [] };
  }

  /** What a trace has spent, for each budget whose pipelines receive it. */
  spendingOf(received: ReceivedTrace, isClosed: boolean): { id: string; budget: Budget; spending: Spending }[] {
    const known = new Map<Normalizer, Spending>();
    return this.budgets
      .filter(({ id }) => this.#pipelinesWith(id).some((pipeline) => this.#receives(pipeline, received)))
      .map(({ id, budget, normalize }) => {
        const spending =
          known.get(normalize) ??
          (received.trace.spans.length > 0
            ? normalize.spending(received.trace, isClosed)
            : { ...normalize.spendingOfRow(makeRow({ trace_id: received.trace.id })), expenses: [] });
        known.set(normalize, spending);
        return { id, budget, spending };
      });
  }

  /** Masks late spans, which travel without a row, as every pipeline that feeds the channel would. */
  maskSpans(channelId: string, spans: readonly Span[]): readonly Span[] {
    const feeding = this.#feeding(channelId);
    return spans.map(masksOf(feeding.flatMap(({ stages }) => stages.map(({ processor }) => processor))).span);
  }

  /** The run that a trace would make, with no processor applied. */
  preview(trace: Trace): Run | undefined {
    return this.#pipelines[0]?.normalize.toRuns([trace])[0];
  }

  awaitsTool(trace: Trace): boolean {
    return [...new Set(this.#pipelines.map(({ normalize }) => normalize))].some((each) => each.awaitsTool(trace));
  }

  async close(): Promise<void> {
    await Promise.all([...this.lanes.values()].map((lane) => lane.close()));
  }

  #contextFor(progressOf: BatchContext['progressOf'], isSpeculative = false): BatchContext {
    return {
      progressOf,
      laneRefusal: isSpeculative ? () => undefined : this.laneRefusal,
      effect: isSpeculative ? (run, effect) => progressOf(run).defer(effect) : (_, effect) => effect(),
      turns: [],
      countedScores: [],
    };
  }

  async #process(inputs: PipelineInput[], progress: RowProgress[], context: BatchContext): Promise<PipelineResult> {
    const { progressOf, turns } = context;
    const exports = new Map<string, readonly Run[]>();
    for (const { pipeline, from, runs: entering } of inputs) {
      for (const run of entering) progressOf(run).run ??= run;
      let runs = entering;
      for (const stage of pipeline.stages.slice(from))
        if (runs.length > 0) runs = await this.#apply(stage, runs, context);
      runs = runs.map(pipeline.masks.results);
      for (const { id, conditions } of pipeline.channels) {
        const isWanted = (run: Run) =>
          conditions.every((when) => !awaitsAny(run, when.scoreNames) && when.evaluate(run));
        exports.set(id, mergeRuns(exports.get(id), conditions.length > 0 ? runs.filter(isWanted) : runs));
      }
    }
    const result = { exports: new Map<string, Run[]>(), progress, turns, countedScores: [] as CountedScore[] };
    // What a revision would export and count is set aside, to be compared with what its trace was told before.
    const revisions = new Map<RowProgress, { runs: Map<string, Run>; scores: CountedScore[] }>();
    for (const row of progress) if (row.standing?.earlier) revisions.set(row, { runs: new Map(), scores: [] });
    const lastExported = new Map<RowProgress, Run>();
    for (const [id, runs] of exports) {
      const unexported: Run[] = [];
      for (const whole of runs) {
        const row = progressOf(whole);
        const run = row.takeUnexported(id, whole);
        const revision = revisions.get(row);
        // A run that has nothing new still says which slow scores are no longer awaited.
        if (revision) revision.runs.set(id, run ?? { ...whole, scores: [], alerts: [], isNew: false });
        else if (run) {
          if (row.standing) noteSent(row.standing, id, run, lastExported.get(row) === run);
          lastExported.set(row, run);
          unexported.push(run);
        }
      }
      result.exports.set(id, unexported);
    }
    for (const [row, counted] of context.countedScores) {
      const revision = row && revisions.get(row);
      (revision?.scores ?? result.countedScores).push(counted);
      if (!revision) row?.standing?.rated.push([counted.processorId, counted.score.id, counted.score.passed === true]);
    }
    for (const row of progress) {
      const { standing, run } = row;
      if (standing && run) {
        standing.timestamp ??= run.row.start_time;
        standing.session = run.row.session_id;
      }
      if (row.isWaiting) row.pruneDecided();
    }
    for (const [row, { runs, scores }] of revisions) this.#revise(row, runs, scores, result);
    return result;
  }

  /** Adds to the result only what a revision's pass changes. */
  #revise(
    progress: RowProgress,
    runs: ReadonlyMap<string, Run>,
    scores: readonly CountedScore[],
    result: { exports: Map<string, Run[]>; countedScores: CountedScore[]; turns: Turn[] },
  ): void {
    const { standing, run, isWaiting, evaluations = [] } = progress;
    if (!standing?.earlier) return;
    const { id, timestamp, isSession } = standing;
    const pass = new RevisionPass(standing, standing.earlier, !isWaiting);
    const row = run?.row ?? makeRow(isSession ? { id, kind: 'session', session_id: id } : { id, trace_id: id });
    for (const [channelId, change] of pass.exports(runs, row, this.masks, (id) => this.#feeding(id).length))
      pushTo(result.exports, channelId, change);
    progress.recounts = pass.recount(evaluations);
    result.turns.push(...pass.removedTurns());
    for (const { processorId, passed, replaces } of pass.rerate(scores)) {
      const rule = this.#processors.get(processorId)?.passRate;
      const score = { id, row_id: id, trace_id: isSession ? null : id, timestamp, passed };
      if (rule) result.countedScores.push({ processorId, rule, score, replaces });
    }
  }

  /** A row that the processor fails on goes no further, because the processor might have dropped or masked it. */
  #apply(position: StagePosition, runs: readonly Run[], context: BatchContext): Promise<readonly Run[]> {
    const { id, processor } = position;
    const onError = (run: Run, error: unknown) => {
      if (context.progressOf(run).noteFailure(id))
        context.effect(run, this.#runtime.reportError(id, run.row.id, error));
    };
    return applyOperator(processor.operator(createStage(position, context)), runs, this.#runtime.clock, onError);
  }

  #feeding(channelId: string): WiredPipeline[] {
    return this.#pipelines.filter(({ channels }) => channels.some(({ id }) => id === channelId));
  }

  #pipelinesWith(processorId: string): WiredPipeline[] {
    return this.#pipelines.filter(({ processors }) => processors.includes(processorId));
  }

  /** A trace whose receiver has since left the config was still accepted, so every pipeline takes it. */
  #receives(pipeline: WiredPipeline, { receivers }: ReceivedTrace): boolean {
    return receivers.some((id) => pipeline.receivers.includes(id) || !this.#receivers.has(id));
  }
}
