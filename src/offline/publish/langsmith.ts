import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { feedbackOf } from '../../exporters/langsmith/feedback.js';
import { runIdOf } from '../../exporters/langsmith/target.js';
import { ApiError } from '../../http/api.js';
import { asFields, type Fields } from '../../lib/json.js';
import type { Score } from '../../model/score.js';
import type { LangSmithClient } from '../../platforms/langsmith/client.js';
import { langSmithDatasets } from '../../platforms/langsmith/datasets.js';
import type { Item, Publisher } from './publication.js';
import { type Dialect, flatten, jsonOf, sendTraces, spansOf } from './spans.js';

const LONGEST_KEY = 180;
const CONCURRENCY = 8;
/** LangSmith takes spans at once, and answers 404 for their runs until it has processed them. */
const WAIT_FOR_RUNS_MS = 120_000;

export function langSmithPublisher(client: LangSmithClient): Publisher {
  return {
    datasets: langSmithDatasets(client),
    faultIn: async ({ name }) =>
      name.length > LONGEST_KEY ? `a name may have at most ${LONGEST_KEY} characters` : undefined,
    async write({ id, name, description, metadata, items, summaries }, placement) {
      const project =
        (await client.projectId(name)) ??
        (await client.createExperiment({
          id,
          name,
          description,
          reference_dataset_id: placement.datasetId,
          extra: { metadata },
        }));
      const headers = { 'langsmith-project': Buffer.from(name).toString('latin1') };
      const refusals = await sendTraces(
        { api: client.api, path: '/otel/v1/traces', signal: 'traces', encoding: 'protobuf', headers },
        items.map((item) => spansOf(item, dialectOf(item, project, placement.exampleOf(item)))),
      );

      const deadline = performance.now() + WAIT_FOR_RUNS_MS;
      const send = async (score: Score, item?: Item, wait = 250): Promise<void> => {
        const target = item ? { run_id: runIdOf(item.rootId), start_time: new Date(item.start).toISOString() } : {};
        try {
          await client.createFeedback({ ...feedbackOf(score, target), session_id: project });
        } catch (error) {
          if (!(error instanceof ApiError && (error.status === 404 || error.kind === 'rejected'))) throw error;
          if (error.status === 404 && performance.now() < deadline)
            return sleep(wait).then(() => send(score, item, Math.min(2 * wait, 10_000)));
          refusals.push(
            `${score.row_id} ${score.name}: ${error.status === 404 ? 'its run is not in LangSmith' : error.summary}`,
          );
        }
      };
      const limit = pLimit(CONCURRENCY);
      const jobs = [
        ...items.flatMap((item) => item.scores.map((score) => ({ score, item }))),
        ...summaries.map((score) => ({ score, item: undefined })),
      ];
      await limit.map(jobs, ({ score, item }) => send(score, item)).finally(() => limit.clearQueue());
      return refusals;
    },
  };
}

/** Usage and cost stay in the metadata: on a model's span, LangSmith would price the summed tokens by itself. */
function dialectOf({ row, metadata }: Item, project: string, example: string): Dialect {
  const boxed = (value: unknown, name: string): Fields | undefined =>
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
      'input.value': jsonOf(boxed(call.arguments, 'input')),
      'output.value': jsonOf(boxed(call.result, 'output')),
    }),
  };
}
