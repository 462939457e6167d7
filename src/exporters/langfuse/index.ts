import { z } from 'zod';
import { defineExporter, type ExportRecord } from '../../component/exporter.js';
import { occasionalWarnings } from '../../component/host.js';
import { orVariable } from '../../component/parse-context.js';
import { ApiError } from '../../http/api.js';
import { asList, asNumber } from '../../lib/json.js';
import { withdraws } from '../../model/run.js';
import { LangfuseClient } from '../../platforms/langfuse/client.js';
import { langfuseConnection } from '../../platforms/langfuse/connection.js';
import { langfuseDatasets } from '../../platforms/langfuse/datasets.js';
import { annotationQueueChannel, LISTING_RETRIES } from '../channels/annotation-queue.js';
import { datasetChannel } from '../channels/dataset.js';
import { otlpPost } from '../channels/otlp-post.js';
import { spansChannel } from '../channels/spans.js';
import { withoutSuperseded } from '../revisions.js';
import { firstThatFit, PARTIAL, rejected, sendTogether } from '../sending.js';
import { platformSettings } from '../settings.js';
import { environmentOf, environmentSetter } from './environment.js';
import { langfuseQueues } from './review.js';
import { ROUTES } from './routes.js';
import { isWithdrawal, type LangfuseScore, rejectionReason, toLangfuseScore, toWithdrawal } from './score.js';
import { ScoreConfigs, scoreConfigIds } from './score-configs.js';

const MAX_BATCH_SCORES = 100;
/** This leaves room for a full batch's envelopes and config ids within 1,000,000 bytes. */
const MAX_BATCH_BYTES = 950_000;

const DELETE_AGAIN_MS = 60_000;

const config = z.strictObject({
  ...langfuseConnection,
  environment: orVariable(z.string().trim().min(1).optional(), 'LANGFUSE_TRACING_ENVIRONMENT').describe(
    'The environment for traces that name none. If unset: `LANGFUSE_TRACING_ENVIRONMENT`.',
  ),
  score_configs: scoreConfigIds.describe(
    "Maps a score's name to the id of its score config. A score that does not fit its config becomes a dead letter.",
  ),
  route: z
    .enum(['ingestion', 'scores'])
    .default('ingestion')
    .describe(
      'The API that scores are sent to. `scores` needs Langfuse Cloud or server 4.59, and does not say which score of a batch it refused.',
    ),
  ...platformSettings('The queue, which must exist.'),
});

export const langfuse = defineExporter({
  type: 'langfuse',
  summary: 'Puts each score on its trace, observation or session in Langfuse, once. See [Platforms](../platforms.md).',
  config,
  examples: [{ forward_spans: true, annotation_queue: { name: 'Failures', when: 'error' } }],
  create(settings, context) {
    const { environment, score_configs, route, forward_spans, annotation_queue, dataset, timeout } = settings;
    const { clock } = context;
    const connect = (retries: number) => new LangfuseClient(settings, { clock, timeout, retries });
    const client = connect(0);
    const { api } = client;
    const configs = new ScoreConfigs(score_configs, client, clock);
    const headers = { 'x-langfuse-ingestion-version': '4' };
    const postSpans = otlpPost({ api, path: '/otel/v1/traces', signal: 'traces', encoding: 'json', headers }, context);

    const warn = occasionalWarnings(context);
    let mayDeleteAt = 0;
    /** A withdrawn score has been overwritten already, so a deletion that fails must not hold up the queue. */
    const tryToDelete = async (id: string) => {
      if (clock.now() < mayDeleteAt) return;
      await client.deleteScore(id).catch((error) => {
        if (!(error instanceof ApiError)) throw error;
        if (error.status === 404) return;
        mayDeleteAt = clock.now() + (error.retryAfter ?? DELETE_AGAIN_MS);
        warn(
          'delete',
          `Exporter ${context.id} leaves scores labelled "withdrawn", and cannot delete them: ${error.summary}`,
        );
      });
    };

    const send = async (records: readonly ExportRecord<LangfuseScore>[]) => {
      const fit: ExportRecord<LangfuseScore>[] = [];
      const withdrawn: string[] = [];
      for (const record of firstThatFit(records.slice(0, MAX_BATCH_SCORES), MAX_BATCH_BYTES)) {
        const { value } = record;
        const checked = rejectionReason(value) ?? (await configs.apply(value));
        const settle: typeof record.settle = (result) => {
          if (result.status === 'delivered' && isWithdrawal(value)) withdrawn.push(value.id);
          record.settle(result);
        };
        if (typeof checked === 'string') record.settle(rejected(checked));
        else fit.push({ ...record, value: checked, settle });
      }
      await sendTogether(fit, (some) => ROUTES[route](api, some));
      for (const id of withdrawn) await tryToDelete(id);
      return PARTIAL;
    };

    return {
      batchSize: MAX_BATCH_SCORES,
      select(run) {
        const told = run.scores.filter((score) => score.status === 'scored' || withdraws(run, score));
        const own = (told.length > 0 ? environmentOf(run.row) : undefined) ?? environment;
        return told.map((score) =>
          (score.status === 'scored' ? toLangfuseScore : toWithdrawal)(score, own, clock.date()),
        );
      },
      send: (batch) => withoutSuperseded<LangfuseScore>(batch, ({ metadata }) => asNumber(metadata.revision), send),
      sideChannels: {
        spans: forward_spans ? spansChannel(postSpans, context, environmentSetter(environment)) : undefined,
        annotation_queue:
          annotation_queue && annotationQueueChannel(annotation_queue, langfuseQueues(connect(LISTING_RETRIES)), clock),
        dataset:
          dataset &&
          datasetChannel(
            dataset,
            { host: langfuseDatasets(client), sourceOf: ({ row }) => ({ sourceTraceId: row.trace_id ?? undefined }) },
            clock,
          ),
      },
      async check() {
        if (!asList((await api.get('/projects')).data)) throw api.notTheApi();
        if (route === 'scores') checkVersion(String((await api.get('/health')).version));
        if (annotation_queue) await langfuseQueues(client).open(annotation_queue.name);
        return configs.check();
      },
    };
  },
});

function checkVersion(version: string): void {
  if (/^\d/.test(version) && version.localeCompare('4.59', 'en', { numeric: true }) < 0)
    throw new Error(`"route: scores" needs Langfuse 4.59, and this is ${version}. Remove the setting`);
}
