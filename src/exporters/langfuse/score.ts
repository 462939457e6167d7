import type { Fields } from '../../lib/json.js';
import { isOfSession, type Score } from '../../model/score.js';

/** A queued score. The fields that identify it to Langfuse are fixed when it is queued, so a retry adds no duplicate. */
export interface LangfuseScore {
  readonly id: string;
  readonly name: string;
  readonly timestamp: string;
  readonly dataType: 'NUMERIC' | 'BOOLEAN' | 'CATEGORICAL' | 'TEXT';
  readonly value: number | string;
  readonly traceId?: string | undefined;
  readonly observationId?: string | undefined;
  readonly sessionId?: string | undefined;
  /** An experiment's id. */
  readonly datasetRunId?: string | undefined;
  readonly environment: string | undefined;
  readonly comment: string | undefined;
  readonly metadata: Fields;
  readonly configId?: string;
}

const MAX_TEXT_CHARACTERS = 500;

export function toLangfuseScore(score: Score, environment: string | undefined, now: number): LangfuseScore {
  const { id, name, type, value, passed, comment, trace_id, span_id, session_id, timestamp, revision } = score;
  const isTooLong = type === 'text' && String(value).length > MAX_TEXT_CHARACTERS;
  return {
    id,
    name,
    timestamp: timestamp ?? new Date(now).toISOString(),
    dataType: type.toUpperCase() as LangfuseScore['dataType'],
    // Langfuse rejects true and false, and takes 1 and 0.
    value: typeof value !== 'string' ? Number(value) : isTooLong ? shortened(value) : value,
    // Langfuse rejects a score that names both a trace and a session.
    ...(isOfSession(score)
      ? { sessionId: session_id ?? undefined }
      : { traceId: trace_id ?? undefined, observationId: span_id ?? undefined }),
    environment,
    comment: comment ?? undefined,
    metadata: {
      ...score.metadata,
      ...(passed !== null && { passed }),
      revision,
      ...(isTooLong && { full_value: value }),
    },
  };
}

/**
 * The score that overwrites a withdrawn one, before that is deleted. Deleting is not enough: Langfuse Cloud allows few
 * deletions a day, and one can overtake a write that is still in its queue.
 */
export function toWithdrawal(score: Score, environment: string | undefined, now: number): LangfuseScore {
  const label = toLangfuseScore({ ...score, type: 'categorical', value: 'withdrawn', metadata: {} }, environment, now);
  return { ...label, metadata: { ...label.metadata, passed: null, withdrawn: true } };
}

export const isWithdrawal = ({ value, metadata }: LangfuseScore) =>
  value === 'withdrawn' && metadata.withdrawn === true;

function shortened(text: string): string {
  return `${text.slice(0, MAX_TEXT_CHARACTERS - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** Returns why Langfuse would reject a score. We check first, because the `scores` route does not say which it rejected. */
export function rejectionReason(score: LangfuseScore): string | undefined {
  if (!score.traceId && !score.sessionId && !score.datasetRunId) return 'the row has no trace for the score to go on';
  return score.dataType === 'TEXT' && score.value === '' ? 'Langfuse takes no empty text as a value' : undefined;
}
