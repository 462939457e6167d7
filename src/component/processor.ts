import type { MonoTypeOperatorFunction } from 'rxjs';
import type { z } from 'zod';
import { asFields, asList, type Fields } from '../lib/json.js';
import type { Balance, Budget, PassRateRule, Spending } from '../model/budget.js';
import type { Row } from '../model/row.js';
import type { Run } from '../model/run.js';
import type { Score } from '../model/score.js';
import type { Span, Trace } from '../model/span.js';
import type { Definition } from './definition.js';
import type { OwnershipCheck } from './judge.js';

/**
 * A plain transform is this RxJS operator and nothing more. Its source emits one batch of runs and completes. It may
 * emit the runs in any number of pieces, changed or not, and leave some out. It may not change a row's id or add a row.
 */
export type Operator = MonoTypeOperatorFunction<readonly Run[]>;

/** A processor that needs more from the runtime than a plain transform does. Every capability is optional. */
export interface Processor {
  operator(stage: Stage): Operator;
  /** Called once, before any run. Throws `SetupError` if the processor cannot work. */
  start?(state: ProcessorState): Promise<void>;
  /** Tries the connection for `validate --connect`, without changing anything. Returns warnings, or throws. */
  readonly check?: (() => Promise<readonly string[]>) | undefined;
  /**
   * Allows speculative scoring, which runs the processor before a trace closes and may discard the result. A pure
   * processor has no side effect except through `Stage.effect`, and uses neither balances nor sessions.
   */
  readonly isPure?: boolean;
  /** Whether a run that waits on disk must keep its spans for this processor. Spans take several times the row's space. */
  readonly needsSpans?: boolean;
  readonly masking?: Masking;
  readonly lane?: Lane | undefined;
  readonly observer?: Observer | undefined;
  /** The runtime charges this budget as spans arrive. The processor reads the result from `Stage.ledger`. */
  readonly budget?: Budget;
  /** The runtime keeps this pass rate, over the scores that the processor gives to `Stage.ledger`. */
  readonly passRate?: PassRateRule;
}

/** What the runtime offers one processor, at its place in one pipeline, while one batch goes through. */
export interface Stage {
  /**
   * A row can reach a processor more than once: in a second pipeline, or again after a slow score. This calls `decide`
   * the first time, and returns the same scores afterwards. If `decide` returns undefined, it is called again next time.
   */
  once(run: Run, decide: () => readonly Score[] | undefined): readonly Score[] | undefined;
  /** Tells `evalcol explain` why the processor left the run out. The reason may quote the config, but never the row. */
  omit(run: Run, reason: string): void;
  /**
   * Performs a side effect, such as counting. Under speculative scoring it waits until the result is used. It is left
   * out when late spans revise a trace, so that no trace counts twice.
   */
  effect(run: Run, effect: Effect): void;
  readonly lane: {
    /** Whether the run is queued in the processor's lane already. */
    has(run: Run): boolean;
    /** Returns true once, in the pass that brings the lane's scores for the run. */
    hasAnswered(run: Run): boolean;
    /** Queues the run, or returns why it cannot. To score single spans, `targets` gives their indexes in `spanRows()`. */
    add(run: Run, targets: readonly number[] | undefined): string | undefined;
  };
  readonly sessions: {
    /** Stores the row as a turn of its session. When the session goes idle, its joined row enters the pipeline here. */
    addTurn(run: Run): void;
  };
  readonly ledger: {
    /** The accounts of the processor's budget that the run was charged to. Undefined if the run had nothing to charge. */
    balances(run: Run): readonly Balance[] | undefined;
    /** Counts a score towards the processor's pass rate. */
    countScore(score: Score): void;
  };
}

/** An effect may wait for seconds. It must not refer to a row, or it would keep the row's spans in memory that long. */
export interface Effect {
  (): void;
  /** Set if the effect counts an evaluation. A revision of the trace then corrects the count. */
  readonly counts?: Evaluation;
}

export type Evaluation = readonly [evaluator: string, outcome: string];

/** Lets the runtime mask what does not pass through the processor's operator, such as history and late spans. */
export interface Masking {
  text(text: string): string;
  span(span: Span): Span;
  run(run: Run): Run;
  /** Masks only scores and alerts. It is applied again at the end of the pipeline, to what later processors added. */
  results(run: Run): Run;
}

/** The workers of a slow evaluator. Its rows wait in a queue of their own, so nothing else waits for them. */
export interface Lane {
  readonly concurrency: number;
  /** Bytes that may wait on disk. */
  readonly quota: number;
  /**
   * Scores a run that was queued at the date `since`, and returns a failure as an `error` score. Calls may overlap. In a
   * cluster, call `proceed` before spending money: it resolves to false if another replica has taken the job.
   */
  score(
    run: Run,
    targets: readonly number[] | undefined,
    since: number,
    proceed?: OwnershipCheck,
  ): Promise<readonly Score[]>;
  /** Signals that `close` is near, so that the lane starts no work that would be cut off. */
  readonly windDown?: (() => void) | undefined;
  /** Aborts the work in flight. The scores of that work are discarded. */
  close(): Promise<void>;
}

/** Inspects outside state, such as a database, just before and after a run. Spans arrive too late for that. */
export interface Observer {
  /** `id` is the run's trace id. Each returns a short report, and throws `SetupError` if called out of order. */
  start(id: string): Promise<Fields>;
  finish(id: string): Promise<Fields>;
}

/** One JSON value that a processor can keep across restarts. */
export interface ProcessorState {
  read(): Promise<unknown>;
  write(value: unknown): Promise<void>;
}

/** The first stage of every pipeline, which turns traces into rows. */
export interface Normalizer {
  /** Returns one run for each trace, in the same order. */
  toRuns(traces: readonly Trace[]): Run[];
  /** Makes a run of a dataset's row. It fills in the cost, if the row has usage and no cost. */
  adopt(row: Row): Run;
  /** Returns an effect that logs how the user could get complete rows, or undefined if there is no advice. */
  hintOn(run: Run): Effect | undefined;
  /** What a trace has spent so far. */
  spending(trace: Trace, isClosed: boolean): Spending;
  spendingOfRow(row: Row): Spending;
  /** Whether the trace's last model call asked for a tool, which shows that the run is still going. */
  awaitsTool(trace: Trace): boolean;
}

export interface ProcessorDefinition<Schema extends z.ZodType = z.ZodType>
  extends Definition<Operator | Processor | Normalizer, Schema> {
  /** Unset for a transform. An evaluator scores the rows that `when` and `sample` select. A monitor, as `budget` is, has neither. */
  readonly role?: 'normalizer' | 'evaluator' | 'monitor';
}

export function defineProcessor<Schema extends z.ZodType>(definition: ProcessorDefinition<Schema>) {
  return definition;
}

export function makesScores({ role }: ProcessorDefinition): boolean {
  return role === 'evaluator' || role === 'monitor';
}

/** Lists the settings of a component that read other evaluators' scores, each with the names of those evaluators. */
export function scoresReadBy(config: unknown): [setting: string, names: readonly string[]][] {
  return Object.entries(asFields(config) ?? {}).flatMap(([setting, value]) => {
    const names = asList(asFields(value)?.scoreNames) as readonly string[] | undefined;
    return names?.length ? [[setting, names]] : [];
  });
}
