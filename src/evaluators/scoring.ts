import pLimit from 'p-limit';
import { map } from 'rxjs';
import type { ComponentContext } from '../component/definition.js';
import type { OwnershipCheck } from '../component/judge.js';
import { type Lane, type Processor, type Stage, scoresReadBy } from '../component/processor.js';
import { type Row, withResumedCalls } from '../model/row.js';
import { awaitsAny, isSession, type Run } from '../model/run.js';
import { outcomeOfScore, type Score, type ScoreType } from '../model/score.js';
import { maskingExcerpts } from './findings.js';
import { evaluationCounter, scoreMaker } from './scores.js';
import { type Selection, selector } from './selection.js';
import { errorResult, resultOf, type Verdict } from './verdict.js';

/** The work of a slow evaluator. Rows wait for it in a durable queue, its lane, and nothing else waits for it. */
export interface SlowWork
  extends Partial<Pick<Lane, 'concurrency' | 'quota' | 'windDown' | 'close'>>,
    Pick<Processor, 'check' | 'observer'> {
  readonly readsSpans?: boolean;
  /** Returns a verdict if the row needs no slow work after all, so that it is not queued. It must be quick and pure. */
  precheck?(row: Row, earlierScores: readonly Score[]): Verdict | undefined;
  /** A rejection becomes an `error` score. */
  evaluate(row: Row, context: SlowContext): Promise<readonly Verdict[]>;
}

export interface SlowContext {
  /** The rows of the row's own spans. Empty unless the work `readsSpans`. */
  readonly spanRows: readonly Row[];
  readonly scores: readonly Score[];
  /** The date when the row was queued. */
  readonly since: number;
  /** Whether an earlier revision of the row has been scored. */
  readonly isRevision?: boolean;
  readonly proceed?: OwnershipCheck | undefined;
}

const DEFAULT_CONCURRENCY = 4;
const DEFAULT_QUOTA = 2 ** 30;

type QuickWork = (row: Row, earlierScores: readonly Score[]) => Verdict;

export interface Scorer {
  readonly type: string;
  readonly scoreType: ScoreType;
  readonly config: Selection;
  readonly work: SlowWork | QuickWork;
}

/** This is several times quicker than spreading, and allocates no spare capacity. */
function appended(scores: readonly Score[], score: Score): Score[] {
  const all = new Array<Score>(scores.length + 1);
  for (let at = 0; at < scores.length; at++) all[at] = scores[at] as Score;
  all[scores.length] = score;
  return all;
}

const unreadable: QuickWork = () => ({ skipped: 'the trace could not be read' });

/** Makes an evaluator's processor, which selects rows, evaluates them now or in a lane, and turns verdicts into scores. */
export function scoringProcessor({ type, scoreType, config, work }: Scorer, context: ComponentContext): Processor {
  const { name } = context;
  const { level } = config;
  const selection = selector(type, config);
  const dependencies = scoresReadBy(config).flatMap(([, names]) => names);
  const countOutcome = evaluationCounter(context);
  const toScore = scoreMaker(context, level);

  const isChosen = (row: Row, run: Run, stage: Stage): boolean => {
    const subject = row === run.row ? run : { row, scores: run.scores };
    const reason = selection.reasonToOmitRow(subject);
    if (!reason) return true;
    stage.effect(run, countOutcome(reason));
    const explanation = selection.explain(reason, subject);
    stage.omit(run, level === 'span' ? `no span was chosen. For the last, ${explanation}` : explanation);
    return false;
  };

  const scoreNow = (row: Row, run: Run, check: QuickWork): Score => {
    try {
      return toScore(resultOf(check(withResumedCalls(row), run.scores), scoreType), row, run);
    } catch (error) {
      return toScore(errorResult(error, scoreType), row, run);
    }
  };

  /** Returns the run's scores, or undefined if they will come from the lane. */
  const decide = (run: Run, stage: Stage): readonly Score[] | undefined => {
    const check = run.row.flags.includes('unreadable') ? unreadable : work;
    if (level !== 'span' && typeof check === 'function')
      return isChosen(run.row, run, stage) ? [scoreNow(run.row, run, check)] : [];
    return decideEach(run, stage, check);
  };

  const decideEach = (run: Run, stage: Stage, check: Scorer['work']): readonly Score[] | undefined => {
    const all = level === 'span' ? run.spanRows() : [run.row];
    const positions = all.flatMap((row, at) => (isChosen(row, run, stage) ? [at] : []));
    const rows = positions.map((at) => all[at] as Row);
    if (typeof check === 'function') return rows.map((row) => scoreNow(row, run, check));
    try {
      const verdicts = enqueue(check, rows, level === 'span' ? positions : undefined, run, stage);
      return verdicts && rows.map((row, at) => scoreNow(row, run, () => verdicts[at] as Verdict));
    } catch (error) {
      return rows.map((row) => toScore(errorResult(error, scoreType), row, run));
    }
  };

  /** Queues the rows and returns undefined. If they need no slow work, or the lane is full, returns their verdicts. */
  const enqueue = (slow: SlowWork, rows: readonly Row[], targets: number[] | undefined, run: Run, stage: Stage) => {
    const prechecked = rows.map((row) => slow.precheck?.(withResumedCalls(row), run.scores));
    if (!prechecked.includes(undefined)) return prechecked;
    const skipped = stage.lane.add(run, targets);
    return skipped === undefined ? undefined : rows.map((): Verdict => ({ skipped }));
  };

  const addTurn = (run: Run, stage: Stage): void => {
    const reason = selection.reasonToOmitTurn(run);
    if (reason) stage.omit(run, selection.explain(reason, run));
    else stage.sessions.addTurn(run);
    stage.once(run, () => {
      if (reason) stage.effect(run, countOutcome(reason));
      return [];
    });
  };

  const process = (run: Run, stage: Stage): Run => {
    if (isSession(run) !== (level === 'session')) {
      if (!isSession(run)) addTurn(run, stage);
      return run;
    }
    const added = stage.once(run, () => {
      const scores = stage.lane.has(run) || awaitsAny(run, dependencies) ? undefined : decide(run, stage);
      if (scores) for (const score of scores) stage.effect(run, countOutcome(outcomeOfScore(score)));
      return scores;
    });
    if (!added) return { ...run, awaited: [...run.awaited, name] };
    // A slow score is counted here and not in its lane, because a revision may have made it needless meanwhile.
    if (typeof work !== 'function' && stage.lane.hasAnswered(run))
      for (const score of added) stage.effect(run, countOutcome(outcomeOfScore(score)));
    // Listing the fields is quicker than spreading the run.
    const { row, spanRows, provenance, calls, scores, alerts, awaited, revision, isNew } = run;
    return {
      row,
      spanRows,
      provenance,
      calls,
      scores: added.length === 1 ? appended(scores, added[0] as Score) : [...scores, ...added],
      alerts,
      awaited,
      revision,
      isNew,
    };
  };

  const toLane = (slow: SlowWork): Lane => {
    const { concurrency = DEFAULT_CONCURRENCY, quota = DEFAULT_QUOTA, windDown, readsSpans = false } = slow;
    const limit = pLimit(concurrency);
    const scoreRow = async (run: Run, row: Row, contextOf: () => SlowContext): Promise<Score[]> => {
      try {
        const verdicts = await limit(() => slow.evaluate(withResumedCalls(row), contextOf()));
        if (!Array.isArray(verdicts)) throw new TypeError('a slow evaluator must return a list of verdicts');
        const results = verdicts.map((verdict) => resultOf(verdict, scoreType));
        const names = verdicts.map((verdict) => verdict.name ?? name);
        return results.map((result, index) => {
          const ownName = names[index];
          const repeats = names.slice(0, index).filter((each) => each === ownName).length;
          return toScore(result, row, run, ownName, repeats);
        });
      } catch (error) {
        return [toScore(errorResult(error, scoreType), row, run)];
      }
    };
    return {
      concurrency,
      quota,
      windDown,
      async score(run, targets, since, proceed) {
        const known = { scores: run.scores, since, proceed, isRevision: (run.revision ?? 1) > 1 };
        const scoreOne = (row: Row, spanRows: () => readonly Row[]) =>
          scoreRow(run, row, () => ({ spanRows: readsSpans ? spanRows() : [], ...known }));
        const scoreSpan = (at: number) => {
          const row = run.spanRows()[at] as Row;
          return scoreOne(row, () => run.spanRows().slice(at, at + row.spans.length));
        };
        return (await Promise.all(targets?.map(scoreSpan) ?? [scoreOne(run.row, run.spanRows)])).flat();
      },
      async close() {
        limit.clearQueue();
        await slow.close?.();
      },
    };
  };

  return {
    operator: (stage) => map((runs) => maskingExcerpts(context.mask, () => runs.map((run) => process(run, stage)))),
    isPure: level !== 'session',
    needsSpans: level === 'span' || (typeof work !== 'function' && work.readsSpans === true),
    ...(typeof work !== 'function' && { lane: toLane(work), check: work.check, observer: work.observer }),
  };
}
