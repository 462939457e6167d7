import pLimit from 'p-limit';
import { map } from 'rxjs';
import type { ComponentContext } from '../component/definition.js';
import type { OwnershipCheck } from '../component/judge.js';
import { type Lane, type Processor, type Stage, scoresReadBy } from '../component/processor.js';
import type { Row } from '../model/row.js';
import { awaitsAny, type Run } from '../model/run.js';
import { outcomeOfScore, type Score, type ScoreType } from '../model/score.js';
import { maskingExcerpts } from './findings.js';
import { evaluationCounter, scoreMaker } from './scores.js';
import { type Selection, selector } from './selection.js';
import { errorResult, resultOf, type Verdict } from './verdict.js';

/** An evaluator's work that goes in a lane: it waits in a durable queue, and nothing else waits for it. */
export interface SlowWork
  extends Pick<Lane, 'concurrency' | 'quota' | 'windDown' | 'close'>,
    Pick<Processor, 'check' | 'observer'> {
  readonly readsSpans?: boolean;
  /** The verdict on a row that needs no slow work after all, and so need not queue. Quick and pure. */
  precheck?(row: Row, earlierScores: readonly Score[]): Verdict | undefined;
  /** A rejection becomes an `error` score. */
  evaluate(row: Row, circumstances: SlowContext): Promise<readonly Verdict[]>;
}

export interface SlowContext {
  /** The rows of the row's own spans. Empty unless the work `readsSpans`. */
  readonly spanRows: readonly Row[];
  readonly scores: readonly Score[];
  /** The date when the row was queued. */
  readonly since: number;
  readonly proceed?: OwnershipCheck | undefined;
}

type QuickWork = (row: Row, earlierScores: readonly Score[]) => Verdict;

export interface Scorer {
  readonly type: string;
  readonly scoreType: ScoreType;
  readonly config: Selection;
  readonly work: SlowWork | QuickWork;
}

/** Several times quicker than spreading, which also leaves room to spare in each copy. */
function appended(scores: readonly Score[], score: Score): Score[] {
  const all = new Array<Score>(scores.length + 1);
  for (let at = 0; at < scores.length; at++) all[at] = scores[at] as Score;
  all[scores.length] = score;
  return all;
}

const unreadable: QuickWork = () => ({ skipped: 'the trace could not be read' });

/** The processor of an evaluator: it chooses rows, has them judged now or in a lane, and makes scores of the verdicts. */
export function scoringProcessor({ type, scoreType, config, work }: Scorer, context: ComponentContext): Processor {
  const { name } = context;
  const { level } = config;
  const leaveOut = selector(type, config);
  const dependencies = scoresReadBy(config).flatMap(([, names]) => names);
  const counting = evaluationCounter(context);
  const toScore = scoreMaker(context, level);

  const isChosen = (row: Row, run: Run, pass: Stage): boolean => {
    const subject = row === run.row ? run : { row, scores: run.scores };
    const reason = leaveOut.ofRow(subject);
    if (!reason) return true;
    pass.effect(run, counting(reason));
    pass.omit(
      run,
      `${level === 'span' ? 'no span was chosen. For the last, ' : ''}${leaveOut.explain(reason, subject)}`,
    );
    return false;
  };

  const scoreNow = (row: Row, run: Run, judge: QuickWork): Score => {
    try {
      return toScore(resultOf(judge(row, run.scores), scoreType), row, run);
    } catch (error) {
      return toScore(errorResult(error, scoreType), row, run);
    }
  };

  /** The run's scores, or undefined if they are to come from the lane. */
  const decide = (run: Run, pass: Stage): readonly Score[] | undefined => {
    const judge = run.row.flags.includes('unreadable') ? unreadable : work;
    if (level !== 'span' && typeof judge === 'function')
      return isChosen(run.row, run, pass) ? [scoreNow(run.row, run, judge)] : [];
    return decideEach(run, pass, judge);
  };

  const decideEach = (run: Run, pass: Stage, judge: Scorer['work']): readonly Score[] | undefined => {
    const rows = (level === 'span' ? run.spanRows() : [run.row]).filter((row) => isChosen(row, run, pass));
    try {
      const quick = typeof judge === 'function' ? judge : defer(judge, rows, run, pass);
      return quick && rows.map((row) => scoreNow(row, run, quick));
    } catch (error) {
      return rows.map((row) => toScore(errorResult(error, scoreType), row, run));
    }
  };

  /** Queues the rows, or else gives their verdicts: they may need no slow work, or find no room. */
  const defer = (slow: SlowWork, rows: readonly Row[], run: Run, pass: Stage): QuickWork | undefined => {
    const settled = new Map(rows.map((row) => [row, slow.precheck?.(row, run.scores)]));
    if (![...settled.values()].includes(undefined)) return (row) => settled.get(row) as Verdict;
    const targets = level === 'span' ? run.spanRows().flatMap((row, at) => (settled.has(row) ? [at] : [])) : undefined;
    const skipped = pass.defer(run, targets);
    return skipped === undefined ? undefined : () => ({ skipped });
  };

  const keepTurn = (run: Run, pass: Stage): void => {
    const reason = leaveOut.ofTurn(run);
    if (!reason) pass.keepTurn(run);
    else if (!pass.recall(run)) pass.effect(run, counting(reason));
    if (reason) pass.omit(run, leaveOut.explain(reason, run));
    pass.remember(run, []);
  };

  const process = (run: Run, pass: Stage): Run => {
    if (run.revision !== undefined && level !== 'session') return run;
    if (run.revision === undefined && level === 'session') {
      keepTurn(run, pass);
      return run;
    }
    const recalled = pass.recall(run);
    const added = recalled ?? (pass.isDeferred(run) || awaitsAny(run, dependencies) ? undefined : decide(run, pass));
    if (!added) return { ...run, awaited: [...run.awaited, name] };
    if (!recalled) for (const score of added) pass.effect(run, counting(outcomeOfScore(score)));
    pass.remember(run, added);
    const { row, spanRows, scores, alerts, awaited, revision, isNew } = run;
    return {
      row,
      spanRows,
      scores: added.length === 1 ? appended(scores, added[0] as Score) : [...scores, ...added],
      alerts,
      awaited,
      revision,
      isNew,
    };
  };

  const toLane = ({ evaluate: judge, concurrency, quota, windDown, close, readsSpans = false }: SlowWork): Lane => {
    const limit = pLimit(concurrency);
    const scoreRow = async (
      run: Run,
      row: Row,
      job: { since: number; proceed: OwnershipCheck | undefined },
      spanRows: () => readonly Row[],
    ): Promise<Score[]> => {
      try {
        const verdicts = await limit(() =>
          judge(row, { spanRows: readsSpans ? spanRows() : [], scores: run.scores, ...job }),
        );
        const results = verdicts.map((verdict) => resultOf(verdict, scoreType));
        const names = verdicts.map((verdict) => verdict.name ?? name);
        return results.map((result, index) => {
          const repeats = names.slice(0, index).filter((each) => each === names[index]).length;
          return toScore(
            result,
            row,
            run,
            names[index],
            names[index] === name && repeats === 0 ? '' : `\n${names[index]}\n${repeats}`,
          );
        });
      } catch (error) {
        return [toScore(errorResult(error, scoreType), row, run)];
      }
    };
    const counted = (scores: Score[]) => {
      for (const score of scores) counting(outcomeOfScore(score))();
      return scores;
    };
    return {
      concurrency,
      quota,
      windDown,
      async score(run, targets, since, proceed) {
        if (!targets) return counted(await scoreRow(run, run.row, { since, proceed }, run.spanRows));
        const scoreSpan = (at: number) => {
          const row = run.spanRows()[at] as Row;
          return scoreRow(run, row, { since, proceed }, () => run.spanRows().slice(at, at + row.spans.length));
        };
        return counted((await Promise.all(targets.map(scoreSpan))).flat());
      },
      close() {
        limit.clearQueue();
        return close();
      },
    };
  };

  return {
    stage: 'process',
    operator: (pass) => map((runs) => maskingExcerpts(context.mask, () => runs.map((run) => process(run, pass)))),
    canRehearse: level !== 'session',
    needsSpans: level === 'span' || (typeof work !== 'function' && work.readsSpans === true),
    ...(typeof work !== 'function' && { lane: toLane(work), check: work.check, observer: work.observer }),
  };
}
