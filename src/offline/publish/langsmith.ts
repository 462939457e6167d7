import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { feedbackOf } from '../../exporters/langsmith/feedback.js';
import { runIdOf } from '../../exporters/langsmith/target.js';
import { ApiError } from '../../http/api.js';
import { asFields, type Fields } from '../../lib/json.js';
import type { Score } from '../../model/score.js';
import type { LangSmithClient } from '../../platforms/langsmith/client.js';
import { langSmithDatasets } from '../../platforms/langsmith/datasets.js';
import type { PublishedRun, Publisher } from './publication.js';
import { flatten, jsonOf, type PlatformAttributes, sendTraces, spansOf } from './spans.js';

const MAX_KEY_CHARS = 180;
const CONCURRENCY = 8;
/** LangSmith accepts spans at once, but answers 404 for their runs until it has processed them. */
const WAIT_FOR_RUNS_MS = 120_000;

export function langSmithPublisher(client: LangSmithClient): Publisher {
  return {
    datasets: langSmithDatasets(client),
    problemWith: async ({ name }) =>
      name.length > MAX_KEY_CHARS ? `a name may have at most ${MAX_KEY_CHARS} characters` : undefined,
    async write({ id, name, description, metadata, runs, summaries }, link) {
      const project =
        (await client.projectId(name)) ??
        (await client.createExperiment({
          id,
          name,
          description,
          reference_dataset_id: link.datasetId,
          extra: { metadata },
        }));
      const headers = { 'langsmith-project': Buffer.from(name).toString('latin1') };
      const refusals = await sendTraces(
        { api: client.api, path: '/otel/v1/traces', signal: 'traces', encoding: 'protobuf', headers },
        runs.map((run) => spansOf(run, attributesOf(run, project, link.exampleOf(run)))),
      );

      const deadline = performance.now() + WAIT_FOR_RUNS_MS;
      const send = async (score: Score, run?: PublishedRun, wait = 250): Promise<void> => {
        const target = run ? { run_id: runIdOf(run.rootId), start_time: new Date(run.start).toISOString() } : {};
        try {
          await client.createFeedback({ ...feedbackOf(score, target), session_id: project });
        } catch (error) {
          if (!(error instanceof ApiError && (error.status === 404 || error.kind === 'rejected'))) throw error;
          if (error.status === 404 && performance.now() < deadline)
            return sleep(wait).then(() => send(score, run, Math.min(2 * wait, 10_000)));
          refusals.push(
            `${score.row_id} ${score.name}: ${error.status === 404 ? 'its run is not in LangSmith' : error.summary}`,
          );
        }
      };
      const limit = pLimit(CONCURRENCY);
      const jobs = [
        ...runs.flatMap((run) => run.scores.map((score) => () => send(score, run))),
        ...summaries.map((score) => () => send(score)),
      ];
      await limit.map(jobs, (job) => job()).finally(() => limit.clearQueue());
      return refusals;
    },
  };
}

/** Usage and cost go only in the metadata. On a model span, LangSmith would compute its own cost from summed tokens. */
function attributesOf({ row, metadata }: PublishedRun, project: string, example: string): PlatformAttributes {
  const asObject = (value: unknown, name: string): Fields | undefined =>
    value == null ? undefined : (asFields(value) ?? { [name]: value });
  return {
    shared: { 'langsmith.trace.session_id': project },
    root: {
      'langsmith.span.kind': 'chain',
      'langsmith.reference_example_id': example,
      'input.value': jsonOf(row.inputs),
      'output.value': jsonOf(row.outputs),
      ...flatten('langsmith.metadata', metadata),
    },
    tool: (call) => ({
      'langsmith.span.kind': 'tool',
      'input.value': jsonOf(asObject(call.arguments, 'input')),
      'output.value': jsonOf(asObject(call.result, 'output')),
    }),
  };
}
