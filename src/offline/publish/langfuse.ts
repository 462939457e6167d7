import type { ExportRecord, RecordResult } from '../../component/exporter.js';
import { ROUTES } from '../../exporters/langfuse/routes.js';
import { type LangfuseScore, rejectionReason, toLangfuseScore } from '../../exporters/langfuse/score.js';
import { ScoreConfigs } from '../../exporters/langfuse/score-configs.js';
import { firstThatFit } from '../../exporters/sending.js';
import { ignoring } from '../../http/api.js';
import { systemClock } from '../../lib/clock.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { COST_GAPS } from '../../model/row.js';
import type { Score } from '../../model/score.js';
import type { LangfuseClient } from '../../platforms/langfuse/client.js';
import { langfuseDatasets } from '../../platforms/langfuse/datasets.js';
import type { DatasetLink, Publication, PublishedRun, Publisher } from './publication.js';
import { flatten, jsonOf, type PlatformAttributes, sendTraces, spansOf } from './spans.js';

/** Langfuse's SDKs use this environment for experiments, which keeps them apart from production's traces and costs. */
const ENVIRONMENT = 'sdk-experiment';
const BATCH = { scores: 100, bytes: 950_000 };

/** `scoreConfigs` maps a score's name to the id of its config. */
export function langfusePublisher(
  client: LangfuseClient,
  scoreConfigs: Readonly<Record<string, string>> = {},
): Publisher {
  const { api } = client;
  const configs = new ScoreConfigs(scoreConfigs, client, systemClock);
  /** Returns the score in Langfuse's form, or the reason why Langfuse would refuse it. */
  const convert = async (score: Score, experimentId: string): Promise<LangfuseScore | string> => {
    const converted = {
      ...toLangfuseScore(score, ENVIRONMENT, Date.now()),
      ...(score.trace_id === null && { datasetRunId: experimentId }),
    };
    const isTooLarge = Buffer.byteLength(stringifyJson(converted)) > BATCH.bytes;
    return rejectionReason(converted) ?? (isTooLarge ? 'it is too large for one request' : configs.apply(converted));
  };

  return {
    datasets: langfuseDatasets(client),
    problemWith: (score) => convert(score, 'any').then((each) => (typeof each === 'string' ? each : undefined)),
    async write(publication, link) {
      const { id, runs, summaries } = publication;
      const stored = await storedTraces(client, publication);
      const traces = runs
        .filter(({ traceId }) => !stored.has(traceId))
        .map((run) => spansOf(run, attributesOf(run, publication, link)));
      const headers = { 'x-langfuse-ingestion-version': '4' };
      const refusals = await sendTraces(
        { api, path: '/otel/v1/traces', signal: 'traces', encoding: 'json', headers },
        traces,
      );

      const outgoing: ExportRecord<LangfuseScore>[] = [];
      for (const score of [...runs.flatMap(({ scores }) => scores), ...summaries]) {
        const settle = (result: RecordResult) =>
          'reason' in result && refusals.push(`${score.row_id} ${score.name}: ${result.reason}`);
        const record = await convert(score, id);
        if (typeof record === 'string') settle({ status: 'rejected', reason: record });
        else outgoing.push({ value: record, bytes: Buffer.byteLength(stringifyJson(record)), waited: 0, settle });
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

/**
 * Returns the traces that Langfuse already has, since it would store a resent span twice. A server before version 4
 * lacks this route, and counts as having none.
 */
async function storedTraces(client: LangfuseClient, { id, runs }: Publication): Promise<Set<unknown>> {
  const fromStartTime = new Date(runs.reduce((first, { start }) => Math.min(first, start), Date.now())).toISOString();
  const stored = new Set<unknown>();
  const read = async () => {
    for await (const { traceId } of client.experimentItems({ experimentId: id, fromStartTime, fields: 'core' }))
      stored.add(traceId);
  };
  await read().catch(ignoring(404));
  return stored;
}

function attributesOf(
  run: PublishedRun,
  { id, name, description, metadata }: Publication,
  link: DatasetLink,
): PlatformAttributes {
  const { inputs, outputs, expected, usage, models, cost_usd, flags } = run.row;
  const isCostComplete = !flags.some((flag) => COST_GAPS.includes(flag));
  return {
    shared: {
      'langfuse.environment': ENVIRONMENT,
      'langfuse.experiment.id': id,
      'langfuse.experiment.name': name,
      'langfuse.experiment.description': description,
      'langfuse.experiment.dataset.id': link.datasetId,
      'langfuse.experiment.item.id': link.exampleOf(run),
      'langfuse.experiment.item.root_observation_id': run.rootId,
      ...flatten('langfuse.experiment.metadata', metadata),
    },
    root: {
      'langfuse.observation.input': jsonOf(inputs),
      'langfuse.observation.output': jsonOf(outputs),
      'langfuse.experiment.item.expected_output': jsonOf(expected),
      ...flatten('langfuse.observation.metadata', run.metadata),
    },
    tool: (call) => ({
      'langfuse.observation.type': 'tool',
      'langfuse.observation.input': jsonOf(call.arguments),
      'langfuse.observation.output': jsonOf(call.result),
    }),
    // Given no cost, Langfuse would compute a wrong one from the summed tokens, so this span needs a complete cost.
    models:
      cost_usd !== null && isCostComplete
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
