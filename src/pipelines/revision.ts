import type { Evaluation } from '../component/processor.js';
import { makeRow, type Row } from '../model/row.js';
import { type Run, runOf } from '../model/run.js';
import { hasValue, type Outcome, outcomeOfScore, type Score } from '../model/score.js';
import type { Masks } from './masks.js';
import type { CountedScore } from './result.js';
import type { Turn } from './session-turn.js';
import {
  digestOf,
  idOfSent,
  type RatedScore,
  type Sent,
  type SentScore,
  type Standing,
  type Told,
  toSent,
} from './standing.js';

/** A pass rate's score as a revision changes it. `passed` is null if the score no longer counts. */
export interface RateChange {
  readonly processorId: string;
  readonly passed: boolean | null;
  readonly replaces: boolean | undefined;
}

/** One pass of a revised trace or session. It compares the pass with what earlier revisions told, and keeps the standing up to date. */
export class RevisionPass {
  readonly #standing: Standing;
  readonly #earlier: Told;
  readonly #isLast: boolean;

  /** `isLast` says that the row waits for no slow score, so that whatever it has not confirmed is withdrawn. */
  constructor(standing: Standing, earlier: Told, isLast: boolean) {
    this.#standing = standing;
    this.#earlier = earlier;
    this.#isLast = isLast;
    if (isLast) standing.earlier = undefined;
  }

  /**
   * Returns what each channel must be told, given the run that it would get if it had had nothing. `row` is the row
   * before any processor. A channel that no longer selects it gets only its ids and masked names.
   */
  exports(
    runs: ReadonlyMap<string, Run>,
    row: Row,
    masks: Masks,
    pipelinesTo: (channel: string) => number,
  ): Map<string, Run> {
    const { sent } = this.#earlier;
    const changes = new Map<string, Run>();
    this.#earlier.sent = [];
    for (const channel of new Set([...runs.keys(), ...sent.flatMap(([channels]) => channels)])) {
      const had = sent.filter(([channels]) => channels.includes(channel));
      const run = runs.get(channel);
      // A condition on a slow score may be holding the row back, and an exporter may have left the config.
      if (!run && (!this.#isLast || pipelinesTo(channel) === 0))
        this.#earlier.sent.push(...had.map(([, ...rest]): Sent => [[channel], ...rest]));
      else {
        const change = this.#changeFor(channel, run ?? this.#bareRun(row, masks), had, pipelinesTo(channel) > 1);
        if (change.isNew || change.isRevised || change.scores.length + change.alerts.length > 0)
          changes.set(channel, change);
      }
    }
    return changes;
  }

  /** Returns the corrections to the counts of evaluations. */
  recount(evaluations: readonly Evaluation[]): [Evaluation, number][] {
    const { counted, isPartial } = this.#standing;
    const left = this.#earlier.counted;
    const changes: [Evaluation, number][] = [];
    for (const each of evaluations) {
      if (isPartial && each[1] !== 'failed') continue;
      const at = left.findIndex(([evaluator, outcome]) => evaluator === each[0] && outcome === each[1]);
      if (at < 0) changes.push([each, 1]);
      else left.splice(at, 1);
      counted.push(each);
    }
    for (const each of this.#isLast ? left : []) {
      const [evaluator, outcome] = each;
      const hasFailed = isPartial && counted.some((other) => other[0] === evaluator && other[1] === 'failed');
      if (isPartial && outcome !== 'passed' && !hasFailed) counted.push(each);
      else changes.push([each, -1]);
      if (isPartial && outcome === 'passed' && !hasFailed) {
        counted.push([evaluator, 'skipped']);
        changes.push([[evaluator, 'skipped'], 1]);
      }
    }
    return changes;
  }

  /** Returns the corrections to pass rates. */
  rerate(scores: readonly CountedScore[]): RateChange[] {
    const { rated, isPartial } = this.#standing;
    const left = this.#earlier.rated;
    const changes: RateChange[] = [];
    for (const { processorId, score } of scores) {
      const passed = score.passed === true;
      const at = left.findIndex((each) => each[0] === processorId && each[1] === score.id);
      const [earlier]: (RatedScore | undefined)[] = at < 0 ? [] : left.splice(at, 1);
      if (earlier?.[2] !== passed) changes.push({ processorId, passed, replaces: earlier?.[2] });
      rated.push([processorId, score.id, passed]);
    }
    for (const each of this.#isLast ? left : []) {
      const [processorId, , passed] = each;
      if (isPartial && !passed) rated.push(each);
      else changes.push({ processorId, passed: null, replaces: passed });
    }
    return changes;
  }

  /** Returns a removal for each turn that an earlier revision added to a session, and that this one has not. */
  removedTurns(): Turn[] {
    if (!this.#isLast) return [];
    const { id, isPartial, joined = [] } = this.#standing;
    const left = (this.#earlier.joined ?? []).filter(
      ([pipeline, session]) => !joined.some((each) => each[0] === pipeline && each[1] === session),
    );
    // A row that lacks its earlier spans cannot show that it has left a session.
    if (isPartial) this.#standing.joined = [...joined, ...left];
    return (isPartial ? [] : left).map(([pipeline, session]) => {
      return { session, pipeline, after: [], row: { id }, shared: {}, isRemoved: true };
    });
  }

  /** With `hasOtherPipelines`, a score that the run lacks may still come by one that is holding the row back. */
  #changeFor(channel: string, run: Run, had: readonly Sent[], hasOtherPipelines: boolean): Run {
    const { id: rowId, revision, timestamp, isPartial, isSession } = this.#standing;
    const left = new Map(had.flatMap(([, scores]) => scores.map((each) => [idOfSent(each, rowId), each] as const)));
    const knownAlerts = new Set(had.flatMap(([, , alerts]) => alerts));
    const standing: SentScore[] = [];
    const scores: Score[] = [];
    const replaced = new Map<string, Outcome>();
    for (const [index, score] of run.scores.entries()) {
      const [earlier, outcome] = [left.get(score.id), outcomeOfScore(score)];
      if (isPartial && (outcome !== 'failed' || earlier?.[1] === 'failed')) continue;
      left.delete(score.id);
      standing.push(toSent(score, index, run.scores));
      // A session's revision is sent whole, because an equal score then says that the new turns were checked too.
      if (!isSession && earlier?.[1] === outcome && earlier[3] === digestOf(score)) continue;
      if (earlier) replaced.set(score.id, earlier[1]);
      scores.push({ ...score, revision, ...(score.span_id === null && { timestamp }) });
    }

    const undecided: SentScore[] = [];
    for (const [id, earlier] of left) {
      const [name, outcome, , , identity] = earlier;
      const isKept = isPartial ? outcome !== 'passed' : !hasValue(outcome);
      const mayCome = hasOtherPipelines || run.awaited.includes(identity?.evaluator ?? name);
      if (!this.#isLast && (isKept || mayCome)) undecided.push(earlier);
      else if (isKept) standing.push(earlier);
      else {
        replaced.set(id, outcome);
        scores.push(this.#withdrawal(id, earlier));
      }
    }

    const alerts = run.alerts.filter(({ id }) => !knownAlerts.has(id));
    const alertIds = [...knownAlerts, ...alerts.map(({ id }) => id)];
    this.#standing.sent.push([[channel], standing, this.#isLast ? alertIds : []]);
    this.#earlier.sent.push([[channel], undecided, alertIds]);
    const isRevised = run.isNew && had.length > 0 && !isSession;
    return { ...run, scores, alerts, isNew: run.isNew && !isRevised, isRevised, replaced };
  }

  #withdrawal(id: string, [name, , type, , identity]: SentScore): Score {
    const { id: rowId, revision, timestamp, session, isPartial, isSession } = this.#standing;
    const why = isPartial
      ? 'spans came late, and the whole run could not be scored again (spans_expired)'
      : `${isSession ? 'as its turns are now, the session' : 'with its late spans, the run'} no longer gets this score here`;
    return {
      id,
      name,
      status: 'skipped',
      type,
      value: null,
      passed: null,
      comment: `withdrawn: ${why}`,
      row_id: rowId,
      trace_id: isSession ? null : rowId,
      span_id: identity?.span_id ?? null,
      session_id: session,
      timestamp: identity?.span_id ? identity.timestamp : timestamp,
      metadata: {},
      revision,
      ...(identity?.evaluator !== undefined && { evaluator: identity.evaluator }),
    };
  }

  #bareRun({ id, kind, trace_id, span_id, session_id, start_time, service, environment }: Row, { label }: Masks): Run {
    const names = { service: service && label(service), environment: environment && label(environment) };
    const row = makeRow({ id, kind, trace_id, span_id, session_id, start_time, ...names });
    return { ...runOf(row, { revision: this.#standing.revision }), isNew: false };
  }
}
