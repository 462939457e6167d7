import type { Channel, ExportRecord, RecordResult } from '../../component/exporter.js';
import { ignoring } from '../../http/api.js';
import type { Fields } from '../../lib/json.js';
import { withdraws } from '../../model/run.js';
import { isOfSession, type Score } from '../../model/score.js';
import type { LangSmithClient } from '../../platforms/langsmith/client.js';
import { withoutSuperseded } from '../revisions.js';
import { postponed, rejected, sendEach } from '../sending.js';
import type { Projects } from './projects.js';
import { type Target, targetOf } from './target.js';

export interface Feedback extends Target {
  readonly id: string;
  readonly key: string;
  readonly score?: number | boolean | undefined;
  readonly value?: number | string | undefined;
  readonly comment?: string | undefined;
  readonly feedback_source: Fields;
  readonly revision?: number | undefined;
}

/** Takes back the feedback with this id. */
interface Withdrawal {
  readonly id: string;
  readonly revision: number | undefined;
  readonly isWithdrawal: true;
  /** Whether the feedback is known to have been queued. For a session it may never have been. */
  readonly wasQueued: boolean;
}

/** LangSmith stores feedback some time after it has accepted it, and until then cannot delete it. */
const WAIT_FOR_FEEDBACK_MS = 30_000;
const MAX_SCORE = 99_999.9999;
const CONCURRENCY = 8;

/** `score` holds four decimals within ±99999.9999. Other numbers go in `value`, and none is rounded to a `score` of 0. */
function valueFields(value: Score['value']): Pick<Feedback, 'score' | 'value'> {
  if (typeof value === 'boolean') return { score: value };
  if (typeof value !== 'number') return { value: String(value) };
  const score = Number(value.toFixed(4));
  if (Math.abs(score) > MAX_SCORE || (score === 0 && value !== 0)) return { value };
  return score === value ? { score } : { score, value };
}

export function feedbackOf(score: Score, target: Target): Feedback {
  const { id, name, value, passed, comment, metadata, revision } = score;
  return {
    id,
    key: name,
    ...valueFields(value),
    comment: comment ?? undefined,
    feedback_source: {
      type: 'judge' in metadata ? 'model' : 'api',
      // A patch cannot change metadata, so a session score's metadata would go stale at its next revision.
      metadata: isOfSession(score) ? {} : { ...metadata, ...(passed !== null && { passed }) },
    },
    revision,
    ...target,
  };
}

export function feedbackChannel(client: LangSmithClient, projects: Projects, extend_trace_retention: boolean): Channel {
  const remove = async (id: string) => (await client.deleteFeedback(id).catch(ignoring(404))) !== undefined;

  const deliver = async (record: ExportRecord<Feedback | Withdrawal>): Promise<RecordResult | undefined> => {
    if ('isWithdrawal' in record.value) {
      const { id, wasQueued } = record.value;
      const isDone = (await remove(id)) || !wasQueued || record.waited >= WAIT_FOR_FEEDBACK_MS;
      return isDone ? undefined : postponed('the feedback to withdraw is not in LangSmith yet');
    }
    const { project, thread_id, revision = 1, ...feedback } = record.value;
    const { id, run_id, score = null, value = null, comment = null } = feedback;
    if (!run_id && !thread_id) return rejected('the row has no trace for the score to go on');
    const patch = () => client.updateFeedback(id, { score, value, comment });
    if (revision > 1 && thread_id && (await patch().catch(ignoring(404)))) return undefined;
    // A patch can change neither the run nor the metadata, which says whether the score passed.
    const wasRemoved = revision > 1 && !thread_id && (await remove(id));

    const address = await projects.addressOf(project);
    if (!address) return projects.postponeForProject(record, project);
    try {
      const created = await client.createFeedback({
        ...feedback,
        ...address,
        feedback_thread_id: thread_id,
        extend_trace_retention,
      });
      // LangSmith may have accepted the first revision but not stored it in time for the patch above.
      if (revision > 1 && created.id === undefined) await patch();
      else if (revision > 1 && !thread_id && !wasRemoved) await patch().catch(ignoring(404));
      return undefined;
    } catch (error) {
      return projects.postponeForRun(record, error);
    }
  };

  return {
    batchSize: 100,
    select: (run) =>
      run.scores.flatMap((score): Feedback | Withdrawal | [] => {
        const { id, status, span_id, revision } = score;
        if (status === 'scored') return feedbackOf(score, targetOf(run, span_id));
        return withdraws(run, score) ? { id, revision, isWithdrawal: true, wasQueued: !isOfSession(score) } : [];
      }),
    send: (batch) =>
      withoutSuperseded<Feedback | Withdrawal>(
        batch,
        ({ revision }) => revision,
        (records) => sendEach(records, batch.signal, CONCURRENCY, deliver),
      ),
  };
}
