import type { Channel, ExportRecord, RecordResult } from '../../component/exporter.js';
import { ignoring } from '../../http/api.js';
import type { Fields } from '../../lib/json.js';
import type { Score } from '../../model/score.js';
import type { LangSmithClient } from '../../platforms/langsmith/client.js';
import { rejected, sendEach } from '../sending.js';
import type { Projects } from './projects.js';
import { withoutSuperseded } from './revisions.js';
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

export function feedbackOf({ id, name, value, passed, comment, metadata, revision }: Score, target: Target): Feedback {
  return {
    id,
    key: name,
    ...valueFields(value),
    comment: comment ?? undefined,
    feedback_source: {
      type: 'judge' in metadata ? 'model' : 'api',
      // A patch cannot change metadata, so a session score's metadata would go stale at its next revision.
      metadata: revision === undefined ? { ...metadata, ...(passed !== null && { passed }) } : {},
    },
    revision,
    ...target,
  };
}

export function feedbackChannel(client: LangSmithClient, projects: Projects, extend_trace_retention: boolean): Channel {
  const deliver = async (record: ExportRecord<Feedback>): Promise<RecordResult | undefined> => {
    const { project, thread_id, revision = 1, ...feedback } = record.value;
    const { id, run_id, score = null, value = null, comment = null } = feedback;
    if (!run_id && !thread_id) return rejected('the row has no trace for the score to go on');
    const patch = () => client.updateFeedback(id, { score, value, comment });
    if (revision > 1 && (await patch().catch(ignoring(404)))) return undefined;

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
      return undefined;
    } catch (error) {
      return projects.postponeForRun(record, error);
    }
  };

  return {
    batchSize: 100,
    select: (run) =>
      run.scores
        .filter(({ status }) => status === 'scored')
        .map((each) => feedbackOf(each, targetOf(run, each.span_id))),
    send: (batch) => withoutSuperseded(batch, (records) => sendEach(records, batch.signal, CONCURRENCY, deliver)),
  };
}
