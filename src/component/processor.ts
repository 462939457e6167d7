import type { MonoTypeOperatorFunction, OperatorFunction } from 'rxjs';
import type { z } from 'zod';
import { asFields, asList, type Fields } from '../lib/json.js';
import type { Balance, Budget, PassRateRule, Spending } from '../model/budget.js';
import type { Row } from '../model/row.js';
import type { Run } from '../model/run.js';
import type { Alert, Score } from '../model/score.js';
import type { Span, Trace } from '../model/span.js';
import type { Definition } from './definition.js';
import type { OwnershipCheck } from './judge.js';

/** The settings of a component that read other evaluators' scores, each with their names. */
export function scoresReadBy(config: unknown): [setting: string, names: readonly string[]][] {
  return Object.entries(asFields(config) ?? {}).flatMap(([setting, value]) => {
    const names = asList(asFields(value)?.scoreNames) as readonly string[] | undefined;
    return names?.length ? [[setting, names]] : [];
  });
}

/**
 * What the runtime lends to one processor for one batch. A run may reach a processor several times: in another
 * pipeline, or again after a slow score. The processor decides once, and this remembers.
 */
export interface Stage {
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
  standings(run: Run): readonly Balance[] | undefined;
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
  score(
    run: Run,
    targets: readonly number[] | undefined,
    since: number,
    proceed?: OwnershipCheck,
  ): Promise<readonly Score[]>;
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
export interface ProcessorState {
  read(): Promise<unknown>;
  write(value: unknown): Promise<void>;
}

/** Looks at the world just before and after a run, which its spans come too late to do. Each gives a short report. */
export interface Observer {
  /** `id` is the run's trace id. Both throw `SetupError` when they are called out of turn. */
  start(id: string): Promise<Fields>;
  finish(id: string): Promise<Fields>;
}

export interface Processor {
  readonly stage: 'process';
  /** The stream ends after one batch. A fault with one run belongs in that run's results, not in the stream. */
  operator(pass: Stage): MonoTypeOperatorFunction<readonly Run[]>;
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
  start?(kept: ProcessorState): Promise<void>;
  /** As an exporter's. */
  readonly check?: (() => Promise<readonly string[]>) | undefined;
  readonly observer?: Observer | undefined;
  readonly lane?: Lane | undefined;
  /** Whether a run that waits must keep its spans for this processor. They cost several times the row to store. */
  readonly needsSpans?: boolean;
  /** The runtime charges it as spans arrive, and tells the processor where each run's keys stand. */
  readonly budget?: Budget;
  /** The runtime keeps the pass rate of the scores that the processor tallies. */
  readonly watch?: PassRateRule;
}

export type AnyProcessor = Normalizer | Processor;

export interface ProcessorDefinition<Schema extends z.ZodType = z.ZodType> extends Definition<AnyProcessor, Schema> {
  /** An evaluator scores the rows that it selects, and a monitor every row. Their scores take the component's name. */
  readonly role: 'normalizer' | 'evaluator' | 'monitor' | 'transform';
}

export function makesScores({ role }: ProcessorDefinition): boolean {
  return role === 'evaluator' || role === 'monitor';
}

export function defineProcessor<Schema extends z.ZodType>(definition: ProcessorDefinition<Schema>) {
  return definition;
}
