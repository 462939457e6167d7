import type { ExportRecord as Outgoing, RecordResult } from '../../component/exporter.js';
import { ROUTES } from '../../exporters/langfuse/routes.js';
import { faultOf, type LangfuseScore, toLangfuseScore } from '../../exporters/langfuse/score.js';
import { ScoreConfigs } from '../../exporters/langfuse/score-configs.js';
import { firstThatFit } from '../../exporters/sending.js';
import { ignoring } from '../../http/api.js';
import { systemClock } from '../../lib/clock.js';
import { COST_GAPS } from '../../model/row.js';
import type { Score } from '../../model/score.js';
import type { LangfuseClient } from '../../platforms/langfuse/client.js';
import { langfuseDatasets } from '../../platforms/langfuse/datasets.js';
import type { Item, Placement, Publication, Publisher } from './publication.js';
import { type Dialect, flatten, jsonOf, sendTraces, spansOf } from './spans.js';

/** As Langfuse's own SDKs file experiments, apart from production's traces and costs. */
const ENVIRONMENT = 'sdk-experiment';
const BATCH = { scores: 100, bytes: 950_000 };

/** `scoreConfigs` maps a score's name to the id of its config. */
export function langfusePublisher(
  client: LangfuseClient,
  scoreConfigs: Readonly<Record<string, string>> = {},
): Publisher {
  const { api } = client;
  const configs = new ScoreConfigs(scoreConfigs, client, systemClock);
  const convert = async (score: Score, experimentId: string): Promise<LangfuseScore | string> => {
    const own = {
      ...toLangfuseScore(score, ENVIRONMENT, Date.now()),
      ...(score.trace_id === null && { datasetRunId: experimentId }),
    };
    const isTooLarge = Buffer.byteLength(JSON.stringify(own)) > BATCH.bytes;
    return faultOf(own) ?? (isTooLarge ? 'it is too large for one request' : configs.apply(own));
  };

  return {
    datasets: langfuseDatasets(client),
    faultIn: (score) => convert(score, 'any').then((each) => (typeof each === 'string' ? each : undefined)),
    async write(publication, placement) {
      const { id, items, summaries } = publication;
      const stored = await storedTraces(client, publication);
      const traces = items
        .filter(({ traceId }) => !stored.has(traceId))
        .map((item) => spansOf(item, dialectOf(item, publication, placement)));
      const headers = { 'x-langfuse-ingestion-version': '4' };
      const refusals = await sendTraces(
        { api, path: '/otel/v1/traces', signal: 'traces', encoding: 'json', headers },
        traces,
      );

      const outgoing: Outgoing<LangfuseScore>[] = [];
      for (const score of [...items.flatMap(({ scores }) => scores), ...summaries]) {
        const settle = (fate: RecordResult) =>
          'reason' in fate && refusals.push(`${score.row_id} ${score.name}: ${fate.reason}`);
        const record = await convert(score, id);
        if (typeof record === 'string') settle({ status: 'rejected', reason: record });
        else outgoing.push({ value: record, bytes: Buffer.byteLength(JSON.stringify(record)), waited: 0, settle });
      }
      while (outgoing.length > 0)
        await ROUTES.ingestion(
          api,
          outgoing.splice(0, firstThatFit(outgoing.slice(0, BATCH.scores), BATCH.bytes).length),
        );
      return refusals;
    },
  };
}

/** Langfuse does not merge a span that comes twice. A server before version 4 cannot be asked. */
async function storedTraces(client: LangfuseClient, { id, items }: Publication): Promise<Set<unknown>> {
  const fromStartTime = new Date(items.reduce((first, { start }) => Math.min(first, start), Date.now())).toISOString();
  const stored = new Set<unknown>();
  const read = async () => {
    for await (const { traceId } of client.experimentItems({ experimentId: id, fromStartTime, fields: 'core' }))
      stored.add(traceId);
  };
  await read().catch(ignoring(404));
  return stored;
}

function dialectOf(item: Item, { id, name, description, metadata }: Publication, placement: Placement): Dialect {
  const { inputs, outputs, expected, usage, models, cost_usd, flags } = item.row;
  const isCostWhole = !flags.some((flag) => COST_GAPS.includes(flag));
  return {
    shared: {
      'langfuse.environment': ENVIRONMENT,
      'langfuse.experiment.id': id,
      'langfuse.experiment.name': name,
      'langfuse.experiment.description': description,
      'langfuse.experiment.dataset.id': placement.datasetId,
      'langfuse.experiment.item.id': placement.exampleOf(item),
      'langfuse.experiment.item.root_observation_id': item.rootId,
      ...flatten('langfuse.experiment.metadata', metadata),
    },
    root: {
      'langfuse.observation.input': jsonOf(inputs),
      'langfuse.observation.output': jsonOf(outputs),
      'langfuse.experiment.item.expected_output': jsonOf(expected),
      ...flatten('langfuse.observation.metadata', item.metadata),
    },
    tool: (call) => ({
      'langfuse.observation.type': 'tool',
      'langfuse.observation.input': jsonOf(call.arguments),
      'langfuse.observation.output': jsonOf(call.result),
    }),
    // Without a cost of ours, Langfuse would price the summed tokens by itself, and wrongly.
    models:
      cost_usd !== null && isCostWhole
        ? {
            'langfuse.observation.type': 'generation',
            'langfuse.observation.model.name': models.join(', ') || undefined,
            'langfuse.observation.usage_details':
              usage && jsonOf({ input: usage.input_tokens ?? undefined, output: usage.output_tokens ?? undefined }),
            'langfuse.observation.cost_details': jsonOf({ total: cost_usd }),
          }
        : undefined,
  };
}
