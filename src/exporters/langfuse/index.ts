import { z } from 'zod';
import { defineExporter, type ExportRecord } from '../../component/exporter.js';
import { orVariable } from '../../component/parse-context.js';
import { asList } from '../../lib/json.js';
import { LangfuseClient } from '../../platforms/langfuse/client.js';
import { langfuseConnection } from '../../platforms/langfuse/connection.js';
import { langfuseDatasets } from '../../platforms/langfuse/datasets.js';
import { annotationQueueChannel, LISTING_RETRIES } from '../channels/annotation-queue.js';
import { choiceOf } from '../channels/choice.js';
import { datasetChannel } from '../channels/dataset.js';
import { otlpPost } from '../channels/otlp-post.js';
import { forwardSpans, spansChannel } from '../channels/spans.js';
import { firstThatFit, PARTIAL, rejected, sendTogether } from '../sending.js';
import { exporterSettings, requestTimeout } from '../settings.js';
import { environmentGiver, environmentOf } from './environment.js';
import { langfuseDesk } from './review.js';
import { ROUTES } from './routes.js';
import { faultOf, type LangfuseScore, toLangfuseScore } from './score.js';
import { ScoreConfigs, scoreConfigIds } from './score-configs.js';

const BATCH_SCORES = 100;
/** With the envelopes and config ids of a full batch, this stays under 1,000,000. */
const BATCH_BYTES = 950_000;

const config = z.strictObject({
  ...langfuseConnection,
  environment: orVariable(z.string().trim().min(1).optional(), 'LANGFUSE_TRACING_ENVIRONMENT').describe(
    'For traces that name none. If unset: `LANGFUSE_TRACING_ENVIRONMENT`.',
  ),
  score_configs: scoreConfigIds.describe(
    "From a score's name to the id of its config. A value that does not fit is a dead letter.",
  ),
  route: z
    .enum(['ingestion', 'scores'])
    .default('ingestion')
    .describe('`scores` needs the cloud or server 4.59, and does not say which score of a batch it refused.'),
  forward_spans: forwardSpans,
  annotation_queue: choiceOf('The queue, which must exist.').optional().describe('Sends rows for review.'),
  dataset: choiceOf('The dataset, which is created if need be.').optional().describe('Makes rows into test cases.'),
  timeout: requestTimeout,
  ...exporterSettings,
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
      batchSize: BATCH_SCORES,
      select({ row, scores }) {
        const scored = scores.filter(({ status }) => status === 'scored');
        const own = scored.length > 0 ? environmentOf(row) : undefined;
        return scored.map((score) => toLangfuseScore(score, own ?? environment, clock.date()));
      },
      async send(shipment) {
        const fit: ExportRecord<LangfuseScore>[] = [];
        for (const item of firstThatFit(shipment.records<LangfuseScore>().slice(0, BATCH_SCORES), BATCH_BYTES)) {
          const checked = faultOf(item.value) ?? (await configs.apply(item.value));
          if (typeof checked === 'string') item.settle(rejected(checked));
          else fit.push({ ...item, value: checked });
        }
        await sendTogether(fit, (items) => ROUTES[route](api, items));
        return PARTIAL;
      },
      sideChannels: {
        spans: forward_spans ? spansChannel(postSpans, context, environmentGiver(environment)) : undefined,
        annotation_queue:
          annotation_queue && annotationQueueChannel(annotation_queue, langfuseDesk(connect(LISTING_RETRIES)), clock),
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
        if (annotation_queue) await langfuseDesk(client).open(annotation_queue.name);
        return configs.check();
      },
    };
  },
});

function checkVersion(version: string): void {
  if (/^\d/.test(version) && version.localeCompare('4.59', 'en', { numeric: true }) < 0)
    throw new Error(`"route: scores" needs Langfuse 4.59, and this is ${version}. Remove the setting`);
}
