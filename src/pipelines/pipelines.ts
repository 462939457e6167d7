import type { Observable } from 'rxjs';
import { lastValueFrom, map, of, tap } from 'rxjs';
import type { AnyProcessor, Effect, Lane, Normalizer, Processor } from '../component/processor.js';
import type { Pipeline } from '../config/pipelines.js';
import type { ConfiguredChannel } from '../delivery/channels.js';
import type { Budget, Spending } from '../model/budget.js';
import { makeRow, type Row } from '../model/row.js';
import { awaitsAny, type Run, runOf } from '../model/run.js';
import type { Alert } from '../model/score.js';
import type { Span, Trace } from '../model/span.js';
import { fromJson, putJson, type State } from '../store/state.js';
import { type Masks, masksOf } from './masks.js';
import { Progress, type Standings } from './progress.js';
import { thaw } from './serialized-run.js';
import type { Turn } from './session.js';
import { type Batch, passAt, type StagePosition, type Tally } from './stage.js';

export interface ReceivedTrace {
  readonly trace: Trace;
  /** The ids of the receivers that any of its spans came through. */
  readonly receivers: readonly string[];
  readonly standings?: Standings;
  readonly override?: RowOverride | undefined;
}

/** What whoever ran a trace knows better than its spans do, as an experiment knows its example. */
export interface RowOverride {
  /** The id that the row gets. */
  readonly id: string;
  apply(run: Run): Run;
}

/** What came of one pass over a batch. */
export interface PipelineResult {
  /** By outlet id. An exporter in several pipelines gets each row and score once. */
  readonly updates: ReadonlyMap<string, readonly Run[]>;
  /** For each row, in order. Resume those that are waiting once a lane has scored their jobs. */
  readonly progress: readonly Progress[];
  /** The same, for looking at: these stay when whoever resumed a row has taken it out of `progress`. */
  readonly passed: readonly Progress[];
  readonly turns: readonly Turn[];
  readonly tallies: readonly Tally[];
}

/** A processor that makes scores. */
export interface EvaluatorInfo {
  readonly id: string;
  readonly name: string;
  readonly type: string;
  readonly level: string;
  readonly threshold: number | null;
}

interface Wired extends Pipeline {
  readonly normalize: Normalizer;
  readonly outlets: readonly Pick<ConfiguredChannel, 'id' | 'conditions'>[];
  readonly stages: readonly { readonly stage: StagePosition; readonly processor: Processor }[];
}

/** Runs that enter one pipeline together, at the stage with this index. */
interface Entry {
  readonly pipeline: Wired;
  readonly from: number;
  readonly runs: Observable<readonly Run[]>;
  /** Whether they have just been made of spans. */
  readonly isNormalized?: boolean;
}

/** Runs batches through the configured processors. It knows nothing of sockets, storage or time. */
export class Pipelines {
  /** By processor id. */
  readonly lanes = new Map<string, Lane>();
  /** Why a lane cannot take another run, if it cannot. */
  admit: (lane: string) => string | undefined = () => undefined;
  /** Each with the normalizer of the first pipeline that has it. */
  readonly budgets: { readonly id: string; readonly budget: Budget; readonly normalize: Normalizer }[] = [];
  readonly evaluators: readonly EvaluatorInfo[];
  /** The ids of the other processors, which may drop a row. */
  readonly filters: readonly string[];
  readonly masks: Masks;
  readonly canRehearse: boolean;
  readonly #pipelines: readonly Wired[];
  readonly #receivers: ReadonlySet<string>;

  /** An exporter with no outlet, as for files, gets every run. */
  constructor(
    pipelines: readonly Pipeline[],
    processors: ReadonlyMap<string, AnyProcessor>,
    all: readonly ConfiguredChannel[],
    evaluators: readonly EvaluatorInfo[],
  ) {
    this.evaluators = evaluators;
    this.filters = [...processors.keys()].filter((id) => !evaluators.some((each) => each.id === id));
    this.masks = masksOf(processors.values());
    const processor = <Kind extends AnyProcessor['stage']>(id: string, stage: Kind) => {
      const found = processors.get(id);
      if (found?.stage !== stage) throw new Error(`"${id}" cannot be a pipeline's ${stage} stage`);
      return found as Extract<AnyProcessor, { stage: Kind }>;
    };
    this.#pipelines = pipelines.map((pipeline) => {
      const wired = all.filter(({ exporter }) => pipeline.exporters.includes(exporter));
      const bare = pipeline.exporters.filter((id) => !wired.some((outlet) => outlet.id === id));
      const outlets = [...wired, ...bare.map((id) => ({ id, conditions: [] }))];
      const keepsSpans =
        pipeline.processors.some((id) => processor(id, 'process').needsSpans) ||
        wired.some(
          ({ channel, conditions }) => channel.needsSpans || conditions.some((each) => each.scoreNames.length),
        );
      const stages = pipeline.processors.map((id, index) => {
        const own = processor(id, 'process');
        const after = pipeline.processors.slice(0, index);
        return { processor: own, stage: { id, pipeline: pipeline.name, after, keepsSpans, watch: own.watch } };
      });
      return { ...pipeline, normalize: processor(pipeline.normalizer, 'normalize'), outlets, stages };
    });
    this.canRehearse = this.#pipelines.every(({ stages }) => stages.every(({ processor }) => processor.canRehearse));
    this.#receivers = new Set(pipelines.flatMap(({ receivers }) => receivers));
    for (const [id, each] of processors) {
      if (each.stage !== 'process') continue;
      if (each.lane) this.lanes.set(id, each.lane);
      const [first] = this.#having(id);
      if (each.budget && first) this.budgets.push({ id, budget: each.budget, normalize: first.normalize });
    }
  }

  get names(): string[] {
    return this.#pipelines.map(({ name }) => name);
  }

  /** What a trace has spent, for each budget whose pipelines receive it. */
  spendingOf(received: ReceivedTrace, isClosed: boolean): { id: string; budget: Budget; spending: Spending }[] {
    const known = new Map<Normalizer, Spending>();
    return this.budgets
      .filter(({ id }) => this.#having(id).some((pipeline) => this.#receives(pipeline, received)))
      .map(({ id, budget, normalize }) => {
        const spending = known.get(normalize) ?? normalize.spending(received.trace, isClosed);
        known.set(normalize, spending);
        return { id, budget, spending };
      });
  }

  /** Sends alerts to the exporters of their processors' pipelines. They belong to no row, so no `when` applies. */
  announce(alerts: readonly { readonly stage: string; readonly alert: Alert }[]): PipelineResult {
    const updates = new Map<string, Run[]>();
    for (const { stage, alert } of alerts) {
      const update = { ...runOf(makeRow({})), alerts: [alert], isNew: false };
      for (const id of new Set(this.#having(stage).flatMap(({ exporters }) => exporters)))
        if (!updates.get(id)?.push(update)) updates.set(id, [update]);
    }
    return { updates, progress: [], passed: [], turns: [], tallies: [] };
  }

  /** For spans that have no row to travel with: masks them as each `redact` on the way to the outlet would. */
  maskFor(outlet: string, spans: readonly Span[]): readonly Span[] {
    const feeding = this.#pipelines.filter(({ outlets }) => outlets.some(({ id }) => id === outlet));
    const masks = new Set(feeding.flatMap(({ stages }) => stages.flatMap(({ processor }) => processor.maskSpan ?? [])));
    return [...masks].reduce((masked, mask) => masked.map(mask), spans);
  }

  /** Lets the processors fetch what they need. */
  async start(state: State): Promise<void> {
    const stages = new Map(
      this.#pipelines.flatMap((each) => each.stages.map(({ stage, processor }) => [stage.id, processor])),
    );
    for (const [id, processor] of stages) {
      const key = `kept/${encodeURIComponent(id)}`;
      await processor.start?.({
        read: async () => (await state.get([key])).map((value) => value && fromJson(value))[0],
        write: (value) => state.commit([putJson(key, value)]),
      });
    }
  }

  /** The run that a trace would make, with no processor applied. */
  async preview(trace: Trace): Promise<Run | undefined> {
    const [first] = this.#pipelines;
    return first && (await lastValueFrom(of([trace]).pipe(first.normalize.operator)))[0];
  }

  /** What a closed trace has spent, call by call. */
  expensesOf(received: ReceivedTrace): Spending['expenses'] {
    const first = this.#pipelines.find((pipeline) => this.#receives(pipeline, received));
    return first?.normalize.spending(received.trace, true).expenses ?? [];
  }

  awaitsTool(trace: Trace): boolean {
    return [...new Set(this.#pipelines.map(({ normalize }) => normalize))].some((each) => each.awaitsTool(trace));
  }

  run(batch: readonly ReceivedTrace[]): Promise<PipelineResult> {
    return this.#passTraces(batch, false);
  }

  /** The same for rows of a dataset, whose ids must differ. */
  runRows(rows: readonly { readonly row: Row; readonly standings: Standings }[]): Promise<PipelineResult> {
    const entries = this.#pipelines.map((pipeline) => ({
      pipeline,
      from: 0,
      runs: of(rows.map(({ row }) => pipeline.normalize.adopt(row))),
    }));
    return this.#pass(entries, new Map(rows.map(({ row, standings }) => [row.id, new Progress(standings)])));
  }

  /**
   * Only if it `canRehearse`. Like `run`, but nothing comes of it: each row's effects are left in its progress, and
   * every lane is taken to have room.
   */
  rehearse(batch: readonly ReceivedTrace[]): Promise<PipelineResult> {
    return this.#passTraces(batch, true);
  }

  /** Passes a row through again from its places: after a slow score, or as a session that has gone idle. */
  resume(progress: Progress): Promise<PipelineResult> {
    const { places } = progress;
    const isOrphan = !places.some((place) => this.#pipelines.some(({ name }) => name === place.pipeline));
    const entries = this.#pipelines.flatMap((pipeline) => {
      const place = isOrphan ? places[0] : places.find((each) => each.pipeline === pipeline.name);
      if (!place) return [];
      const run = thaw(place.run);
      const isUnchanged = place.after.every((id, index) => id === pipeline.processors[index]);
      // Under another config the run starts over, so that it misses neither a new `redact` nor a score that has moved.
      return [
        {
          pipeline,
          from: isUnchanged ? place.after.length : 0,
          runs: of([isUnchanged ? run : { ...run, scores: [] }]),
        },
      ];
    });
    progress.places = [];
    progress.jobs = [];
    return this.#pass(entries, { get: () => progress, values: () => [progress] });
  }

  async close(): Promise<void> {
    await Promise.all([...this.lanes.values()].map((lane) => lane.close()));
  }

  #passTraces(batch: readonly ReceivedTrace[], isRehearsal: boolean): Promise<PipelineResult> {
    const entries = this.#pipelines.map((pipeline) => {
      const own = batch.filter((each) => this.#receives(pipeline, each));
      const amend = map((runs: readonly Run[]) => runs.map((run, at) => own[at]?.override?.apply(run) ?? run));
      const runs = of(own.map(({ trace }) => trace)).pipe(pipeline.normalize.operator, amend);
      return { pipeline, from: 0, runs, isNormalized: true };
    });
    const progress = batch.map((each) => [(each.override ?? each.trace).id, new Progress(each.standings)] as const);
    return this.#pass(entries, new Map(progress), isRehearsal);
  }

  async #pass(
    entries: readonly Entry[],
    byRow: { get(id: string): Progress | undefined; values(): Iterable<Progress> },
    isRehearsal = false,
  ): Promise<PipelineResult> {
    const progressOf = (run: Run) => byRow.get(run.row.id) as Progress;
    const effect = (run: Run, act: Effect) => (isRehearsal ? progressOf(run).postpone(act) : act());
    const admit = isRehearsal ? () => undefined : this.admit;
    const batch: Batch = { progressOf, admit, effect, turns: [], tallies: [] };
    const results = new Map<string, readonly Run[]>();
    for (const entry of entries) {
      const { pipeline, from, runs } = entry;
      let stream = runs.pipe(tap((entering) => noteEntering(entering, entry, batch)));
      for (const { processor, stage } of pipeline.stages.slice(from))
        stream = stream.pipe(processor.operator(passAt(stage, batch)));
      for (const { processor } of pipeline.stages) if (processor.closing) stream = stream.pipe(processor.closing);
      const passed = await lastValueFrom(stream, { defaultValue: [] });
      for (const { id, conditions } of pipeline.outlets) {
        const isWanted = (run: Run) =>
          conditions.every((when) => !awaitsAny(run, when.scoreNames) && when.evaluate(run));
        results.set(id, merge(results.get(id), conditions.length > 0 ? passed.filter(isWanted) : passed));
      }
    }
    return conclude(results, [...byRow.values()], batch);
  }

  #having(processor: string): Wired[] {
    return this.#pipelines.filter(({ processors }) => processors.includes(processor));
  }

  /** A trace whose receiver has since left the config was accepted all the same, and goes everywhere. */
  #receives(pipeline: Wired, { receivers }: ReceivedTrace): boolean {
    return receivers.some((id) => pipeline.receivers.includes(id) || !this.#receivers.has(id));
  }
}

function noteEntering(runs: readonly Run[], { pipeline, isNormalized }: Entry, { progressOf, effect }: Batch): void {
  for (const run of runs) {
    progressOf(run).run ??= run;
    const hint = isNormalized && pipeline.normalize.hintOn?.(run.row);
    if (hint) effect(run, hint);
  }
}

/** `results` are by outlet id. */
function conclude(
  results: ReadonlyMap<string, readonly Run[]>,
  progress: Progress[],
  { progressOf, turns, tallies }: Batch,
): PipelineResult {
  const updates = new Map<string, Run[]>();
  for (const [id, runs] of results) {
    const unsent = runs.map((run) => progressOf(run).updateFor(id, run)).filter((update) => update !== undefined);
    updates.set(id, unsent);
  }
  for (const each of progress) if (each.isWaiting) each.forgetPassed();
  return { updates, progress, passed: progress, turns, tallies };
}

function merge(earlier: readonly Run[] | undefined, later: readonly Run[]): readonly Run[] {
  if (!earlier) return later;
  const byRow = new Map(earlier.map((run) => [run.row.id, run]));
  for (const run of later) {
    const first = byRow.get(run.row.id) ?? run;
    byRow.set(run.row.id, {
      ...first,
      scores: union(first.scores, run.scores),
      alerts: union(first.alerts, run.alerts),
    });
  }
  return [...byRow.values()];
}

function union<Item extends { readonly id: string }>(first: readonly Item[], second: readonly Item[]): Item[] {
  const ids = new Set(first.map(({ id }) => id));
  return [...first, ...second.filter(({ id }) => !ids.has(id))];
}
