import type { MonoTypeOperatorFunction, OperatorFunction } from 'rxjs';
import type { z } from 'zod';
import type { Budget, Spending, Standing, Watch } from '../model/budget.js';
import type { Definition } from './definition.js';
import { asFields, asList, type Fields } from '../lib/json.js';
import type { Proceed } from './judge.js';
import type { Row } from '../model/row.js';
import type { Alert, Score } from '../model/score.js';
import type { Span, Trace } from '../model/span.js';

/** One run of an agent, or one session, on its way through a pipeline. A processor passes on a changed copy. */
export interface Run {
  readonly row: Row;
  /** A row for each of `row.spans`, in the same order. Built on the first call. */
  spanRows(): readonly Row[];
  readonly scores: readonly Score[];
  readonly alerts: readonly Alert[];
  /** The earlier evaluators whose scores are still to come. The run passes this way again when they have. */
  readonly awaited: readonly string[];
  /** Only for a session: how many times it has now gone idle. */
  readonly revision: number | undefined;
}

export function runOf(row: Row, spanRows: () => readonly Row[] = () => [], revision?: number): Run {
  return { row, spanRows, scores: [], alerts: [], awaited: [], revision };
}

/** A CEL expression over a run's row and its scores so far. */
export interface RowExpression<Value> {
  readonly source: string;
  /** The evaluators whose scores it reads. */
  readonly scoreNames: readonly string[];
  /** Undefined when the answer depends on a value that is missing. */
  evaluate(subject: Pick<Run, 'row' | 'scores'>): Value | undefined;
  /** The values that it names and the subject lacks, such as `attributes["tenant.id"]`. */
  lacks?(subject: Pick<Run, 'row' | 'scores'>): string[];
}

/** The settings of a component that read other evaluators' scores, each with their names. */
export function scoresReadBy(config: unknown): [setting: string, names: readonly string[]][] {
  return Object.entries(asFields(config) ?? {}).flatMap(([setting, value]) => {
    const names = asList(asFields(value)?.scoreNames) as readonly string[] | undefined;
    return names?.length ? [[setting, names]] : [];
  });
}

export function awaitsAny({ awaited }: Run, names: readonly string[]): boolean {
  return awaited.length > 0 && names.some((name) => awaited.includes(name));
}

/**
 * What the runtime lends to one processor for one batch. A run may reach a processor several times: in another
 * pipeline, or again after a slow score. The processor decides once, and this remembers.
 */
export interface Pass {
  /** The scores that the processor gave this run, which may be none. Undefined if it has not decided. */
  recall(run: Run): readonly Score[] | undefined;
  remember(run: Run, scores: readonly Score[]): void;
  /** Says why the processor left the run out. The words may quote the config, but never the row. */
  omit(run: Run, why: string): void;
  /** Whether the run is in the processor's lane already. */
  isDeferred(run: Run): boolean;
  /** Puts the run in that lane, or says why there is no room. `targets` are indexes of span rows to score instead. */
  defer(run: Run, targets: readonly number[] | undefined): string | undefined;
  /** Keeps the row as a turn of its session. When that goes idle, it enters the pipeline here as a run of its own. */
  keepTurn(run: Run): void;
  /** The accounts of the processor's budget that the run was charged to. Undefined if it had nothing to charge. */
  standings(run: Run): readonly Standing[] | undefined;
  tally(score: Score): void;
  /** Does something that shows outside the run, such as counting it: at once, or else when the pass is found to stand. */
  effect(run: Run, effect: Effect): void;
}

/** It may be kept for long, so it must not hold on to a row. */
export type Effect = () => void;

/** Work that is too slow, or too unsafe, for the thread that receives spans. */
export interface Lane {
  readonly concurrency: number;
  /** Bytes that may wait on disk. */
  readonly quota: number;
  /** Never rejects: a fault is an `error` score. `since` is the date when it was queued. Any number may run at once. */
  score(run: Run, targets: readonly number[] | undefined, since: number, proceed?: Proceed): Promise<readonly Score[]>;
  /** Warns that `close` is near, for work that it would be a waste to begin. */
  readonly windDown?: (() => void) | undefined;
  /** Ends the work under way, whose scores then mean nothing. */
  close(): Promise<void>;
}

/** The first stage of every pipeline. */
export interface Normalizer {
  readonly stage: 'normalize';
  readonly operator: OperatorFunction<readonly Trace[], readonly Run[]>;
  /** Logs what the user could change so that rows like this one are complete. Undefined if nothing. */
  hintOn?(row: Row): Effect | undefined;
  /** For a row of a dataset, which may only need pricing. */
  adopt(row: Row): Run;
  /** What a trace has spent so far. */
  spending(trace: Trace, isClosed: boolean): Spending;
  spendingOfRow(row: Row): Spending;
  /** Whether the trace's last model call asked for a tool, so that the run is visibly still going. */
  awaitsTool(trace: Trace): boolean;
}

/** One JSON value that a processor can keep from one start of the service to the next. */
export interface Keepsake {
  read(): Promise<unknown>;
  write(value: unknown): Promise<void>;
}

/** Looks at the world just before and after a run, which its spans come too late to do. Each gives a short report. */
export interface Observer {
  /** `id` is the run's trace id. Both throw `SetupError` when they are called out of turn. */
  start(id: string): Promise<Fields>;
  finish(id: string): Promise<Fields>;
}

export interface RunProcessor {
  readonly stage: 'process';
  /** The stream ends after one batch. A fault with one run belongs in that run's results, not in the stream. */
  operator(pass: Pass): MonoTypeOperatorFunction<readonly Run[]>;
  /**
   * Whether a pass can be made before the trace is closed, and thrown away if more spans come: the processor then
   * changes nothing outside its runs but through `Pass.effect`, and needs neither `standings` nor `keepTurn`.
   */
  readonly canRehearse?: boolean;
  /** Applied once more at the end of the pipeline, to what later processors have added. */
  readonly closing?: MonoTypeOperatorFunction<readonly Run[]>;
  /** What it does to text, if it masks. */
  readonly mask?: (text: string) => string;
  readonly maskRun?: (run: Run) => Run;
  readonly maskSpan?: (span: Span) => Span;
  /** Called once, before any run. Throws `SetupError` if the processor cannot work. */
  start?(kept: Keepsake): Promise<void>;
  /** As an exporter's. */
  readonly check?: (() => Promise<readonly string[]>) | undefined;
  readonly observer?: Observer | undefined;
  readonly lane?: Lane | undefined;
  /** Whether a run that waits must keep its spans for this processor. They cost several times the row to store. */
  readonly needsSpans?: boolean;
  /** The runtime charges it as spans arrive, and tells the processor where each run's keys stand. */
  readonly budget?: Budget;
  /** The runtime keeps the pass rate of the scores that the processor tallies. */
  readonly watch?: Watch;
}

export type Processor = Normalizer | RunProcessor;

export interface ProcessorDefinition<Schema extends z.ZodType = z.ZodType> extends Definition<Processor, Schema> {
  /** An evaluator scores the rows that it selects, and a monitor every row. Their scores take the component's name. */
  readonly role: 'normalizer' | 'evaluator' | 'monitor' | 'transform';
}

export function makesScores({ role }: ProcessorDefinition): boolean {
  return role === 'evaluator' || role === 'monitor';
}

export function defineProcessor<Schema extends z.ZodType>(definition: ProcessorDefinition<Schema>) {
  return definition;
}
