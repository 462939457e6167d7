import { z } from 'zod';
import { type Channel, defineExporter } from '../../component/exporter.js';
import { duration } from '../../component/settings.js';
import { LangSmithClient } from '../../platforms/langsmith/client.js';
import { langSmithConnection, orLangSmithVariable } from '../../platforms/langsmith/connection.js';
import { langSmithDatasets } from '../../platforms/langsmith/datasets.js';
import { annotationQueueChannel, LISTING_RETRIES } from '../channels/annotation-queue.js';
import { type DatasetTarget, datasetChannel } from '../channels/dataset.js';
import { otlpPost } from '../channels/otlp-post.js';
import { spansChannel } from '../channels/spans.js';
import { platformSettings } from '../settings.js';
import { feedbackChannel } from './feedback.js';
import { Projects } from './projects.js';
import { langSmithQueues } from './review.js';
import { targetOf, withRoots } from './target.js';

const oneLine = z
  .string()
  .trim()
  .regex(/^\P{Cc}+$/u, 'expected one line of text');

const config = z
  .strictObject({
    ...langSmithConnection,
    project: orLangSmithVariable(oneLine.optional(), 'PROJECT').describe(
      'The name of the project that has the traces, unless a span names its own. If unset: `LANGSMITH_PROJECT`, else `default`.',
    ),
    agent_id: orLangSmithVariable(
      z
        .string()
        .trim()
        .regex(/^[\w.-]+$/, "expected an agent's id")
        .optional(),
      'AGENT_ID',
    ).describe('Instead of `project`, in a workspace that has agents. If unset: `LANGSMITH_AGENT_ID`.'),
    agent_environment: orLangSmithVariable(
      z.enum(['local', 'development', 'staging', 'production']).optional(),
      'AGENT_ENVIRONMENT',
    ).describe('Required with `agent_id`. If unset: `LANGSMITH_AGENT_ENVIRONMENT`.'),
    extend_trace_retention: z
      .boolean()
      .default(false)
      .describe('Lets feedback move its trace to the longer retention, which costs more.'),
    wait_for_run: duration
      .prefault('10m')
      .describe(
        'How long to keep trying while the run or its project is not there. After that, the record becomes a dead letter.',
      ),
    ...platformSettings('The queue, which is created if need be.'),
  })
  .refine(
    ({ agent_id, agent_environment }) => Boolean(agent_id) === Boolean(agent_environment),
    'agent_id and agent_environment go together. Either may come from its LANGSMITH_ variable',
  )
  .refine(
    ({ agent_id, project }) => !(agent_id && project),
    'give project or agent_id, not both. Either may come from its LANGSMITH_ variable',
  );

export const langsmith = defineExporter({
  type: 'langsmith',
  summary: 'Puts each score on its run or thread in LangSmith as feedback, once. See [Platforms](../platforms.md).',
  config,
  examples: [{ project: 'support', dataset: { name: 'Regressions', when: 'error' } }],
  create(settings, context) {
    const { extend_trace_retention, forward_spans, annotation_queue, dataset, timeout } = settings;
    const { clock } = context;
    const connect = (retries: number) => new LangSmithClient(settings, { clock, timeout, retries });
    const client = connect(0);
    const projects = new Projects(settings, client, clock);
    const postSpans = otlpPost(
      { api: client.api, path: '/otel/v1/traces', signal: 'traces', encoding: 'protobuf', headers: projects.headers },
      context,
    );
    const queues = langSmithQueues(connect(LISTING_RETRIES), projects, extend_trace_retention);
    const datasetTarget: DatasetTarget = {
      host: langSmithDatasets(client),
      sourceOf(run) {
        const { run_id, start_time } = targetOf(run);
        return { source_run_id: run_id, source_run_start_time: start_time };
      },
      onError: (record, error) => projects.postponeForRun(record, error),
    };
    /** A channel that refers to runs needs the row's spans to find them, and must send after any forwarded spans. */
    const needingRuns = (channel: Channel): Channel => ({
      ...channel,
      needsSpans: true,
      ...(forward_spans && { follows: 'spans' }),
    });

    return {
      ...needingRuns(feedbackChannel(client, projects, extend_trace_retention)),
      sideChannels: {
        spans: forward_spans ? spansChannel(postSpans, context, withRoots) : undefined,
        annotation_queue: annotation_queue && needingRuns(annotationQueueChannel(annotation_queue, queues, clock)),
        dataset: dataset && needingRuns(datasetChannel(dataset, datasetTarget, clock)),
      },
      async check() {
        if (annotation_queue) await client.findQueue(annotation_queue.name);
        if (dataset) await client.findDataset(dataset.name);
        if (await projects.idOf()) return [];
        // A missing agent and a wrong endpoint both answer 404. This call fails only if the endpoint is wrong.
        if (settings.agent_id) await client.findDataset('evalcol');
        return [`LangSmith has no ${projects.ownTitle} yet. It appears with its first trace`];
      },
    };
  },
});
