import { crc32 } from 'node:zlib';
import type { Evaluation } from '../component/processor.js';
import type { Run } from '../model/run.js';
import { type Outcome, outcomeOfScore, type Score, type ScoreType, scoreId } from '../model/score.js';

// The standing of a trace or a session is what exporters and counters have been told about it. A revision is compared with it, so that
// only the differences go out. One is stored for every trace, so its parts are tuples. Their order is the storage format.

/** `digest` stands for the value and the comment, so that no text of the trace is stored. */
export type SentScore = readonly [
  name: string,
  outcome: Outcome,
  type: ScoreType,
  digest: number | boolean | null,
  /** Unset for an evaluator's one score of the whole trace, whose id follows from its name. */
  identity?: Pick<Score, 'id' | 'span_id' | 'timestamp' | 'evaluator'>,
];

/** Channels that have had the row, and the scores and the ids of alerts that came with it. A channel can be in several. */
export type Sent = readonly [channels: string[], scores: readonly SentScore[], alerts: readonly string[]];

/** A score that an `alert` processor has counted in its pass rate. */
export type RatedScore = readonly [processorId: string, scoreId: string, passed: boolean];

/** A session that has the trace as a turn. */
export type JoinedSession = readonly [pipeline: string, session: string];

export interface Told {
  sent: Sent[];
  counted: Evaluation[];
  rated: RatedScore[];
  joined?: JoinedSession[] | undefined;
}

export interface Standing extends Told {
  readonly id: string;
  readonly revision: number;
  /** The start time that the first revision had. Backends identify a score by its time too, so that must not move. */
  timestamp: string | null;
  session: string | null;
  /** What earlier revisions told, and this one has so far neither confirmed nor withdrawn. */
  earlier?: Told | undefined;
  /** Set if this revision lacks earlier spans. It can then add failures and withdraw passes, and do nothing else. */
  readonly isPartial?: boolean | undefined;
  readonly isSession?: true;
}

export function firstStanding(id: string): Standing {
  return { id, revision: 1, timestamp: null, session: null, sent: [], counted: [], rated: [] };
}

/** The standing with which the next revision begins. The last one may still have been waiting for a slow score. */
export function nextStanding({ id, revision, timestamp, session, ...last }: Standing, isPartial: boolean): Standing {
  const earlier = {
    sent: [...(last.earlier?.sent ?? []), ...last.sent],
    counted: [...(last.earlier?.counted ?? []), ...last.counted],
    rated: [...(last.earlier?.rated ?? []), ...last.rated],
    joined: [...(last.earlier?.joined ?? []), ...(last.joined ?? [])],
  };
  return { ...firstStanding(id), revision: revision + 1, timestamp, session, earlier, isPartial };
}

const NO_ALERTS: readonly string[] = [];

/** Records that a channel gets a run. Channels mostly get the very same run, and then share an entry. */
export function noteSent(standing: Standing, channelId: string, run: Run, isSameAsLast: boolean): void {
  const last = isSameAsLast ? standing.sent.at(-1) : undefined;
  if (last) last[0].push(channelId);
  else {
    const alerts = run.alerts.length > 0 ? run.alerts.map(({ id }) => id) : NO_ALERTS;
    standing.sent.push([[channelId], run.scores.map(toSent), alerts]);
  }
}

/** A plug-in may make ids in its own way. To check every id would double the hashing, so each name is checked once. */
const hasUsualIds = new Map<string, boolean>();
const MAX_NAMES = 1000;

function hasUsualId({ id, name, row_id, span_id, evaluator }: Score): boolean {
  if (span_id !== null || evaluator !== undefined) return false;
  const known = hasUsualIds.get(name);
  if (known !== undefined) return known;
  const isUsual = id === scoreId(name, row_id, null);
  if (hasUsualIds.size < MAX_NAMES) hasUsualIds.set(name, isUsual);
  return isUsual;
}

/** Metadata is left out, because a judge's says what the call cost, which differs when the verdict is the same. */
export function digestOf({ value, comment }: Score): SentScore[3] {
  return comment === null && typeof value !== 'string' ? value : crc32(`${value}\n${comment}`);
}

export function toSent(score: Score, index: number, all: readonly Score[]): SentScore {
  const { id, name, type, span_id, timestamp, evaluator } = score;
  const [outcome, digest] = [outcomeOfScore(score), digestOf(score)];
  const isRepeat = span_id === null && all.findIndex((each) => each.name === name) < index;
  if (!isRepeat && hasUsualId(score)) return [name, outcome, type, digest];
  return [name, outcome, type, digest, { id, span_id, timestamp, ...(evaluator !== undefined && { evaluator }) }];
}

export const idOfSent = ([name, , , , identity]: SentScore, traceId: string) =>
  identity?.id ?? scoreId(name, traceId, null);
