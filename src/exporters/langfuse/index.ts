import { z } from 'zod';
import { defineExporter, type ExportRecord } from '../../component/exporter.js';
import { orVariable } from '../../component/parse-context.js';
import { asList } from '../../lib/json.js';
import { LangfuseClient } from '../../platforms/langfuse/client.js';
import { langfuseConnection } from '../../platforms/langfuse/connection.js';
import { langfuseDatasets } from '../../platforms/langfuse/datasets.js';
import { annotationQueueChannel, LISTING_RETRIES } from '../channels/annotation-queue.js';
import { datasetChannel } from '../channels/dataset.js';
import { otlpPost } from '../channels/otlp-post.js';
import { spansChannel } from '../channels/spans.js';
import { firstThatFit, PARTIAL, rejected, sendTogether } from '../sending.js';
import { platformSettings } from '../settings.js';
import { environmentOf, environmentSetter } from './environment.js';
import { langfuseQueues } from './review.js';
import { ROUTES } from './routes.js';
import { type LangfuseScore, rejectionReason, toLangfuseScore } from './score.js';
import { ScoreConfigs, scoreConfigIds } from './score-configs.js';

const MAX_BATCH_SCORES = 100;
/** This leaves room for a full batch's envelopes and config ids within 1,000,000 bytes. */
const MAX_BATCH_BYTES = 950_000;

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

    return {
      batchSize: MAX_BATCH_SCORES,
      select({ row, scores }) {
        const scored = scores.filter(({ status }) => status === 'scored');
        const own = scored.length > 0 ? environmentOf(row) : undefined;
        return scored.map((score) => toLangfuseScore(score, own ?? environment, clock.date()));
      },
      async send(batch) {
        const fit: ExportRecord<LangfuseScore>[] = [];
        for (const record of firstThatFit(batch.records<LangfuseScore>().slice(0, MAX_BATCH_SCORES), MAX_BATCH_BYTES)) {
          const checked = rejectionReason(record.value) ?? (await configs.apply(record.value));
          if (typeof checked === 'string') record.settle(rejected(checked));
          else fit.push({ ...record, value: checked });
        }
        await sendTogether(fit, (records) => ROUTES[route](api, records));
        return PARTIAL;
      },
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
