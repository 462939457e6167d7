import { types } from 'node:util';
import { z } from 'zod';
import { type ComponentContext, withSettings } from '../component/definition.js';
import type { ProcessorDefinition } from '../component/processor.js';
import { withCost } from '../datasets/cost.js';
import { readRow } from '../datasets/row.js';
import { ContractError } from '../lib/errors.js';
import type { Fields } from '../lib/json.js';
import { lazy } from '../lib/memo.js';
import type { Row } from '../model/row.js';
import type { Score, ScoreType } from '../model/score.js';
import { createPrices } from '../pricing/prices.js';
import type { Evidence } from './gaps.js';
import { guarded, guardedSlowWork } from './guard.js';
import { type Scorer, type SlowWork, scoringProcessor } from './scoring.js';
import { type Selection, selectionSettings } from './selection.js';
import { type Result, resultOf, type Verdict } from './verdict.js';

type Config<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape, z.core.$strict>>;
type Settings<Shape extends z.ZodRawShape> = z.input<z.ZodObject<Shape>>;

interface Description<Shape extends z.ZodRawShape> {
  readonly type: string;
  readonly summary: string;
  /** The `type` of a score that has no value, such as a skipped one. The default is `boolean`. */
  readonly scoreType?: ScoreType | ((config: Config<Shape>) => ScoreType);
  readonly config: z.ZodObject<Shape, z.core.$strict>;
  readonly examples?: readonly unknown[];
  /** What the verdict rests on. A pass becomes a skip if the row's flags put that in doubt. */
  readonly evidence?: Evidence | ((config: Config<Shape>, row: Row) => Evidence);
}

export interface EvaluatorSpec<Shape extends z.ZodRawShape> extends Description<Shape> {
  /** Must be quick and pure: it runs on the thread that receives spans. A throw becomes an `error` score. */
  evaluate(row: Row, config: Config<Shape>, earlierScores: readonly Score[]): Verdict;
  /** For settings that make the work slow, such as a judge. If it returns work, that replaces `evaluate`. */
  slowWork?(config: Config<Shape>, context: ComponentContext): SlowWork | undefined;
}

export interface SlowEvaluatorSpec<Shape extends z.ZodRawShape> extends Description<Shape> {
  /** Must start no process and open no connection until the work is first asked to evaluate. */
  slowWork(config: Config<Shape>, context: ComponentContext): SlowWork;
}

export interface Evaluator<Shape extends z.ZodRawShape = z.ZodRawShape> extends ProcessorDefinition {
  /** Scores a dataset's record, with settings as they are written in YAML. Throws if either is invalid. */
  (record: Fields | Row, settings?: Settings<Shape>): Result;
  /** Evaluates a complete row, and returns the evaluator's own verdict. */
  evaluate(row: Row, settings?: Settings<Shape>): Verdict;
}

const cataloguePrices = lazy(createPrices);

/** Defines an evaluator. The result is a processor definition, and also a function that scores one record. */
export function defineEvaluator<Shape extends z.ZodRawShape>(spec: EvaluatorSpec<Shape>): Evaluator<Shape> {
  if (typeof spec.evaluate !== 'function' || types.isAsyncFunction(spec.evaluate))
    throw new ContractError(
      `${spec.type}: evaluate must be a function, and not async. For that, use defineSlowEvaluator`,
    );
  const parse = (settings: unknown) => {
    const { data, error } = spec.config.safeParse(settings ?? {});
    if (error) throw new TypeError(`${spec.type}: ${z.prettifyError(error)}`);
    return data;
  };
  const verdictOn = (row: Row, config: Config<Shape>) =>
    guarded((each) => spec.evaluate(each, config, []), evidenceOf(spec, config))(row);
  const score = (record: Fields | Row, settings?: Settings<Shape>) => {
    const config = parse(settings);
    const row = withCost(readRow(record), cataloguePrices());
    return resultOf(verdictOn(row, config), scoreTypeOf(spec, config));
  };
  const definition = toProcessor(
    spec,
    (config, context) => spec.slowWork?.(config, context) ?? ((row, scores) => spec.evaluate(row, config, scores)),
  );
  const evaluate = (row: Row, settings?: Settings<Shape>) => verdictOn(row, parse(settings));
  return Object.assign(score, definition, { evaluate });
}

/** Defines an evaluator that is asynchronous or slow, and so always works in a lane. */
export function defineSlowEvaluator<Shape extends z.ZodRawShape>(spec: SlowEvaluatorSpec<Shape>): ProcessorDefinition {
  return toProcessor(spec, spec.slowWork);
}

function scoreTypeOf<Shape extends z.ZodRawShape>(
  { scoreType = 'boolean' }: Description<Shape>,
  config: Config<Shape>,
): ScoreType {
  return typeof scoreType === 'function' ? scoreType(config) : scoreType;
}

function evidenceOf<Shape extends z.ZodRawShape>(
  { evidence = {} }: Description<Shape>,
  config: Config<Shape>,
): (row: Row) => Evidence {
  return typeof evidence === 'function' ? (row) => evidence(config, row) : () => evidence;
}

function toProcessor<Shape extends z.ZodRawShape>(
  spec: Description<Shape>,
  workOf: (config: Config<Shape>, context: ComponentContext) => Scorer['work'],
): ProcessorDefinition {
  const { type, summary, examples } = spec;
  return {
    type,
    role: 'evaluator',
    summary,
    config: withSettings(spec, selectionSettings),
    examples,
    create(parsed, context) {
      const config = parsed as Config<Shape> & Selection;
      const scoreType = scoreTypeOf(spec, config);
      const [own, evidence] = [workOf(config, context), evidenceOf(spec, config)];
      const work = typeof own === 'function' ? guarded(own, evidence) : guardedSlowWork(own, evidence);
      return scoringProcessor({ type, scoreType, config, work }, context);
    },
  };
}
